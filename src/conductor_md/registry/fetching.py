"""Getting a library from git at one commit. A fetch that fails changes nothing."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from conductor_md.project.errors import ConductorError

_NO_PROMPT = {"GIT_TERMINAL_PROMPT": "0"}


@contextmanager
def cloned(source: str, revision: str | None) -> Iterator[tuple[Path, str]]:
    """A temporary clone of *source* at *revision* (by default its head), and the commit that is."""
    with _explained(source), TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        from git import Git, Repo

        folder = Path(scratch, "clone")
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
        aside = place.with_name(f".{place.name}.new")
        remove_tree(aside)
        shutil.move(clone, aside)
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


def remove_tree(folder: Path) -> None:
    if folder.is_dir():
        from git.util import rmtree  # also removes git's read-only files on Windows

        rmtree(folder)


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
