"""Telling an agent that has lost its context where the work stands."""

from itertools import pairwise
from typing import TYPE_CHECKING, cast

from conductor_md.hosts.dialects import Reply
from conductor_md.hosts.orders import Orders

if TYPE_CHECKING:
    from conductor_md.bundle.route import Route
    from conductor_md.conductor.api import Conductor
    from conductor_md.conductor.following import Status
    from conductor_md.session.state import Task

ITEMS_SHOWN = 5
ITEM_BYTES = 200
CALLS_READ = 200
SHRUNK = 0.6


class Restoring(Orders):
    def greet(self) -> Reply:
        """A conversation begins, and its first prompt will bring the role."""
        if self.is_paused():
            return Reply(self._chat("paused"), self._chat("paused"))
        self._refresh_map()
        return Reply(f"{self._chat('active')}\n\n{self._standing()}".strip())

    def on_start(self, *, restore: bool) -> Reply:
        """A conversation begins, resumes or is compacted. Without *restore*, the next prompt restores it."""
        self.start_session(host=self._dialect.name)
        self._log.touch()
        reply, known, task = Reply(), [], self._latest_task()
        if restore:
            reply = self.greet()
        if restore and task and not self.is_paused():
            reply, known = Reply(self._restored(task)), list(task.roles)
        with self._log.locked():
            last = self._log.events("prompt_received", "context_reset", last=1)
            if last and last[0].data != {"known": known}:
                self._log.append("context_reset", {"known": known})
        return reply

    def _known_roles(self) -> list[str]:
        """The roles whose instructions are in the agent's context."""
        last = self._log.events("prompt_received", "context_reset", last=1)
        if not last or (self._dialect.hides_compaction and self._has_shrunk(last[0].seq)):
            return []
        return list(last[0].data["known"])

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

    def _left_nothing(self, task: "Task") -> bool:
        """Whether a turn ended *task* with nothing to take up, as after "run the tests" or a question."""
        last = self._log.of(task.session).events("prompt_received", "turn_ended", last=1)
        ended = any(event.type == "turn_ended" and event.data["task"] == task.id for event in last)
        return ended and not (task.written or task.failures or task.handoff or task.holds or task.criteria)

    def _restored(self, task: "Task", lead: str = "") -> str:
        """The bundle of *task* again, with all that stands."""
        roles = [id for id in task.roles if self._registry.roles.find(id)]  # a library may be gone
        route = self.route(task.text, roles=roles, mode=task.mode, profile=task.profile, strict=False)
        gates = tuple(g for g in route.gates if not {g.gate, g.key} & set(task.cleared))
        gates = tuple(g for g in gates if g.gate != "questions" or not task.answers)
        route = self._respelt(route._replace(mode_chosen=task.mode_chosen, gates=gates))
        heading = self._chat("restored", id=task.id, status=task.status)
        return self.bundle(route, extra=f"{lead}\n\n{heading}\n\n{self._standing()}".strip()).text

    def _respelt(self, route: "Route") -> "Route":
        return route._replace(
            gates=tuple(g._replace(reason=self._chat.respelt(g.reason)) for g in route.gates)
        )

    def _standing(self) -> str:
        from conductor_md.bundle.fitting import clip

        status = self.status()
        lists = {
            "Decisions": [f"{d['text']} ({d['why']})" if d["why"] else d["text"] for d in status.decisions],
            "Open steps": self._open_steps(status),
            "Waiting for the user": [f"{w.id}: {w.subject} ({w.reason})" for w in status.waiting],
        }
        return "\n\n".join(
            f"## {title}\n\n" + "\n".join(f"- {_line(clip(i, 2 * ITEM_BYTES))}" for i in items[-ITEMS_SHOWN:])
            for title, items in lists.items()
            if items
        )

    def _open_steps(self, status: "Status") -> list[str]:
        task = status.task
        others = [fact for fact in self._log.open("task") if not task or fact["id"] != task.id]
        # What another conversation left open is for a new one to take up, not for one at work.
        others = [fact for fact in others if not task or fact["session"] in (task.session, status.session)]
        left_open = [
            t for fact in others[-ITEMS_SHOWN:] if not self._left_nothing(t := self._task(fact["id"]))
        ]
        steps = [self._chat("open task", id=each.id, subject=each.text[:100]) for each in left_open[-3:]]
        if task and task.criteria:
            steps.append("Done when: " + "; ".join(task.criteria))
        if task and task.handoff:
            steps.append(f"Handed over: {task.handoff['state']} {'; '.join(task.handoff['constraints'])}")
        if self._log.across("run_started", last=1):
            from conductor_md.runner.runs import load_runs

            for run in load_runs(cast("Conductor", self))[-2:]:
                left = [id for id in run.steps if run[id].phase not in ("passed", "skipped")]
                steps.append(self._chat("open run", id=run.id, subject=", ".join(left)))
        return steps


def _line(text: str) -> str:
    return " ".join(text.split()).encode(errors="replace")[:ITEM_BYTES].decode(errors="ignore")
