"""The packages of a repository: the members that its workspaces declare, and the manifests near its root."""

import json
import os
import posixpath
import re
import subprocess  # noqa: TID253 - no prompt or tool waits for this module
import tomllib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from conductor_md.project.errors import FileError
from conductor_md.project.files import read_text
from conductor_md.project.paths import inside, matches

MAX_DEPTH = 3
MAX_FOLDERS = 3_000
MANIFESTS = {
    "python": {"pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "manage.py"},
    "node": {"package.json"},
    "go": {"go.mod"},
    "rust": {"Cargo.toml"},
    "jvm": {"pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"},
}
# A manifest in one of these is another's code, or material for a test, unless a workspace names it.
_NOT_OURS = re.compile(
    r"vendor|third[-_]party|venv|dist|build|target|tests?|testdata|fixtures?|(.*-)?examples?|samples?|templates?|__\w+__"
)
_PLAIN_NAME = re.compile(r"[\w@][\w@.+ -]*")  # safe in a shell, in a glob and in a table


class Folder:
    """A folder, named from the root, whose files are each read once. `below` are the packages inside it."""

    def __init__(self, root: Path, name: str = "", known: "dict[str, Folder] | None" = None) -> None:
        self.root, self.name, self.path = root, name, root / name
        self.below: list[Folder] = []
        self._known = {name: self} if known is None else known
        self._texts: dict[str, str] = {}
        self._data: dict[str, Any] = {}

    def at(self, path: str) -> "Folder":
        name = posixpath.normpath(posixpath.join(self.name, path))
        name = "" if name == "." else name
        if name not in self._known:
            self._known[name] = Folder(self.root, name, self._known)
        return self._known[name]

    def upwards(self) -> Iterator["Folder"]:
        """This folder, then each one that holds it."""
        yield self
        if self.name and not self.name.startswith(("/", "..")):
            yield from self.at("..").upwards()

    @property
    def top(self) -> "Folder":
        return self._known[""]

    def path_to(self, other: "Folder") -> str:
        return posixpath.relpath(f"/{other.name}", f"/{self.name}")

    @cached_property
    def entries(self) -> dict[str, bool]:
        """Whether each entry is a folder. A link is none."""
        with suppress(OSError, ValueError), os.scandir(self.path) as listing:
            return {entry.name: entry.is_dir(follow_symlinks=False) for entry in listing}
        return {}

    @cached_property
    def kinds(self) -> set[str]:
        return {kind for kind, names in MANIFESTS.items() if not names.isdisjoint(self.entries)}

    def has(self, *names: str) -> bool:
        return any(name in self.entries for name in names)

    def folders(self) -> list["Folder"]:
        """Those just inside that can hold the project's own code. A submodule does not."""
        names = sorted(name for name, is_folder in self.entries.items() if is_folder)
        found = (self.at(name) for name in names if name != "node_modules" and _PLAIN_NAME.fullmatch(name))
        return [folder for folder in found if not os.path.lexists(f"{folder.path}/.git")]

    def text(self, name: str) -> str:
        """Empty if the file is missing, is no text, or lies outside the project."""
        if "/" not in name and name not in self.entries:
            return ""
        if name not in self._texts:
            self._texts[name], path = "", os.path.join(self.path, name)
            with suppress(FileError):
                if os.path.isfile(path) and inside(self.root, path):
                    self._texts[name] = read_text(Path(path))
        return self._texts[name]

    def value(self, name: str, *keys: str) -> Any:
        """What a JSON or TOML file has under *keys*; None if it has nothing, or does not parse."""
        if name not in self._data and name in self.entries:
            self._data[name] = None
            with suppress(ValueError, RecursionError):
                self._data[name] = (json.loads if name.endswith(".json") else tomllib.loads)(self.text(name))
        found = self._data.get(name)
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return found

    @cached_property
    def workspaces(self) -> dict[str, list[str]]:
        """The globs of the members that it declares, by kind. One that starts with `!` leaves some out."""
        pnpm = re.search(
            r"(?ms)^packages *:(.*?)(?=^\w|\Z)", re.sub("#.*", "", self.text("pnpm-workspace.yaml"))
        )
        uses = re.findall(r"(?m)^\s*use\b\s*(\([^)]*|.*)", re.sub("//.*", "", self.text("go.work")))
        node = [
            *_strings(self.value("package.json", "workspaces")),
            *_strings(self.value("package.json", "workspaces", "packages")),
            *_strings(self.value("lerna.json", "packages")),
            *re.findall(r"""[^\s'",\[\]-][^\s'",\[\]]*""", pnpm[1] if pnpm else ""),
        ]
        found = {"node": node, "go": re.findall(r'[^\s("]+', " ".join(uses))}
        for kind, table in (("python", ("pyproject.toml", "tool", "uv")), ("rust", ("Cargo.toml",))):
            members, left_out = (_strings(self.value(*table, "workspace", k)) for k in ("members", "exclude"))
            found[kind] = [*members, *(f"!{glob}" for glob in left_out)]
        return found

    def members(self, kind: str) -> list["Folder"]:
        return self._members[kind]

    @cached_property
    def _members(self) -> dict[str, list["Folder"]]:
        return {
            kind: [
                member
                for glob in globs
                for member in _expand(self, [part for part in glob.split("/") if part not in ("", ".")])
                if kind in member.kinds and not self.leaves_out(member, kind)
            ]
            for kind, globs in self.workspaces.items()
        }

    @cached_property
    def known_as(self) -> set[str]:
        """Its name in each language's packages."""
        return _qualified(
            node=[self.value("package.json", "name")],
            rust=[self.value("Cargo.toml", "package", "name")],
            python=[self.value("pyproject.toml", "project", "name")],
            go=re.findall(r"(?m)^module +(\S+)", self.text("go.mod")),
        )

    @cached_property
    def needs(self) -> set[str]:
        """The names of the packages that it depends on."""

        def keys(file: str, *tables: str) -> list[object]:
            return [
                name
                for table in tables
                if isinstance(found := self.value(file, table), dict)
                for name in found
            ]

        wanted = _strings(self.value("pyproject.toml", "project", "dependencies"))
        return _qualified(
            node=keys("package.json", "dependencies", "devDependencies", "peerDependencies"),
            rust=keys("Cargo.toml", "dependencies", "dev-dependencies"),
            python=re.findall(r"(?m)^[\w.-]+", "\n".join(wanted)),
            go=re.findall(r"(\S+) v\d", self.text("go.mod")),
        )

    def leaves_out(self, other: "Folder", kind: str) -> bool:
        globs = [f"/{glob[1:].removeprefix('./')}" for glob in self.workspaces[kind] if glob[0] == "!"]
        return bool(globs) and matches(f"{self.path_to(other)}/", globs)


def find_packages(root: Path) -> list[Folder]:
    """The root, then its packages by name."""
    top = Folder(root)
    depth = MAX_DEPTH * (2 if top.has("go.mod") else 1)  # no outer check reaches into a nested Go module
    found, queue = {top: None}, deque([top])
    for _ in range(MAX_FOLDERS):
        if not queue:
            break
        folder = queue.popleft()
        if folder.kinds and not any(above.leaves_out(folder, "node") for above in folder.upwards()):
            found[folder] = None
        if folder in found:
            found |= dict.fromkeys(member for kind in folder.workspaces for member in folder.members(kind))
        level = folder.name.count("/") + bool(folder.name)
        # Inside a package such as `packages/ui`, the folders are its sources, and there are many.
        if level < depth and (level < 2 or folder.kinds <= {"go"}):
            queue += [inner for inner in folder.folders() if not _NOT_OURS.fullmatch(inner.path.name)]
    ignored = _ignored(root, [folder.name for folder in found if folder.name])
    packages = sorted((folder for folder in found if folder.name not in ignored), key=lambda f: f.name)
    for package in packages:
        for above in list(package.upwards())[1:]:
            above.below.append(package)
    return packages


def needed_by(packages: list[Folder]) -> Callable[[Folder], list[Folder]]:
    """Gives the packages that one of *packages* needs, directly or through others."""
    named = {name: folder for folder in packages if folder.name for name in folder.known_as}

    def needed(package: Folder) -> list[Folder]:
        found, seen = [package], {package}
        for each in found:
            more = {named[name] for name in each.needs if name in named} - seen
            found += sorted(more, key=lambda folder: folder.name)
            seen |= more
        return found[1:]

    return needed


def _qualified(**names: list[Any]) -> set[str]:
    return {f"{kind} {name.lower().replace('_', '-')}" for kind in names for name in _strings(names[kind])}


def _expand(folder: Folder, parts: list[str]) -> Iterator[Folder]:
    """The folders that a glob names. `**` stands for up to `MAX_DEPTH` folders."""
    if not parts:
        yield folder
    elif parts[0] == "**":
        for depth in range(MAX_DEPTH + 1):
            for start in _expand(folder, ["*"] * depth):
                if not any(map(_NOT_OURS.fullmatch, folder.path_to(start).split("/"))):
                    yield from _expand(start, parts[1:])
    else:
        for inner in folder.folders():
            if fnmatchcase(inner.path.name, parts[0]):
                yield from _expand(inner, parts[1:])


def _strings(value: object) -> list[str]:
    return [item for item in value if item and isinstance(item, str)] if isinstance(value, list) else []


def _ignored(root: Path, names: list[str]) -> set[str]:
    if names:
        command = ["git", "-c", "core.fsmonitor=", "check-ignore", "--no-index", "-z", "--stdin"]
        with suppress(OSError):
            asked = os.fsencode("\0".join(names))
            done = subprocess.run(command, cwd=root, input=asked, capture_output=True, check=False)
            return set(os.fsdecode(done.stdout).split("\0")) - {""}
    return set()
