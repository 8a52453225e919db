"""Recording the work tree before a task's first change."""

from typing import Any

from conductor_md.session.state import Task
from conductor_md.verify.snapshots import SnapshotError
from conductor_md.workspace import Workspace


def checkpoint(workspace: Workspace, task_id: str) -> str:
    """Record the tree for a task and for its parents, once each. Returns why it could not, if so.

    After the first call this is one query, so a hook may call it before every tool that changes
    things and not at the prompt.
    """
    task = workspace.task(task_id)
    if (taken := checkpoint_of(workspace, task)) is None:
        try:
            taken = {"tree": workspace.snapshots.take(), "problem": ""}
        except (SnapshotError, OSError) as error:
            taken = {"tree": "", "problem": str(error)}
        each: Task | None = task
        while each is not None:
            workspace.log.of(each.session).append(
                "checkpoint_taken", {"task": each.id, **taken}, once=each.id
            )
            each = workspace.log.task(each.parent) if each.parent else None
    return str(taken["problem"])


def checkpoint_of(workspace: Workspace, task: Task) -> dict[str, Any] | None:
    log = workspace.log.of(task.session)
    recent_first = (event for last in (5, None) for event in log.events("checkpoint_taken", last=last))
    return next((event.data for event in recent_first if event.data["task"] == task.id), None)
