"""What an agent has been told so far, and telling one that lacks it where the work stands."""

from collections.abc import Callable, Collection
from itertools import pairwise
from typing import Any

from conductor_md.bundle.compose import Reader, unless_sent
from conductor_md.bundle.pieces import clip
from conductor_md.bundle.route import Route
from conductor_md.governance.decision import standing
from conductor_md.hosts.base import Dialect
from conductor_md.hosts.usage import Tokens
from conductor_md.planning import Planner
from conductor_md.routing.selection import Request
from conductor_md.session.log import Log
from conductor_md.session.state import Task
from conductor_md.tasks import approvals
from conductor_md.tasks.chat import Chat
from conductor_md.tasks.lifecycle import EVENTS_READ, close_if_left
from conductor_md.tasks.status import status

ITEMS_SHOWN = 5
ITEM_BYTES = 200
CALLS_READ = 200
PROMPTS_READ = 300
TASKS_READ = 20
SHRUNK = 0.6

#: Gives the steps that are left in each workflow run under way, by the run's id.
OpenRuns = Callable[[], dict[str, list[str]]]


class Recap:
    def __init__(self, planner: Planner, chat: Chat, dialect: Dialect, open_runs: OpenRuns) -> None:
        self._planner, self._workspace = planner, planner.workspace
        self._chat, self._dialect, self._open_runs = chat, dialect, open_runs

    @property
    def _log(self) -> Log:
        return self._workspace.log

    def reader(self) -> Reader:
        """What is in the agent's context."""
        events = self._log.events("prompt_received", "context_reset", last=PROMPTS_READ)
        if events and self._dialect.hides_compaction and self._has_shrunk(events[-1].seq):
            events = list(filter(None, [self._log.append("context_reset", {"known": [], "sent": []})]))
        if not events:
            return Reader(has_task=True)
        resets = [n for n, event in enumerate(events) if event.type == "context_reset"]
        sent = {key for event in events[max(resets, default=0) :] for key in event.data.get("sent", ())}
        return Reader(events[-1].data["known"], sent, has_task=True)

    def presence(self) -> str:
        briefs = "prompt" in self._dialect.injects or self._workspace.level() != "automatic"
        return self._chat("briefing" if briefs else "active")

    def unsent_menu(self, sent: Collection[str]) -> str:
        return unless_sent(self._planner.menu(), sent) if self._workspace.level() == "automatic" else ""

    def restored(self, task: Task, reader: Reader) -> str:
        """The bundle of *task* again, with all that stands."""
        roles = [id for id in task.roles if self._planner.registry.roles.find(id)]  # a library may be gone
        route = self._planner.route(
            Request(task.text, roles=roles, mode=task.mode), task.profile, strict=False
        )
        gates = tuple(
            g for g in standing(route.gates, task.cleared) if g.gate != "questions" or not task.answers
        )
        has_moved_on = any(e.data["task"] == task.id for e in self._log.events("task_changed", last=20))
        # What the task records stands in for routing's guesses, and nothing more is offered.
        route = route._replace(
            kind="task",
            mode_chosen=task.mode_chosen,
            chat_mode=task.mode,
            gates=gates,
            settled_by=task.settled_by,
            acts=bool(roles),
            instead=(),
            confidence=0,
            workflow=None if has_moved_on else route.workflow,
            workflow_offered=False,
        )
        subject = _line(clip(task.text, ITEM_BYTES))
        heading = self._chat("restored", id=task.id, status=task.status, subject=subject)
        return self.brief(route, reader, f"{heading}\n\n{self._standing(task)}".strip())

    def brief(self, route: Route, reader: Reader, extra: str) -> str:
        """The bundle for *route*, with the commands in its gates as the agent must type them."""
        gates = tuple(gate._replace(reason=self._chat.respelt(gate.reason)) for gate in route.gates)
        return self._planner.brief(route._replace(gates=gates), reader, extra)

    def other_chats(self) -> list[str]:
        """For a new chat, at most two lines: the latest unfinished work, and what waits for the user."""
        tasks = _sweep_other_chats(self._log)
        work = [self._chat("open task", id=task.id, subject=task.text[:100]) for task in tasks]
        # A request that a later chat went past is not worth telling each new one.
        latest = [
            event.session for event in self._log.across("prompt_received", "approval_requested", last=1)
        ]
        due = (
            w
            for w in reversed(approvals.waiting(self._workspace))
            if w.kind == "incident" or w.session in latest
        )
        waiting = [f"{w.id}: {w.subject[:100]}" for w in due]
        lists = {"unfinished": [*self._run_lines()[::-1], *work], "still waiting": waiting}
        return [
            self._chat(piece, subject=_line(items[0]), more=f" (+{len(items) - 1})" * (len(items) > 1))
            for piece, items in lists.items()
            if items
        ]

    def _has_shrunk(self, since: int) -> bool:
        """Whether a model call after the event *since* had much less context than the call before it."""
        events = self._log.events("usage_recorded", last=CALLS_READ)
        calls = [(e.seq, Tokens(*tokens)) for e in events for tokens in e.data.get("calls", {}).values()]
        sizes = [(seq, tokens.input + tokens.cache_read) for seq, tokens in calls]
        return any(seq > since and now < SHRUNK * was for (_, was), (seq, now) in pairwise(sizes))

    def _standing(self, task: Task) -> str:
        now, steps = status(self._workspace), self._run_lines()
        if task.criteria:
            steps.append("Done when: " + "; ".join(task.criteria))
        if task.handoff:
            steps.append(f"Handed over: {task.handoff['state']} {'; '.join(task.handoff['constraints'])}")
        left = [each for each in now.tasks if each.status == "OPEN" and each.id != task.id]
        lists = {
            "Decisions": [f"{d['text']} ({d['why']})" if d["why"] else d["text"] for d in now.decisions],
            "Open steps": [
                *(self._chat("open task", id=t.id, subject=t.text[:100]) for t in left[-3:]),
                *steps,
            ],
            "Waiting for the user": [f"{w.id}: {w.subject} ({w.reason})" for w in now.waiting],
        }
        return "\n\n".join(
            f"## {title}\n\n" + "\n".join(f"- {_line(clip(i, 2 * ITEM_BYTES))}" for i in items[-ITEMS_SHOWN:])
            for title, items in lists.items()
            if items
        )

    def _run_lines(self) -> list[str]:
        runs = list(self._open_runs().items())[-2:]
        return [self._chat("open run", id=id, subject=", ".join(steps)) for id, steps in runs]


def _sweep_other_chats(log: Log) -> list[Task]:
    """Close what other chats have merely left open, and return their unfinished tasks, the latest first."""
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


def _last_turn(own: Log, task: Task) -> dict[str, Any]:
    ended = (event.data for event in reversed(own.events("turn_ended", last=EVENTS_READ)))
    return next((data for data in ended if data["task"] == task.id), {})


def _line(text: str) -> str:
    return " ".join(text.split()).encode(errors="replace")[:ITEM_BYTES].decode(errors="ignore")
