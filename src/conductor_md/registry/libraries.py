"""Which libraries there are (the kit's, a project's, and folders given by name) and the files in each.

This runs on every call, so it only lists and stats.
"""

import os
from collections.abc import Callable, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from conductor_md.project.cache import compiled
from conductor_md.project.errors import ConductorError, FileError, Problem
from conductor_md.project.files import stamp
from conductor_md.project.markdown import canonical, read_layers, split_list
from conductor_md.project.paths import inside, matches
from conductor_md.project.root import Project
from conductor_md.project.trust import is_trusted
from conductor_md.registry.model import BUILT_IN, PROJECT

FILE = "registry/libraries.md"
_LISTS = ("marks", "files", "skip", "preamble", "telemetry", "widens scope", "installed at", "programs")
FIELDS = ("source", "commit", "submodule", "folder", *_LISTS)
SKILL = "SKILL.md"
MAX_FILES = 50_000
MAX_DEPTH = 12
_NEVER = frozenset(("node_modules", "fixtures", "__pycache__"))


class Library(NamedTuple):
    """A section of libraries.md. It has a git `source` and `commit`, or a `folder` that is read in place."""

    name: str = ""
    line: int = 0
    added: bool = False
    source: str = ""
    commit: str = ""
    submodule: str = ""
    folder: str = ""
    marks: Sequence[str] = ()
    files: Sequence[str] = ()
    skip: Sequence[str] = ()
    preamble: Sequence[str] = ()
    telemetry: Sequence[str] = ()
    widens_scope: Sequence[str] = ()
    installed_at: Sequence[str] = ()
    programs: Sequence[str] = ()

    def place(self, project: Project) -> Path:
        """Where its files are, or will be once fetched."""
        if self.folder:
            return Path(os.path.normpath(project.root / self.folder))
        if self.submodule and not self.added:
            return project.kit / self.submodule
        return project.home / "libraries" / self.name


class Source(NamedTuple):
    """A folder to index. Links in it may lead anywhere inside `fence`, and nowhere else."""

    name: str
    folder: Path
    fence: Path
    library: Library = Library()
    only_workflows: bool = False


def load_libraries(project: Project) -> tuple[list[Library], Problem | None]:
    """The known libraries, then those that the project added."""
    value, problem = compiled(project, "libraries", project.layers(FILE), _parse)
    return [Library(**fields) for fields in value], problem


def trust_key(folder: Path) -> str:
    return f"library folder {os.path.realpath(folder)}"


def is_filled(folder: Path) -> bool:
    return folder.is_dir() and bool(os.listdir(folder))


def find_sources(
    project: Project, folders: Sequence[Path], builtin: bool
) -> tuple[list[Source], list[Problem]]:
    """Every folder to index, the one that wins a tie first. A known library is taken once."""
    libraries, problem = load_libraries(project)
    problems = [problem] if problem else []
    known = [library for library in libraries if not library.added]
    named: list[tuple[str, Path, Library]] = []
    for folder in folders:
        if not folder.is_dir():
            raise ConductorError(f"the library {folder} is not a folder")
        named.append((canonical(folder.name), folder, Library()))
    for library in libraries:
        if library.added and (obstacle := _obstacle(project, library)):
            problems.append(Problem(str(project.home / FILE), library.line, *obstacle, "warning"))
        elif library.added:
            named.append((library.name, library.place(project), library))
    if builtin:
        named += [(k.name, k.place(project), k) for k in known if k.submodule and is_filled(k.place(project))]

    sources = [
        Source(PROJECT, project.root / folder, project.root, only_workflows=folder.endswith("workflows"))
        for folder in (".conductor/roles", ".claude/agents", ".conductor/workflows")
        if (project.root / folder).is_dir()
    ]
    for name, folder, own in named:
        rules = next((k for k in known if any((folder / mark).exists() for mark in k.marks)), Library())
        twins = [s for s in sources if s.folder == folder or (rules.name and s.library.name == rules.name)]
        if twins and own.added and twins[0].folder not in folders:
            cause = f"the library {name} is left out, as it is the same as {twins[0].name}"
            problems.append(Problem(str(project.home / FILE), own.line, cause, "remove one", "warning"))
        elif not twins:
            while name in (PROJECT, BUILT_IN, *(source.name for source in sources)):
                name += "-2"
            rules = rules._replace(files=own.files or rules.files, skip=[*rules.skip, *own.skip])
            sources.append(Source(name, folder, folder, rules))
    if builtin:
        sources.append(Source(BUILT_IN, project.kit / "roles/core", project.kit))
        sources.append(Source(BUILT_IN, project.kit / "workflows/core", project.kit, only_workflows=True))
    return sources, problems


def _obstacle(project: Project, library: Library) -> tuple[str, str] | None:
    place = library.place(project)
    if not is_filled(place):
        remedy = "check the folder" if library.folder else "run `conductor library sync`"
        return f"the library {library.name} is not on this machine", remedy
    if inside(project.root, place) is None and not is_trusted(project, trust_key(place)):
        cause = f"the library {library.name} lies outside the project and you have not accepted it"
        return cause, f"run `conductor library add {library.folder or place} --name {library.name}`"
    return None


def _parse(sources: Sequence[Path]) -> list[dict[str, Any]]:
    libraries: dict[tuple[int, str], dict[str, Any]] = {}
    for layer, document in enumerate(read_layers(sources)):
        for section in (section for section in document.sections if section.level > 1):
            fields = section.fields(FIELDS)
            library: dict[str, Any] = {
                "name": canonical(section.title),
                "line": section.line,
                "added": layer > 0,
            }
            for key, cell in fields.items():
                library[key.replace(" ", "_")] = (
                    split_list(cell.text) if key in _LISTS else cell.text.strip("`")
                )
            if cause := flaw(Library(**library)):
                raise FileError(document.path, section.line, cause, "mend it, or add the library again")
            library["commit"] = library.get("commit", "").lower()
            if (first := libraries.setdefault((layer, library["name"]), library)) is not library:
                cause = f"{library['name']} is also listed on line {first['line']}"
                raise FileError(document.path, section.line, cause, "keep one")
    return list(libraries.values())


def flaw(library: Library) -> str:
    """Why *library* cannot be used; empty if it can."""
    name = library.name
    if name in (PROJECT, BUILT_IN) or not (
        name[:1].isalnum() and all(c.isalnum() or c in "-." for c in name)
    ):
        return f"{name!r} cannot name a library: use letters, digits and hyphens, and not `core` or `project`"
    if not library.folder and not (library.source and library.commit):
        return f"{name} needs a Folder, or a Source and a Commit"
    if library.commit and (len(library.commit) < 40 or library.commit.lower().strip("0123456789abcdef")):
        return f"the Commit of {name} is not a full commit hash"
    return ""


def is_wanted(source: Source, name: str) -> bool:
    """Whether the library's `Files` and `Skip` admit a file that `walk` found."""
    rules = source.library
    return (not rules.files or matches(name, rules.files)) and not matches(name, rules.skip)


def walk(source: Source, is_secret: Callable[[str], bool]) -> tuple[dict[str, str], list[Problem]]:
    """The stamp of each candidate file by relative path. A file that links also lead to is taken once."""
    rules, top = source.library, str(source.folder)
    depth = MAX_DEPTH
    if rules.files and all("/" in glob and "**" not in glob for glob in rules.files):
        depth = max(glob.count("/") for glob in rules.files)
    found: dict[str, str] = {}
    problems: list[Problem] = []
    links = [""] if inside(source.fence, source.folder) is None else []
    folders = [] if links else [""]
    real_top = os.path.realpath(top)
    walked = {real_top}

    def take(name: str, is_folder: bool) -> None:
        if is_folder:
            if name.count("/") < depth and not (rules.skip and matches(name, rules.skip)):
                folders.append(name + "/")
        elif name[-3:].lower() != ".md":
            return
        elif not name.isascii() and (shown := name.encode(errors="replace").decode()) != name:
            problems.append(Problem(f"{top}/{shown}", 1, "the file's name is not UTF-8", "rename it"))
        else:
            found[name] = stamp(f"{top}/{name}")

    while folders or links:
        if len(found) > MAX_FILES:
            return {}, [Problem(top, 1, f"more than {MAX_FILES:,} Markdown files", "name a smaller folder")]
        if folders:
            prefix = folders.pop()
            try:
                with os.scandir(f"{top}/{prefix}") as listing:
                    entries = sorted(listing, key=attrgetter("name"))
            except OSError as error:
                problems.append(
                    Problem(f"{top}/{prefix}", 1, f"cannot list it ({error.strerror})", "check it")
                )
                continue
            # A skill's other files are its own material, not further entries.
            skill = [entry for entry in entries if entry.name == SKILL] if prefix else []
            for entry in skill or entries:
                if entry.name[0] != "." and entry.name not in _NEVER:
                    if entry.is_symlink():
                        links.append(prefix + entry.name)
                    else:
                        take(prefix + entry.name, entry.is_dir())
            continue
        name = links.pop(0)
        path = os.path.join(top, name)
        target, within = os.path.realpath(path), inside(source.fence, path)
        if not os.path.exists(path) or (name and real_top.startswith(target + os.sep)):
            problems.append(Problem(path, 1, "the link is broken or loops", "remove it"))
        elif within is None or is_secret(within):
            remedy = "copy the file here, or add its folder with `conductor library add`"
            problems.append(Problem(path, 1, "the link leads outside, or to a secrets file", remedy))
        elif not any((target + os.sep).startswith(seen + os.sep) for seen in walked):
            walked.add(target)
            take(name, os.path.isdir(target))
    return dict(sorted(found.items())), problems
