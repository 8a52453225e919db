"""What a task has changed."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from conductor_md.session.state import Task
from conductor_md.verify.diff import Diff
from conductor_md.verify.snapshots import SnapshotError, Snapshots


class Work(NamedTuple):
    """With a `doubt`, the changes are inferred or, without a `diff`, unknown."""

    diff: Diff | None = None
    tree: str = ""
    changed: tuple[str, ...] = ()
    doubt: str = ""


def began(task: Task) -> float:
    return datetime.fromisoformat(task.at).timestamp()


def work_of(
    snapshots: Snapshots, task: Task | None, checkpoint: dict[str, Any] | None, made: Collection[str]
) -> Work:
    """The changes since the task's checkpoint, less files that checks *made*; with no task, since HEAD.

    A hook that puts off the checkpoint until the first change may never have fired, so no checkpoint
    means no change only if the files' times agree.
    """
    try:
        if task is None:
            return _read(Diff.uncommitted(snapshots, snapshots.take()))
        if checkpoint and checkpoint["tree"]:
            return _read(Diff(snapshots, checkpoint["tree"], snapshots.take(), lambda path: path not in made))
        if not (touched := set(snapshots.touched_since(began(task))) - set(made)):
            return Work()
        doubt = "the task has no checkpoint, so its changes cannot be told from the user's"
        return _read(Diff.uncommitted(snapshots, snapshots.take(), touched.__contains__), doubt)
    except SnapshotError as error:
        return Work(doubt=f"what changed is not known: {error}")


def _read(diff: Diff, doubt: str = "") -> Work:
    return Work(diff, diff.new, tuple(change.path for change in diff.changes), doubt)
