"""Writing the files of a snapshot over a folder's own, without touching what no snapshot holds."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from conductor_md.verify.diff import Diff
from conductor_md.verify.git import Change, Entry
from conductor_md.verify.snapshots import Snapshots, parents


def restore(snapshots: Snapshots, diff: Diff) -> None:
    """Take the project from the old side of *diff* to the new one. Each file changes in one step."""
    private = snapshots.private()
    for change in diff.changes:
        if not change.new:
            remove(snapshots.root, change.path)
    for path, _, entry in diff.changes:
        if entry:
            with snapshots.scratch_file() as aside:
                put(snapshots.root / path, entry, diff.content(entry), aside, private=path in private)


def is_obstructed(root: Path, change: Change, removed: set[str]) -> bool:
    """Whether restoring would overwrite, or write through, something that stays."""
    for parent in parents(change.path):
        if parent in removed:
            return False
        if (root / parent).is_symlink() or (root / parent).is_file():
            return True
    place = root / change.path
    if place.is_dir() and not place.is_symlink():
        inside = (path for path in place.rglob("*") if path.is_symlink() or not path.is_dir())
        return any(path.relative_to(root).as_posix() not in removed for path in inside)
    # Where letter case does not count, the file in the way may be the same one under another name.
    renamed = (path.casefold() == change.path.casefold() for path in removed)
    return change.old is None and os.path.lexists(place) and not any(renamed)


def remove(root: Path, path: str) -> None:
    """Remove a file, and the folders that it leaves empty."""
    (root / path).unlink(missing_ok=True)
    with suppress(OSError):
        for parent in reversed(parents(path)):
            if root / parent != Path.cwd():
                (root / parent).rmdir()


def put(place: Path, entry: Entry, content: bytes, aside: Path, *, private: bool = False) -> None:
    """Build a file at *aside*, then move it to *place*. A new *private* one is for its owner alone."""
    if entry.mode == "120000":
        aside.symlink_to(os.fsdecode(content))
    else:
        aside.touch(0o600 if private else 0o666)
        mode = stat.S_IMODE((place if place.is_file() and not place.is_symlink() else aside).stat().st_mode)
        aside.write_bytes(content)
        if (entry.mode == "100755") != bool(mode & stat.S_IXUSR):
            mode = mode | (mode & 0o444) >> 2 if entry.mode == "100755" else mode & ~0o111
        aside.chmod(mode)
    if not place.is_symlink():
        for folder, _, _ in os.walk(place, topdown=False):
            os.rmdir(folder)
    place.parent.mkdir(parents=True, exist_ok=True)
    if place.parent.stat().st_dev == aside.parent.stat().st_dev:
        aside.replace(place)
    else:
        place.unlink(missing_ok=True)
        shutil.move(aside, place)
