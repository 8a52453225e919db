"""A role or workflow as numbered steps, with its references pointed at real files."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from conductor_md.project.errors import ConductorError
from conductor_md.project.markdown import read_document
from conductor_md.project.paths import inside
from conductor_md.project.root import Project
from conductor_md.project.secrets import load_secrets
from conductor_md.registry.entries import adapted_parts
from conductor_md.registry.libraries import Source
from conductor_md.registry.model import Part
from conductor_md.registry.registry import Member


class Step(NamedTuple):
    """A top-level section with its subsections."""

    title: str
    parts: list[Part]

    @property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.parts)


def steps_of(parts: Sequence[Part]) -> list[Step]:
    steps: list[Step] = []
    for part in parts:
        if part.level <= 2 or not steps:
            if steps and len(steps[-1].parts) == 1 and not steps[-1].parts[0].blocks:
                steps[-1] = Step(part.title, steps[-1].parts)  # a bare title belongs to what follows
            else:
                steps.append(Step(part.title or "Opening", []))
        steps[-1].parts.append(part)
    return steps


class References:
    """Where a library's text expects to be installed, and where its files really are."""

    def __init__(self, member: Member, root: Path) -> None:
        self._source: Source = member.library.source
        self._root = root
        self._own_folder = os.path.dirname(member.item.file)
        self.missing: dict[str, None] = {}

    def resolve(self, parts: Sequence[Part]) -> list[Part]:
        """*parts* with real paths. Programs that are nowhere to be found are noted in `missing`."""
        places = self._source.library.installed_at
        if not places:
            return list(parts)
        installed = "|".join(map(re.escape, places))
        pattern = re.compile(rf"(?:{installed})(?![\w-])((?:/[\w.-]*[\w-])*)|`([\w./-]+\.md)`")
        return [p._replace(blocks=tuple(pattern.sub(self._real, block) for block in p.blocks)) for p in parts]

    def _real(self, match: re.Match[str]) -> str:
        folder, library = self._source.folder, self._source.library
        if beside := match[2]:
            # Bare names such as `TODOS.md` mean the user's files; a path may mean one beside the workflow.
            nested = beside.removeprefix(".claude/skills/").removeprefix(f"{library.name}/")
            rooted = (folder / self._own_folder / beside, folder / nested) if "/" in beside else ()
            return next((f"`{self._shown(path)}`" for path in rooted if path.is_file()), match[0])
        name = match[1].lstrip("/")
        homes = (Path(os.path.expanduser(place)) for place in library.installed_at if place[0] == "~")
        found = next((base / name for base in (folder, *homes) if (base / name).exists()), None)
        if found is None and name.startswith(tuple(library.programs)):
            self.missing[os.path.basename(name)] = None
        return self._shown(found or folder / name)

    def _shown(self, path: Path) -> str:
        return (path.relative_to(self._root) if path.is_relative_to(self._root) else path).as_posix()


def whole_text(project: Project, member: Member, step: int | None, file: str | None) -> str:
    """The instructions of *member*, one *step* of them, or another *file* of its library."""
    parts = _library_file(project, member, file) if file else member.parts()
    steps = steps_of(References(member, project.root).resolve(parts))
    if step is not None and not 1 <= step <= len(steps):
        raise ConductorError(f"{member.id} has steps 1 to {len(steps)}")
    return "\n\n".join(one.text for one in (steps if step is None else [steps[step - 1]])) + "\n"


def _library_file(project: Project, member: Member, file: str) -> list[Part]:
    source = member.library.source
    for base in (source.folder / Path(member.item.file).parent, source.folder, project.root):
        name = inside(source.folder, base / file) or ""
        readable = name.endswith(".md") and not load_secrets(project).is_secret_file(name)
        if readable and (base / file).is_file():
            return adapted_parts(read_document(base / file).sections, source.library)
    raise ConductorError(f"{source.name} has no Markdown file {file}")
