"""What paths and the project's stack say about the capabilities that a task needs."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from conductor_md.project.cache import compiled
from conductor_md.project.files import read_start
from conductor_md.project.markdown import canonical, read_layers
from conductor_md.project.paths import matches
from conductor_md.project.root import Project
from conductor_md.project.tables import read_rows

MAX_FOLDERS = 60
_MONOREPO_FOLDERS = ("apps", "packages", "services")


class Stacks:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._rows, self.problem = compiled(project, "stacks", project.layers("registry/stacks.md"), _parse)

    def capabilities_of(self, paths: Iterable[str]) -> dict[str, str]:
        """The capabilities that *paths* speak for, each with a path that does."""
        found: dict[str, str] = {}
        for path in paths:
            lowered = path.lower()
            for capability, globs, _ in self._rows:
                if any(hint in lowered and matches(path, [glob]) for hint, glob in globs):
                    found.setdefault(capability, path)
        return found

    def uses(self, technology: str) -> bool:
        """Whether the project's stack, or the text of a file that shows its stack, has *technology*."""
        name = technology.removesuffix(".js")
        if any(name == capability and stack for capability, _, stack in self._rows):
            return bool(self.absent) and name not in self.absent
        manifests = {file for _, _, stack in self._rows for file, _ in stack}
        named = any(name in file for file in self._files)
        return named or any(_holds(self._files.get(file, ()), name) for file in sorted(manifests))

    @cached_property
    def _files(self) -> dict[str, list[str]]:
        is_project = self._project.git_dir is not None or self._project.home.is_dir()
        return _near_root(str(self._project.root)) if is_project else {}

    @cached_property
    def absent(self) -> frozenset[str]:
        """The capabilities for stacks that the project does not have; none if its stack is unknown."""
        files = self._files
        signs = {capability: stack for capability, _, stack in self._rows if stack}
        present = {
            c for c, stack in signs.items() if any(_holds(files.get(n, ()), text) for n, text in stack)
        }
        return frozenset(signs.keys() - present) if present else frozenset()


def _near_root(root: str) -> dict[str, list[str]]:
    """The entries of the root and the folders just below it, by name and by `*.extension`."""
    files: dict[str, list[str]] = {}
    folders = [root]
    for number, folder in enumerate(folders):
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name) if number < MAX_FOLDERS else []
        except OSError:
            continue
        for entry in entries:
            for key in (entry.name.lower(), "*." + entry.name.lower().rpartition(".")[2]):
                files.setdefault(key, []).append(entry.path)
            opens = folder == root or os.path.basename(folder) in _MONOREPO_FOLDERS
            if opens and entry.name[0] != "." and entry.name != "node_modules":
                folders += [entry.path] if entry.is_dir(follow_symlinks=False) else []
    return files


def _holds(paths: Iterable[str], text: str) -> bool:
    return any(not text or text in read_start(path, 100_000).lower() for path in paths)


def _parse(sources: Sequence[Path]) -> list[Any]:
    """Rows of capability, globs and stack signs. A glob's longest plain part spares compiling it in vain."""
    rows: dict[str, tuple[str, list[Any], list[Any]]] = {}
    for document in read_layers(sources):
        for row in read_rows(document.sections, ["capability"], ["paths", "stack"]):
            capability = canonical(row.text("capability"))
            _, globs, stack = rows.setdefault(capability, (capability, [], []))
            for glob in (glob for item in row.items("paths") for glob in _expanded(item.lower())):
                globs.append((max(glob.strip("/").replace("?", "*").split("*"), key=len).lstrip("/"), glob))
            for sign in (sign for item in row.items("stack") for sign in _expanded(item.lower())):
                name, _, text = sign.partition(":")
                stack.append((name.strip(), text.strip()))
    return list(rows.values())


def _expanded(glob: str) -> list[str]:
    head, brace, rest = glob.partition("{")
    choices, _, tail = rest.partition("}")
    return (
        [head + choice + end for choice in choices.split(",") for end in _expanded(tail)] if brace else [glob]
    )
