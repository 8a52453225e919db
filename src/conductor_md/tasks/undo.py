"""Putting files back as a task's checkpoint has them, without touching what no snapshot holds."""

import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from conductor_md.project.errors import ConductorError
from conductor_md.project.files import write_atomically
from conductor_md.verify.diff import Change, Diff, Entry
from conductor_md.verify.snapshots import parents
from conductor_md.workspace import Workspace


class Rollback(NamedTuple):
    """What a rollback does, or would do, to get from the snapshot `tree` to the snapshot `target`.

    `kept` are changed files that it leaves alone: those it has no copy of, and those whose place
    is taken by something that it has no copy of.
    """

    task: str
    undo: bool
    tree: str
    target: str
    restored: tuple[str, ...]
    removed: tuple[str, ...]
    kept: tuple[str, ...]


def plan_rollback(workspace: Workspace, task: str | None, undo: bool) -> tuple[Rollback, Diff]:
    """The plan, and the diff from the present to the checkpoint that it rests on."""
    workspace.snapshots.require_git()
    id = task and workspace.task(task).id
    events = workspace.log.across("rolled_back" if undo else "checkpoint_taken")
    last = next((event.data for event in reversed(events) if id in (None, event.data["task"])), None)
    if last is None:
        lacking = "no rollback to undo" if undo else "no checkpoint; one is taken when an execute task begins"
        raise ConductorError(f"task {id} has {lacking}" if id else f"there is {lacking}")
    if not last["tree"]:
        raise ConductorError(f"task {last['task']} has no checkpoint: {last['problem']}")
    diff = Diff(workspace.snapshots, workspace.snapshots.take(), last["tree"])
    if undo:  # work done since on other files stays
        undone = {change.path for change in Diff(workspace.snapshots, last["tree"], last["target"]).changes}
        diff = Diff(workspace.snapshots, diff.old, diff.new, undone.__contains__)
    return _plan(workspace.root, last["task"], undo, diff), diff


def rollback(workspace: Workspace, plan: Rollback) -> None:
    fresh, diff = plan_rollback(workspace, plan.task, plan.undo)
    if fresh != plan:
        raise ConductorError("files have changed since the preview, so nothing was done; try again")
    if not (plan.restored or plan.removed):
        return
    # Recorded first, so that a rollback which is cut short can be undone too.
    data = {"task": plan.task, "undo": plan.undo, "tree": plan.tree, "target": plan.target}
    counts = {"restored": len(plan.restored), "removed": len(plan.removed)}
    workspace.log.of(workspace.task(plan.task).session).append("rolled_back", data | counts)
    try:
        _carry_out(workspace.root, plan, diff, workspace.snapshots.private())
    except OSError as error:
        remedy = "mend that and run it again, or go back with `conductor rollback --undo`"
        raise ConductorError(f"the rollback stopped part way ({error}); {remedy}") from None


def _plan(root: Path, task: str, undo: bool, diff: Diff) -> Rollback:
    """The way from the present, `diff.old`, back to `diff.new`."""
    changes = diff.changes
    removed = {change.path for change in changes if change.copied and not change.new}
    restored = {c.path for c in changes if c.copied and c.new and not _obstructed(root, c, removed)}
    kept = {change.path for change in changes} - removed - restored
    return Rollback(
        task, undo, diff.old, diff.new, *(tuple(sorted(paths)) for paths in (restored, removed, kept))
    )


def _carry_out(root: Path, rollback: Rollback, diff: Diff, private: set[str]) -> None:
    """A *private* file that has to be made anew is made for its owner alone."""
    wanted = set(rollback.restored)
    entries = {change.path: change.new for change in diff.changes if change.new and change.path in wanted}
    for entry in entries.values():
        diff.content(entry)  # a damaged checkpoint is found before anything is changed
    for path in rollback.removed:
        (root / path).unlink(missing_ok=True)
        with suppress(OSError):
            for parent in reversed(parents(path)):
                if root / parent != Path.cwd():
                    (root / parent).rmdir()
    for path, entry in entries.items():
        _write(root / path, entry, diff.content(entry), path in private)


def _obstructed(root: Path, change: Change, removed: set[str]) -> bool:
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


def _write(place: Path, entry: Entry, content: bytes, private: bool) -> None:
    if place.is_symlink() or (entry.mode == "120000" and place.is_file()):
        place.unlink()
    for folder, _, _ in os.walk(place, topdown=False):
        os.rmdir(folder)
    if entry.mode == "120000":
        place.parent.mkdir(parents=True, exist_ok=True)
        place.symlink_to(os.fsdecode(content))
        return
    if private and not place.exists():
        place.parent.mkdir(parents=True, exist_ok=True)
        place.touch(0o600)
    write_atomically(place, content)
    mode = stat.S_IMODE(place.stat().st_mode)
    if (entry.mode == "100755") != bool(mode & stat.S_IXUSR) and os.name != "nt":
        place.chmod(mode | (mode & 0o444) >> 2 if entry.mode == "100755" else mode & ~0o111)
