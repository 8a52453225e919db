"""Temporary folders, and clearing away what killed processes left. No hook waits for this module."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from conductor_md.project.files import TEMPORARY, hold, remove_abandoned, sweep
from conductor_md.project.root import Project, user_dir


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A private folder in *parent*, or among the system's temporary ones. Abandoned ones there go first."""
    parent = parent or Path(tempfile.gettempdir())
    sweep(parent, remove_tree)
    prefix, suffix = TEMPORARY.split("{}")
    with ExitStack() as stack:
        while True:
            folder = Path(tempfile.mkdtemp(suffix, prefix, parent))
            try:
                descriptor = os.open(folder, os.O_RDONLY)
            except FileNotFoundError:  # another process has swept it already
                continue
            except PermissionError:  # Windows opens no folder
                break
            stack.callback(os.close, descriptor)
            if hold(descriptor, folder):
                break
        try:
            yield folder
        finally:
            with suppress(OSError):
                remove_tree(folder)


def remove_leftovers(project: Project, folders: Iterable[Path] = ()) -> None:
    """Remove the abandoned temporary files and folders of *project*, and those in *folders*."""
    places = [*folders, Path(tempfile.gettempdir()), project.kit / "roles", project.kit / "workflows"]
    if git := project.common_git_dir:
        places.append(git / "conductor")
    if cache := os.environ.get("CONDUCTOR_CACHE_DIR"):
        places.append(Path(cache))
    for place in places:
        sweep(place, remove_tree)
    for top in (project.home, user_dir("cache"), user_dir("state")):
        for folder, inner, _ in () if top.is_symlink() else os.walk(top):
            sweep(Path(folder), remove_tree, is_own=True)
            if os.path.basename(folder) in ("libraries", "objects", "copies"):
                inner.clear()
    for name in _untracked_temporaries(project.root):
        remove_abandoned(project.root / name)


def remove_tree(place: str | Path) -> None:
    """Remove a file or folder of ours, whatever rights git or a check has left on it."""
    if os.path.isdir(place) and not os.path.islink(place):
        os.chmod(place, 0o700)
        for name in os.listdir(place):
            remove_tree(os.path.join(place, name))
        os.rmdir(place)
    elif os.path.lexists(place):
        if os.name == "nt" and not os.path.islink(place):
            os.chmod(place, 0o600)
        os.unlink(place)


def _untracked_temporaries(root: Path) -> list[str]:
    import subprocess

    name = TEMPORARY.format("[0-9]*")
    command = ["git", "-c", "core.fsmonitor=", "ls-files", "-z", "--others", "--exclude-standard"]
    command += [f"--exclude=!{name}", "--", f":(glob)**/{name}"]
    with suppress(OSError):
        listed = subprocess.run(command, cwd=root, capture_output=True, check=False).stdout
        return os.fsdecode(listed).split("\0")[:-1]
    return []
