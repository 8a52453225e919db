"""A turn of a conversation: the prompt that opens it and the stop that ends it."""

import time
from typing import TYPE_CHECKING, Any, NamedTuple

from conductor_md.conductor.tasks import Outcome
from conductor_md.hosts.dialects import Reply
from conductor_md.hosts.payloads import Call
from conductor_md.hosts.restoring import Restoring
from conductor_md.project.cache import short_key

if TYPE_CHECKING:
    from conductor_md.bundle.route import Route
    from conductor_md.session.state import Task

REPEAT_SECONDS = 5
SUMMARY_CHARS = 400
MESSAGE_CHARS = 2000
_WORK = ("prompt_received", "usage_recorded", "files_written")


class Turn(NamedTuple):
    """What a prompt led to. `sent` are the roles whose instructions the reply holds."""

    kind: str
    reply: Reply = Reply()
    task: str | None = None
    sent: tuple[str, ...] = ()
    shortlist: tuple[str, ...] = ()


class Turns(Restoring):
    def on_prompt(self, call: Call) -> Reply:
        """Obey an order, continue the task or start one; return what the model is to be told."""
        if not call.prompt or self._chat.is_machine_made(call.prompt):
            return Reply()
        order, paused = self._chat.order(call.prompt), self.is_paused()
        if paused and not order:
            return Reply()
        self.start_session(host=self._dialect.name)
        self._meter(call.transcript)
        # Routing may build an index, so it comes before the lock. An order must work when it is broken.
        route = None if order else self.route(call.prompt, strict=False)
        key = short_key(call.id, call.prompt)
        with self._log.locked():
            if self._is_repeat(key, timed=not call.id):
                return Reply()
            known = self._known_roles()
            if told := order and self._obey(order):
                turn = self._continued(known, told)._replace(kind="order")
            else:
                turn = (
                    Turn("paused")
                    if paused
                    else self._turn(route or self.route(call.prompt, strict=False), known)
                )
            if "prompt" in self._dialect.injects:
                known = list(dict.fromkeys([*known, *turn.sent]))
            data = {"key": key, "kind": turn.kind, "task": turn.task, "shortlist": turn.shortlist}
            self._log.append("prompt_received", {**data, "known": known})
        return turn.reply

    def on_stop(self, call: Call) -> Reply:
        """Record the spend and the outcome. An agent that claims success against the checks is sent back."""
        self._meter(call.transcript)
        marks = self._log.events("prompt_received", "turn_ended", last=1)
        if not marks or self.is_paused():
            return Reply()
        [opened], [worked] = (self._log.events(*types, last=1) for types in (["prompt_received"], _WORK))
        # Gemini forgets that a stop is a retry once a tool has run in between.
        again = marks[0].type == "turn_ended"
        if again and not call.retry and worked.seq < marks[0].seq:
            return Reply()
        task, once = self._log.task(), f"{worked.seq} {call.retry and short_key(call.said)}"
        outcome = self._outcome(task, call.said, once) if task and opened.data["task"] == task.id else None
        data: dict[str, Any] = {"task": None, "status": None, "reasons": []}
        if outcome:
            data = {"task": outcome.task, "status": outcome.status, "reasons": outcome.reasons}
        if not self._log.append("turn_ended", {**data, "summary": _summary(call.said)}, once=once):
            return Reply()
        self._refresh_map()
        if outcome is None:
            return Reply()
        facts = {"id": outcome.request or "", "reason": "; ".join(outcome.reasons)[:MESSAGE_CHARS]}
        if (_claimed(call.said), outcome.status) == ("DONE", "DONE_WITH_CONCERNS"):
            return Reply(warning=self._chat("unconfirmed", status=outcome.status, **facts))
        if outcome.status not in ("FAILED", "BLOCKED"):
            return Reply()
        if outcome.role and not (again or call.retry):
            return Reply(objection=self._chat("not done", role=outcome.role, **facts))
        return Reply(warning=self._chat("blocked" if outcome.request else "checks failed", **facts))

    def _is_repeat(self, key: str, *, timed: bool) -> bool:
        """Whether this prompt has just come. From a host that gives it no id, only the clock tells."""
        from conductor_md.session.events import timestamp

        last = self._log.events("prompt_received", "turn_ended", "context_reset", last=1)
        if last and last[-1].data.get("key") == key:
            return not timed or last[-1].at > timestamp(time.time() - REPEAT_SECONDS)
        return False

    def _turn(self, route: "Route", known: list[str]) -> Turn:
        task = self._latest_task()
        if _is_host_command(route):  # it brings its own instructions
            return self._begun(route._replace(roles=()), known, silent=True)
        loosely = route.kind != "task" or not route.confident
        if task and not route.mode_chosen and self._chat.goes_ahead(route.task, loosely=loosely):
            if task.mode == "execute" or self._is_step(task):
                return self._continued(known)
            carried = self.route(task.text, mode="execute", strict=False)._replace(workflow=None)
            return self._begun(carried, known, self._chat("going ahead"))
        if task and _answers(route, task):
            return self._continued(known)
        if route.kind in ("task", "unmatched"):
            return self._begun(route, known)
        if task and route.mode_chosen and route.mode != task.mode:  # "don't change anything yet"
            return self._begun(self.route(task.text, mode=route.mode, strict=False), known)
        return self._continued(known) if route.kind == "follow-up" else Turn(route.kind)

    def _begun(self, route: "Route", known: list[str], extra: str = "", *, silent: bool = False) -> Turn:
        self._leave_task()
        task, route, decision = self.start(route, checkpoint=False)
        if (decision.gate, decision.decision) == ("budget", "deny"):  # a model call would only spend more
            refusal = self._chat("refused", reason=decision.reason, id=decision.request or "")
            return Turn("task", Reply(objection=refusal), task.id)
        if silent and decision.allowed:
            return Turn("task", Reply(), task.id)
        extra = self._chat("task waits", id=decision.request) if decision.request else extra
        text = self.bundle(self._respelt(route), known_roles=known, extra=extra).text
        return Turn("task", Reply(text), task.id, task.roles, () if route.confident else route.candidates)

    def _continued(self, known: list[str], told: str = "") -> Turn:
        """Go on with the latest task. *told* is the outcome of an order, which reopens nothing."""
        task = self._log.task() if told else self._latest_task()
        if task is None or (told and self.is_paused()):
            return Turn("chat", Reply(told, told))
        if task.status not in ("OPEN", "BLOCKED") and not task.parent and not self._is_step(task):
            task = self.resume(task.id).task or task
        if set(task.roles) - set(known):
            return Turn("follow-up", Reply(self._restored(task, told), told), task.id, task.roles)
        line = self._chat("continuing", id=task.id, roles=", ".join(task.roles) or "no role", mode=task.mode)
        return Turn("follow-up", Reply(told or line, told), task.id)

    def _leave_task(self) -> None:
        """Close the task that the user has moved on from, if a prompt began it and nothing is pending."""
        task = self._log.task()
        if task is None or task.status != "OPEN" or task.failures or task.handoff or task.parent:
            return
        events = self._log.events("prompt_received", "turn_ended", last=20)
        ours = [event.data for event in events if event.data["task"] == task.id]
        held = any(hold["decision"] == "deny" for hold in task.holds) and not task.cleared
        is_parent = [e.data["task"] for e in self._log.events("task_started", last=1)] != [task.id]
        pending = held or is_parent or (ours and ours[-1].get("status") == "FAILED")
        if any(data.get("kind") == "task" for data in ours) and not pending:
            status = "DONE" if ours[-1].get("status") == "DONE" else "DONE_WITH_CONCERNS"
            summary = ours[-1].get("summary") or "The user moved on."
            ended = {"status": status, "claimed": status, "summary": summary, "files": task.written}
            self._log.of(task.session).append("task_finished", {"task": task.id, **ended})

    def _outcome(self, task: "Task", said: str, call: str) -> Outcome:
        """Finish *task* if the agent names a status. Otherwise it stays open, with what the checks say."""
        claimed = _claimed(said)
        if self._is_step(task):
            return Outcome(task.id, "OPEN", ("its workflow judges it",))
        gives_up = claimed and not claimed.startswith("DONE")
        if task.status != "OPEN" or (gives_up and self._requests(task)):
            return Outcome(task.id, "OPEN", ("it waits for the user",))
        if claimed and gives_up:
            return self.finish(claimed, summary=_summary(said), call=call)
        if task.mode == "execute" and not self._checkpoint_of(task):
            return Outcome(task.id, "OPEN", ("no tool has changed anything",))
        verdict = self.verify(task.id, cheap=True)
        if task.mode == "execute" and not verdict.changed:  # such as running the tests, or a push
            return Outcome(task.id, "OPEN", ("no file has changed",))
        if claimed:
            return self.finish(claimed, summary=_summary(said), cheap=True, call=call)
        return Outcome(task.id, verdict.status, verdict.reasons)


def _is_host_command(route: "Route") -> bool:
    """Whether the prompt calls a slash command or skill of the host's, and no workflow that Conductor has."""
    first = route.task.split(None, 1)[0]
    is_name = first[:1] == "/" and first[1:].replace("-", "").replace(":", "").replace("_", "").isalnum()
    return is_name and first[1:].lower() != (route.workflow or "").rpartition("/")[2]


def _answers(route: "Route", task: "Task") -> bool:
    """Whether a prompt that is no clear task of its own is the information that *task* asked for."""
    is_plain = not route.mode_chosen and all(gate.allowed for gate in route.gates)
    return task.status == "NEEDS_CONTEXT" and is_plain and (route.kind != "task" or not route.confident)


def _claimed(said: str) -> str | None:
    """The status that starts one of the last lines of the agent's message, as a bundle asks."""
    from conductor_md.session.state import STATUSES

    for line in reversed(said.strip().split("\n")[-12:]):
        words = [word.strip("*`#->:.,") for word in line.replace(":", " ").split()[:4]]
        first = next((word for word in words if word and word.lower() != "status"), None)
        if first in STATUSES:
            return first
    return None


def _summary(said: str) -> str:
    lines = (line for line in said.split("\n") if not line.lstrip("`").startswith("[Conductor]"))
    return " ".join(" ".join(lines).split())[:SUMMARY_CHARS]
