"""Closing the tasks that a chat has left, and finding those that are really unfinished."""

from typing import Any

from conductor_md.session.log import Log
from conductor_md.session.state import Task

EVENTS_READ = 400
TASKS_READ = 20


def close_if_left(log: Log, task: Task, *, elsewhere: bool = False) -> bool:
    """Close *task* if a prompt began it and nothing is pending. A follow-up opens it again.

    A task in a chat *elsewhere* stays while a turn is under way there.
    """
    if task.status != "OPEN" or task.failures or task.handoff or task.parent:
        return False
    own = log.of(task.session)
    events = own.events("prompt_received", "turn_ended", last=EVENTS_READ)
    ours = [event.data for event in events if event.data["task"] == task.id]
    if not any(data.get("kind") == "task" for data in ours) or (
        elsewhere and events[-1].type != "turn_ended"
    ):
        return False
    last = next((data for data in reversed(ours) if "status" in data), ours[-1])
    held = any(hold["decision"] == "deny" for hold in task.holds) and not task.cleared
    if held or last.get("status") == "FAILED" or any(sub.status == "OPEN" for sub in log.subtasks(task.id)):
        return False
    status = "DONE" if ours[-1].get("status") == "DONE" else "DONE_WITH_CONCERNS"
    ended = {"status": status, "claimed": status, "summary": last.get("summary", ""), "files": task.written}
    own.append("task_finished", {"task": task.id, **ended, "left": True})
    return True


def _last_turn(own: Log, task: Task) -> dict[str, Any]:
    ended = (event.data for event in reversed(own.events("turn_ended", last=EVENTS_READ)))
    return next((data for data in ended if data["task"] == task.id), {})


def unfinished(log: Log) -> list[Task]:
    """What other chats have not finished, the latest first. Whatever else they left open is closed."""
    waiting = {request["task"] for request in log.open("request")}
    latest, found = [event.session for event in log.across("prompt_received", last=1)], []
    for fact in [fact for fact in log.open("task") if fact["session"] != log.session][-TASKS_READ:]:
        with log.locked():
            task = log.task(fact["id"])
            if task is None or (task.id not in waiting and close_if_left(log, task, elsewhere=True)):
                continue
        # A turn that was cut short is news for the next chat only.
        has_begun = (
            (task.written and task.session in latest) or task.failures or task.handoff or task.criteria
        )
        has_begun = has_begun or _last_turn(log.of(task.session), task).get("status") == "FAILED"
        if has_begun or not log.of(task.session).events("prompt_received", last=1):
            found.append(task)
    return found[::-1]
