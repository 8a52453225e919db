"""Adding libraries to a project, fetching them and removing them."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from conductor_md.project.errors import ConductorError, FileError, suggest
from conductor_md.project.files import write_atomically
from conductor_md.project.markdown import read_document
from conductor_md.project.paths import inside
from conductor_md.project.root import Project
from conductor_md.project.secrets import load_secrets
from conductor_md.project.trust import distrust, trust
from conductor_md.registry import fetching
from conductor_md.registry.libraries import FIELDS, FILE, Library, flaw, is_filled, load_libraries, trust_key
from conductor_md.registry.model import slug

_OPENING = (
    "---\nformat: 1\n---\n# Libraries\n\nCommit this file; `conductor library sync` fetches what it pins.\n"
)


class Shelved(NamedTuple):
    """A library's state. `commit` is its pin, and `checked_out` what its folder holds."""

    name: str
    source: str
    commit: str | None
    checked_out: str | None
    folder: Path
    present: bool
    added: bool


def list_libraries(project: Project) -> list[Shelved]:
    """The project's own libraries and the kit's submodules."""
    return [_state(project, library) for library in _usable(project).values()]


def add_library(project: Project, source: str, name: str | None, revision: str | None) -> Shelved:
    """A folder that is no git repository is read in place; anything else is cloned and pinned."""
    known = {library.name: library for library in _load(project) if not library.added}
    folder = Path(source).expanduser()
    if slug(source) in known:
        library = Library(slug(source), source=known[slug(source)].source)
        revision = revision or known[slug(source)].commit
    elif folder.is_dir():
        relative = _relative(project, folder)
        library = Library(slug(folder.resolve().name.removesuffix(".git")), source=relative)
        if not fetching.commit_at(folder) and not (folder / "HEAD").is_file():
            library = library._replace(source="", folder=relative)
    elif re.match(r"\w+://[^/]*:[^/]*@", source) or (
        "@" in source and any(load_secrets(project).find(source))
    ):
        raise ConductorError("the URL holds a password, and would be committed; use a git credential helper")
    elif re.fullmatch(r"(\w+://|[\w.@-]{2,}:)\S+", source):
        library = Library(slug(re.split("[/:]", source.rstrip("/"))[-1].removesuffix(".git")), source=source)
    else:
        raise ConductorError(f"{source!r} is no known library, git URL or folder; {suggest(source, known)}")
    library = library._replace(name=slug(name or library.name), added=True)
    if cause := flaw(library._replace(commit="0" * 40)):
        raise ConductorError(f"{cause}; choose a name with --name")
    earlier = _usable(project).get(library.name)
    if earlier and earlier.added and (earlier.source, earlier.folder) != (library.source, library.folder):
        raise ConductorError(
            f"another library is called {library.name}; remove it, or choose a name with --name"
        )
    _own_file(project)  # refused before anything is fetched
    if library.folder:
        if revision:
            raise ConductorError(f"{source} is no git repository, so it has no commit to pin")
        trust(project, trust_key(folder))
    else:
        library = library._replace(commit=_fetch(project, library, revision))
    _rewrite(project, library.name, library)
    return _state(project, library)


def sync_library(project: Project, name: str) -> Shelved:
    """Bring one library to its pinned commit. Outside a checkout, a known one is added to the project."""
    libraries = _usable(project)
    if slug(name) not in libraries:
        raise ConductorError(f"there is no library {name!r}; {suggest(name, libraries)}")
    library = libraries[slug(name)]
    if not library.added and not (project.kit / ".gitmodules").exists():
        return add_library(project, library.name, None, None)
    if not library.folder and fetching.commit_at(library.place(project)) != library.commit:
        _fetch(project, library, library.commit)
        if not library.added:
            fetching.register_submodule(project.kit, library.submodule)
    return _state(project, library)


def remove_library(project: Project, name: str) -> None:
    """Forget a library and delete its clone. A folder that was read in place is left alone."""
    added = {library.name: library for library in _load(project) if library.added}
    if slug(name) not in added:
        library = _usable(project).get(slug(name))
        remedy = (
            library and f"it is the kit's submodule: run `git submodule deinit {library.submodule}` there"
        )
        raise ConductorError(f"the project has not added {name!r}; {remedy or suggest(name, added)}")
    library = added[slug(name)]
    if library.folder:
        distrust(project, trust_key(library.place(project)))
    else:
        project.local_dir("libraries")
        fetching.refuse_if_changed(library.place(project))
        fetching.remove_tree(library.place(project))
    _rewrite(project, library.name, None)


def _load(project: Project) -> list[Library]:
    libraries, problem = load_libraries(project)
    if problem:
        raise FileError(*problem[:4])
    return libraries


def _usable(project: Project) -> dict[str, Library]:
    return {library.name: library for library in _load(project) if library.added or library.submodule}


def _state(project: Project, library: Library) -> Shelved:
    place = library.place(project)
    pinned = (library.commit or None, fetching.commit_at(place))
    return Shelved(
        library.name, library.source or library.folder, *pinned, place, is_filled(place), library.added
    )


def _fetch(project: Project, library: Library, revision: str | None) -> str:
    local = project.root / library.source
    with fetching.cloned(str(local) if local.is_dir() else library.source, revision) as (clone, commit):
        if library.added:
            project.local_dir("libraries")
        fetching.move_into_place(clone, commit, library.place(project))
    return commit


def _relative(project: Project, folder: Path) -> str:
    """A committed file holds no absolute path, except for a folder on another drive."""
    folder = folder.resolve()
    return Path(
        os.path.relpath(folder, project.root) if folder.anchor == project.root.anchor else folder
    ).as_posix()


def _own_file(project: Project) -> Path:
    if inside(project.root, project.home / FILE) is None:
        raise ConductorError(f"{project.home / FILE} leads outside the project")
    return (project.home / FILE).resolve()


def _rewrite(project: Project, name: str, library: Library | None) -> None:
    """Add, pin anew or (given None) drop the section *name* of libraries.md. The rest stays as written."""
    path = _own_file(project)
    text = path.read_bytes().decode() if path.exists() else _OPENING
    newline = "\r\n" if "\r\n" in text else "\n"
    lines = text.split("\n")
    sections = read_document(path).sections if path.exists() else ()
    added = ""
    for section, end in zip(sections, [*(s.line for s in sections[1:]), len(lines) + 1], strict=False):
        if section.level > 1 and slug(section.title) == name:
            if library is None:
                del lines[section.line - 1 : end - 1]
            elif library.commit:
                old, line = section.fields(FIELDS)["commit"]
                lines[line - 1] = lines[line - 1].replace(old.strip("`"), library.commit)
            break
    else:
        if library:
            fields = {"Source": library.source, "Commit": library.commit, "Folder": library.folder}
            added = f"\n## {name}\n\n" + "".join(f"- {key}: {val}\n" for key, val in fields.items() if val)
    write_atomically(path, "\n".join(lines).rstrip() + f"\n{added}".replace("\n", newline))
