"""Edits to files, and taking some of them out again while later ones stay."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from conductor_md.verify.git import Entry, SnapshotError, is_file
from conductor_md.verify.snapshots import Snapshots


class Edit(NamedTuple):
    """One file's change, in a stretch of work that began at the time `at`.

    An edit that is not `sure` may be someone else's: checks answer for it, and a rollback leaves it.
    A file that was `moved_in` is older than the edit, and came from where no snapshot looks.
    """

    path: str
    old: Entry | None
    new: Entry | None
    at: float = 0
    sure: bool = True
    moved_in: bool = False


class ConflictError(Exception):
    """A later change cannot be told from an edit. `reached` is the file without the edits after that one."""

    def __init__(self, reached: Entry | None) -> None:
        self.reached = reached


def by_path(edits: Iterable[Edit]) -> dict[str, list[Edit]]:
    """Each file's edits, oldest first."""
    found: dict[str, list[Edit]] = {}
    for edit in sorted(edits, key=lambda edit: edit.at):
        found.setdefault(edit.path, []).append(edit)
    return found


def without(snapshots: Snapshots, present: Entry | None, edits: Sequence[Edit]) -> Entry | None:
    """The file that is now *present*, as it would be had its *edits* not been made."""
    runs: list[Edit] = []
    for edit in edits:
        runs.append(runs.pop()._replace(new=edit.new) if runs and runs[-1].new == edit.old else edit)
    for edit in reversed(runs):
        if present == edit.new:
            present = edit.old
        elif edit.old not in (present, edit.new):
            present = _merged(snapshots, present, edit)
    return present


def _merged(snapshots: Snapshots, present: Entry | None, edit: Edit) -> Entry:
    sides = present, edit.new, edit.old
    if not (present and edit.new and edit.old and all(map(is_file, sides))):
        raise ConflictError(present)
    with snapshots.scratch_file() as ours, snapshots.scratch_file() as base, snapshots.scratch_file() as old:
        try:
            for file, entry in ((ours, present), (base, edit.new), (old, edit.old)):
                file.write_bytes(snapshots.content(entry))
            text = snapshots.run("merge-file", "--stdout", str(ours), str(base), str(old))
        except SnapshotError:
            raise ConflictError(present) from None
    return Entry(edit.old.mode if present.mode == edit.new.mode else present.mode, snapshots.store(text))
