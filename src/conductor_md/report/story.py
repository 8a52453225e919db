"""A session's events, sorted out for the report."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from conductor_md.session.events import Event
from conductor_md.session.log import Log
from conductor_md.session.state import Spend, Task

MAX_TASKS = 200
LONGEST_PAUSE = 600


class Axis:
    """Time from 0 to 1. Long pauses are shortened, or one night would squeeze a day's work into a line."""

    def __init__(self, events: Sequence[Event]) -> None:
        self._times = sorted(seconds(event.at) for event in events)
        gaps = (min(late - early, LONGEST_PAUSE) for early, late in pairwise(self._times))
        self._places = [0.0, *accumulate(gaps)]
        self._length = self._places[-1] or 1

    def place(self, at: str) -> float:
        return self._places[bisect_left(self._times, seconds(at))] / self._length

    def time(self, place: float) -> float:
        index = min(bisect_left(self._places, place * self._length), len(self._places) - 1)
        return self._times[index] - (self._places[index] - place * self._length)

    def clock(self, moment: float) -> str:
        """Local time, as exact as the session's length calls for."""
        span = self._times[-1] - self._times[0]
        form = "%H:%M:%S" if span < 600 else "%H:%M" if span < 43_200 else "%b %d %H:%M"
        return datetime.fromtimestamp(moment).strftime(form)


class Story(NamedTuple):
    """`tasks` has each subtask after its parent; `about` holds each task's events."""

    session: str
    host: str
    events: list[Event]
    tasks: list[Task]
    left_out: int
    about: dict[str, list[Event]]
    spend: Spend
    axis: Axis

    def of(self, *types: str) -> list[Event]:
        return [event for event in self.events if event.type in types]

    def answers(self) -> dict[str, dict[str, Any]]:
        """How each request, proposal and incident was settled, by its id."""
        settled = self.of("approval_answered", "proposal_answered", "incident_resolved")
        return {event.data["id"]: event.data for event in settled}


def seconds(at: str) -> float:
    return datetime.fromisoformat(at).timestamp()


def read_story(log: Log) -> Story:
    events, tasks = log.events(), log.tasks()
    # What happens to a resumed task is written to the log of the session that began it.
    for id in dict.fromkeys(event.data["task"] for event in events if event.type == "task_resumed"):
        if (task := log.task(id)) and task.session != log.session:
            tasks.append(task)
            theirs = log.of(task.session).events()
            events += [e for e in theirs if e.data.get("task") == id and e.type != "usage_recorded"]
    events.sort(key=lambda event: event.at)
    about: dict[str, list[Event]] = {}
    for event in events:
        about.setdefault(str(event.data.get("task")), []).append(event)
    lineage: dict[str | None, list[str]] = {}
    for task in (shown := sorted(tasks, key=lambda task: task.at)[-MAX_TASKS:]):
        lineage[task.id] = [*lineage.get(task.parent, []), task.at]
    shown.sort(key=lambda task: lineage[task.id])
    host = log.state().get("host") or ""
    return Story(log.session, host, events, shown, len(tasks) - len(shown), about, log.spend(), Axis(events))
