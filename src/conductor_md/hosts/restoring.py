"""Telling an agent that starts, or has lost its context, where the work stands."""

from collections.abc import Collection
from itertools import pairwise
from typing import TYPE_CHECKING, cast

from conductor_md.bundle.compose import Reader, keys_of, unless_sent
from conductor_md.bundle.pieces import clip
from conductor_md.hosts.dialects import Reply
from conductor_md.hosts.leftovers import unfinished
from conductor_md.hosts.orders import Orders

if TYPE_CHECKING:
    from conductor_md.bundle.route import Route
    from conductor_md.conductor.api import Conductor
    from conductor_md.session.state import Task

ITEMS_SHOWN = 5
ITEM_BYTES = 200
CALLS_READ = 200
PROMPTS_READ = 300
SHRUNK = 0.6


class Restoring(Orders):
    def greet(self) -> Reply:
        """A conversation begins, and its first prompt will bring the menu."""
        if self.is_paused():
            return (
                Reply()
                if self._settings.level == "off"
                else Reply(self._chat("paused"), self._chat("paused"))
            )
        self._refresh_map()
        return Reply(
            "\n".join(filter(None, [self._presence(), *(() if self._latest_task() else self._recap())]))
        )

    def on_start(self, *, restore: bool) -> Reply:
        """A conversation begins, resumes or is compacted. Without *restore*, the next prompt restores it."""
        self.start_session(host=self._dialect.name)
        self._log.touch()
        reply, known, task = self.greet() if restore else Reply(), [], self._latest_task()
        if restore and not self.is_paused():
            restored = self._restored(task, Reader(has_task=True)) if task and not task.is_command else ""
            reply = Reply("\n".join(filter(None, [reply.context, self._unsent_menu(()), restored])))
            known = list(task.roles) if task else []
        data = {"known": known, "sent": keys_of(reply.context)}
        with self._log.locked():
            last = self._log.events("prompt_received", "context_reset", last=1)
            if (last or reply.context) and [event.data for event in last] != [data]:
                self._log.append("context_reset", data)
        return reply

    def _presence(self) -> str:
        briefs = "prompt" in self._dialect.injects or self.level() != "automatic"
        return self._chat("briefing" if briefs else "active")

    def _unsent_menu(self, sent: Collection[str]) -> str:
        return unless_sent(self._menu(), sent) if self.level() == "automatic" else ""

    def _reader(self) -> Reader:
        """What is in the agent's context."""
        events = self._log.events("prompt_received", "context_reset", last=PROMPTS_READ)
        if events and self._dialect.hides_compaction and self._has_shrunk(events[-1].seq):
            events = list(filter(None, [self._log.append("context_reset", {"known": [], "sent": []})]))
        if not events:
            return Reader(has_task=True)
        resets = [n for n, event in enumerate(events) if event.type == "context_reset"]
        sent = {key for event in events[max(resets, default=0) :] for key in event.data.get("sent", ())}
        return Reader(events[-1].data["known"], sent, has_task=True)

    def _has_shrunk(self, since: int) -> bool:
        """Whether a model call after the event *since* had much less context than the call before it."""
        from conductor_md.usage.prices import Tokens

        events = self._log.events("usage_recorded", last=CALLS_READ)
        calls = [(e.seq, Tokens(*tokens)) for e in events for tokens in e.data.get("calls", {}).values()]
        sizes = [(seq, tokens.input + tokens.cache_read) for seq, tokens in calls]
        return any(seq > since and now < SHRUNK * was for (_, was), (seq, now) in pairwise(sizes))

    def _latest_task(self) -> "Task | None":
        """The current task, or else the one that a follow-up would take up again."""
        id = self._log.state().get("task")
        return self._log.task() or (self._log.task(id) if id else None)

    def _restored(self, task: "Task", reader: Reader) -> str:
        """The bundle of *task* again, with all that stands."""
        roles = [id for id in task.roles if self._registry.roles.find(id)]  # a library may be gone
        route = self.route(task.text, roles=roles, mode=task.mode, profile=task.profile, strict=False)
        gates = tuple(g for g in route.gates if not {g.gate, g.key} & set(task.cleared))
        gates = tuple(g for g in gates if g.gate != "questions" or not task.answers)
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
        return self._brief(self._respelt(route), reader, f"{heading}\n\n{self._standing(task)}".strip())

    def _respelt(self, route: "Route") -> "Route":
        return route._replace(
            gates=tuple(g._replace(reason=self._chat.respelt(g.reason)) for g in route.gates)
        )

    def _standing(self, task: "Task") -> str:
        status, steps = self.status(), self._open_runs()
        if task.criteria:
            steps.append("Done when: " + "; ".join(task.criteria))
        if task.handoff:
            steps.append(f"Handed over: {task.handoff['state']} {'; '.join(task.handoff['constraints'])}")
        left = [each for each in status.tasks if each.status == "OPEN" and each.id != task.id]
        lists = {
            "Decisions": [f"{d['text']} ({d['why']})" if d["why"] else d["text"] for d in status.decisions],
            "Open steps": [
                *(self._chat("open task", id=t.id, subject=t.text[:100]) for t in left[-3:]),
                *steps,
            ],
            "Waiting for the user": [f"{w.id}: {w.subject} ({w.reason})" for w in status.waiting],
        }
        return "\n\n".join(
            f"## {title}\n\n" + "\n".join(f"- {_line(clip(i, 2 * ITEM_BYTES))}" for i in items[-ITEMS_SHOWN:])
            for title, items in lists.items()
            if items
        )

    def _recap(self) -> list[str]:
        """For a new chat, at most two lines: the latest unfinished work, and what waits for the user."""
        tasks = unfinished(self._log)
        work = [self._chat("open task", id=task.id, subject=task.text[:100]) for task in tasks]
        # A request that a later chat went past is not worth telling each new one.
        latest = [
            event.session for event in self._log.across("prompt_received", "approval_requested", last=1)
        ]
        due = (w for w in reversed(self.waiting()) if w.kind == "incident" or w.session in latest)
        waiting = [f"{w.id}: {w.subject[:100]}" for w in due]
        lists = {"unfinished": [*self._open_runs()[::-1], *work], "still waiting": waiting}
        return [
            self._chat(piece, subject=_line(items[0]), more=f" (+{len(items) - 1})" * (len(items) > 1))
            for piece, items in lists.items()
            if items
        ]

    def _open_runs(self) -> list[str]:
        if not self._log.across("run_started", last=1):
            return []
        from conductor_md.runner.runs import load_runs

        steps = []
        for run in load_runs(cast("Conductor", self))[-2:]:
            left = [id for id in run.steps if run[id].phase not in ("passed", "skipped")]
            steps.append(self._chat("open run", id=run.id, subject=", ".join(left)))
        return steps


def _line(text: str) -> str:
    return " ".join(text.split()).encode(errors="replace")[:ITEM_BYTES].decode(errors="ignore")
