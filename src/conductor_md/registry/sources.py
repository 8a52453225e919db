"""Adding libraries to a project, fetching them and removing them. A fetch that fails changes nothing."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from conductor_md.project.errors import ConductorError, FileError, suggest
from conductor_md.project.files import write_atomically
from conductor_md.project.markdown import canonical, read_document
from conductor_md.project.paths import inside
from conductor_md.project.progress import ticking
from conductor_md.project.root import Project
from conductor_md.project.scratch import scratch_folder
from conductor_md.project.secrets import load_secrets
from conductor_md.project.trust import distrust, trust
from conductor_md.registry.libraries import FIELDS, FILE, Library, flaw, is_filled, load_libraries, trust_key
from conductor_md.registry.shard import Progress

_OPENING = (
    "---\nformat: 1\n---\n# Libraries\n\nCommit this file; `conductor library sync` fetches what it pins.\n"
)
_NO_PROMPT = {"GIT_TERMINAL_PROMPT": "0"}


class LibraryInfo(NamedTuple):
    """A library's state. `commit` is its pin, and `checked_out` what its folder holds."""

    name: str
    source: str
    commit: str | None
    checked_out: str | None
    folder: Path
    present: bool
    added: bool


def list_libraries(project: Project) -> list[LibraryInfo]:
    """The project's own libraries and the kit's submodules."""
    return [_state(project, library) for library in _usable(project).values()]


def add_library(
    project: Project, source: str, name: str | None, revision: str | None, progress: Progress | None = None
) -> LibraryInfo:
    """A folder that is no git repository is read in place; anything else is cloned and pinned."""
    known = {library.name: library for library in _load(project) if not library.added}
    folder = Path(source).expanduser()
    if canonical(source) in known:
        library = Library(canonical(source), source=known[canonical(source)].source)
        revision = revision or known[canonical(source)].commit
    elif folder.is_dir():
        relative = _relative(project, folder)
        library = Library(canonical(folder.resolve().name.removesuffix(".git")), source=relative)
        if not commit_at(folder) and not (folder / "HEAD").is_file():
            library = library._replace(source="", folder=relative)
    elif re.match(r"\w+://[^/]*:[^/]*@", source) or (
        "@" in source and any(load_secrets(project).find(source))
    ):
        raise ConductorError("the URL holds a password, and would be committed; use a git credential helper")
    elif re.fullmatch(r"(\w+://|[\w.@-]{2,}:)\S+", source):
        library = Library(
            canonical(re.split("[/:]", source.rstrip("/"))[-1].removesuffix(".git")), source=source
        )
    else:
        raise ConductorError(f"{source!r} is no known library, git URL or folder; {suggest(source, known)}")
    library = library._replace(name=canonical(name or library.name), added=True)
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
        library = library._replace(commit=_fetch(project, library, revision, progress))
    _rewrite(project, library.name, library)
    return _state(project, library)


def sync_library(project: Project, name: str, progress: Progress | None = None) -> LibraryInfo:
    """Bring one library to its pinned commit. Outside a checkout, a known one is added to the project."""
    libraries = _usable(project)
    if canonical(name) not in libraries:
        raise ConductorError(f"there is no library {name!r}; {suggest(name, libraries)}")
    library = libraries[canonical(name)]
    if not library.added and not (project.kit / ".gitmodules").exists():
        return add_library(project, library.name, None, None, progress)
    if not library.folder and commit_at(library.place(project)) != library.commit:
        _fetch(project, library, library.commit, progress)
        if not library.added:
            register_submodule(project.kit, library.submodule)
    return _state(project, library)


def remove_library(project: Project, name: str) -> None:
    """Forget a library and delete its clone. A folder that was read in place is left alone."""
    added = {library.name: library for library in _load(project) if library.added}
    if canonical(name) not in added:
        library = _usable(project).get(canonical(name))
        remedy = (
            library and f"it is the kit's submodule: run `git submodule deinit {library.submodule}` there"
        )
        raise ConductorError(f"the project has not added {name!r}; {remedy or suggest(name, added)}")
    library = added[canonical(name)]
    if library.folder:
        distrust(project, trust_key(library.place(project)))
    else:
        folder, place = project.local_dir("libraries"), library.place(project)
        refuse_if_changed(place)
        if place.is_dir():
            with scratch_folder(folder) as scratch:  # half a clone would pass for one with local changes
                place.rename(scratch / "clone")
    _rewrite(project, library.name, None)


def _load(project: Project) -> list[Library]:
    libraries, problem = load_libraries(project)
    if problem:
        raise FileError(*problem[:4])
    return libraries


def _usable(project: Project) -> dict[str, Library]:
    return {library.name: library for library in _load(project) if library.added or library.submodule}


def _state(project: Project, library: Library) -> LibraryInfo:
    place = library.place(project)
    pinned = (library.commit or None, commit_at(place))
    return LibraryInfo(
        library.name, library.source or library.folder, *pinned, place, is_filled(place), library.added
    )


def _fetch(project: Project, library: Library, revision: str | None, progress: Progress | None) -> str:
    local = project.root / library.source
    source = str(local) if local.is_dir() else library.source
    with ticking(progress, f"fetching {library.name}"), cloned(source, revision) as (clone, commit):
        if library.added:
            project.local_dir("libraries")
        move_into_place(clone, commit, library.place(project))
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
        if section.level > 1 and canonical(section.title) == name:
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


@contextmanager
def cloned(source: str, revision: str | None) -> Iterator[tuple[Path, str]]:
    """A temporary clone of *source* at *revision* (by default its head), and the commit that is."""
    with _explained(source), scratch_folder() as scratch:
        from git import Git, Repo

        folder = scratch / "clone"
        # Not `Repo.clone_from`: some releases expand `$VARIABLES` in the URL, which a clone may have written.
        Git.check_unsafe_protocols(source)
        Git().clone("--no-checkout", "--", source, str(folder), env=_NO_PROMPT)
        with Repo(folder) as repo:
            names = (f"origin/{revision}", revision) if revision else ("HEAD",)
            found = (
                repo.git.rev_parse("-q", "--verify", f"{n}^{{commit}}", with_exceptions=False) for n in names
            )
            commit = None if (revision or "").startswith("-") else next(filter(None, found), None)
            if not commit:
                raise ConductorError(f"{source} has no commit {revision or 'yet'}; nothing was changed")
            repo.git.checkout("--detach", commit)
        yield folder, commit


def move_into_place(clone: Path, commit: str, place: Path) -> None:
    """Make *place* a checkout of *commit*. Files that the user changed there are never lost."""
    from git import Repo

    refuse_if_changed(place)
    if (place / ".git").exists():
        with _explained(str(place)), Repo(place) as repo:
            repo.git.fetch(str(clone), f"HEAD:refs/remotes/pins/{commit}")
            repo.git.checkout("--detach", commit)
    else:
        place.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(place.parent) as scratch:  # on the same disk, so that it arrives in one step
            shutil.move(clone, aside := scratch / "clone")
            if place.is_dir():
                place.rmdir()
            aside.rename(place)


def register_submodule(checkout: Path, path: str) -> None:
    """Let git know that the submodule at *path* is filled, if *checkout* is a git checkout."""
    from git import Repo

    if (checkout / ".git").exists():
        with _explained(path), Repo(checkout) as repo:
            repo.git.submodule("init", "--", path)
            repo.git.submodule("absorbgitdirs", "--", path)


def commit_at(place: Path) -> str | None:
    """The commit that is checked out in *place*, if it is the top of a repository that has one."""
    if not (place / ".git").exists():
        return None
    with _explained(str(place)):
        from git import Git

        return str(Git(place).rev_parse("-q", "--verify", "HEAD", with_exceptions=False)) or None


def refuse_if_changed(place: Path) -> None:
    """Refuse a folder that holds anything a fetch would not bring back: edits, commits or a stash."""
    if not (place / ".git").exists():
        if place.is_dir() and any(place.iterdir()):
            raise ConductorError(f"{place} holds other files; move them away first")
        return
    with _explained(str(place)):
        from git import Git

        git = Git(place)
        if git.status("--porcelain", "-unormal") or git.rev_list("--all", "--not", "--remotes", "--tags"):
            raise ConductorError(
                f"{place} has local changes; libraries are read-only, so copy what you changed to "
                ".conductor/roles/, then undo it or delete the folder"
            )


@contextmanager
def _explained(source: str) -> Iterator[None]:
    if not shutil.which("git"):
        raise ConductorError("git is not installed; install it, or add the library as a plain folder")
    from git import GitError

    try:
        yield
    except GitError as error:
        said = str(getattr(error, "stderr", "") or error).strip().removeprefix("stderr: ").strip("'\n")
        reason = next((line for line in said.splitlines() if line.startswith(("fatal", "error"))), said)
        raise ConductorError(f"cannot fetch {source} ({reason}); nothing was changed") from None
