"""A turn of a conversation: the prompt that opens it and the stop that ends it."""

import time
from typing import TYPE_CHECKING, Any, NamedTuple

from conductor_md.bundle.compose import Reader, keys_of, unless_sent
from conductor_md.conductor.tasks import Outcome
from conductor_md.governance.decision import Decision, holds_of, standing
from conductor_md.governance.grants import grant_for
from conductor_md.hosts.chat import MARK
from conductor_md.hosts.continuing import as_requested, current_of, moves
from conductor_md.hosts.dialects import Reply
from conductor_md.hosts.leftovers import close_if_left
from conductor_md.hosts.payloads import Call
from conductor_md.hosts.restoring import Restoring
from conductor_md.project.cache import short_key
from conductor_md.routing.overrides import CHOSEN
from conductor_md.routing.pasted import typed
from conductor_md.routing.selection import Request

if TYPE_CHECKING:
    from conductor_md.bundle.route import Route
    from conductor_md.session.state import Task

REPEAT_SECONDS = 5
SUMMARY_CHARS = 400
TURNS_READ = 50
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
        said = typed(call.prompt).text
        if not said or self._chat.is_machine_made(said):
            return Reply()
        order, paused = self._chat.order(said), self.is_paused()
        if paused and not order:
            return Reply()
        self.start_session(host=self._dialect.name)
        self._meter(call.transcript)
        # Routing may build an index, so it comes before the lock. An order must work when it is broken.
        route = None if order else self._route_in_chat(call.prompt)
        key = short_key(call.id, call.prompt)
        with self._log.locked():
            if self._is_repeat(key, timed=not call.id):
                return Reply()
            reader = self._reader()
            if told := order and self._obey(order):
                task = None if self.is_paused() else self._log.task()
                turn = Turn("order", Reply(told, told), task and task.id)
            else:
                turn = (
                    Turn("paused")
                    if paused
                    else self._turn(route or self._route_in_chat(call.prompt), reader)
                )
            turn = self._with_what_was_lost(turn, reader)
            injects = "prompt" in self._dialect.injects
            data = {"key": key, "kind": turn.kind, "task": turn.task, "shortlist": turn.shortlist}
            known = list(dict.fromkeys([*reader.roles, *(turn.sent if injects else ())]))
            sent = keys_of(turn.reply.context if injects else "")
            self._log.append("prompt_received", {**data, "known": known, "sent": sent})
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
            told = [event.data["reasons"] for event in self._log.events("turn_ended", last=TURNS_READ)[:-1]]
            warning = self._chat("unconfirmed", status=outcome.status, **facts)
            return Reply() if list(outcome.reasons) in told else Reply(warning=warning)
        if outcome.status not in ("FAILED", "BLOCKED"):
            return Reply()
        # Without a status nothing was finished, so there is no claim to send back.
        if task and _claimed(call.said) and outcome.status == "FAILED" and not (again or call.retry):
            is_handed_on = outcome.role and outcome.role not in task.roles[:1]
            piece = "not done" if is_handed_on else "not done yet"
            return Reply(objection=self._chat(piece, role=outcome.role or "", **facts))
        return Reply(warning=self._chat("blocked" if outcome.request else "checks failed", **facts))

    def _is_repeat(self, key: str, *, timed: bool) -> bool:
        """Whether this prompt has just come. From a host that gives it no id, only the clock tells."""
        from conductor_md.session.events import timestamp

        last = self._log.events("prompt_received", "turn_ended", "context_reset", last=1)
        if last and last[-1].data.get("key") == key:
            return not timed or last[-1].at > timestamp(time.time() - REPEAT_SECONDS)
        return False

    def _route_in_chat(self, prompt: str) -> "Route":
        task, said = self._task_to_go_on(), typed(prompt).text
        current = task and current_of(task, is_step=self._is_step(task))
        if current and self._chat.goes_ahead(said):
            route = self._route(Request(prompt, mode="execute", current=current))
            return route._replace(turn="continue", mode_chosen=False)
        route = self._route(Request(prompt, current=current))
        if not current and self._chat.only_agrees(said):
            return route._replace(turn="none")
        if current and current.banned and self._chat.only_agrees(said):
            return route._replace(turn="continue", mode=current.mode, mode_chosen=True)
        return route if self.level() == "automatic" else as_requested(route)

    def _task_to_go_on(self) -> "Task | None":
        """The latest task. Another tool's command that changed no file leaves the chat where it was."""
        task = self._latest_task()
        if task and task.is_command and not task.written and not task.grant.enforced:
            return next(
                (each for each in reversed(self._log.tasks()) if not each.is_command or each.written), task
            )
        return task

    def _turn(self, route: "Route", reader: Reader) -> Turn:
        task = self._task_to_go_on()
        # A typo fix is spared the three questions, so no other change may pass for a part of it.
        outgrows = task and task.trivial and route.turn == "continue" and route.chat_mode == "execute"
        if route.turn == "new" or (outgrows and self._rules().questions != "off"):
            return self._begun(route, reader, task)
        is_back = task is not None and task != self._latest_task()
        if task is None or (route.turn == "none" and not (is_back or moves(route.in_force(), task))):
            return Turn("off-topic" if route.kind == "off-topic" else "chat")
        if (command := self._log.task()) and command.is_command and command.id != task.id:
            close_if_left(self._log, command)
        if (
            task.status != "BLOCKED"
            and not task.parent
            and not self._is_step(task)
            and task != self._log.task()
        ):
            task = self.resume(task.id).task or task
        reply = Reply() if self._is_step(task) else self._change_mode(task, route.in_force(), reader)
        return Turn("follow-up", reply, task.id)

    def _begun(self, route: "Route", reader: Reader, before: "Task | None") -> Turn:
        if left := self._log.task():
            close_if_left(self._log, left)
        acted = route.in_force()
        chosen = [role.id for role in acted.roles] if route.settled_by == CHOSEN else []
        task, started, decision = self.start(acted, roles=chosen, checkpoint=False)
        if refusal := self._refusal(decision):
            return Turn("task", refusal, task.id)
        was_banned = (
            before and before.grant.enforced and not task.grant.enforced and not self._is_step(before)
        )
        extra = self._chat("may change") if was_banned and route.kind != "command" else ""
        extra = self._chat("task waits", id=decision.request) if decision.request else extra
        is_requested = bool(chosen) or route.mode_chosen or bool(acted.workflow)
        if decision.allowed and (
            route.kind == "command" or not (self.level() == "automatic" or is_requested)
        ):
            return Turn("task", Reply(extra), task.id)
        if started.roles != acted.roles:  # earlier failures have moved it down its fallback chain
            route = started._replace(settled_by=route.settled_by)
        text = self._brief(self._respelt(route), reader, extra)
        return Turn("task", Reply(text), task.id, task.roles, () if task.roles else route.candidates)

    def _change_mode(self, task: "Task", route: "Route", reader: Reader) -> Reply:
        """Move *task* to the mode of a follow-up, and give the one line that the agent needs, if any."""
        if not moves(route, task):
            return Reply()
        executes, roster = route.mode == "execute", self._registry.roles
        reading = [id for id in task.roles for role in roster.find(id) if role.item.read_only]
        roles = [id for id in task.roles if not (executes and id in reading)]
        # A task that began as a question has not met the gates for a change yet.
        is_first = executes and not task.written and not task.holds
        gates = self._assess(task.text, mode="execute", profile=task.profile).gates if is_first else ()
        held = [
            gate for gate in standing(gates, task.cleared) if not gate.allowed and gate.gate != "questions"
        ]
        data = {"task": task.id, "mode": route.mode, "mode_chosen": route.mode_chosen, "roles": roles}
        grant = grant_for(route.mode, route.mode_chosen, False, False, task.grant)
        data |= {"settled_by": task.settled_by if roles else "", "holds": [*task.holds, *holds_of(held)]}
        self._log.of(task.session).append("task_changed", {**data, "grant": grant})
        if held:
            decision = self._refer_task(task, held)
            waits = self._chat("task waits", id=decision.request or "")
            return self._refusal(decision) or Reply(f"{MARK} {decision.reason} {waits}")
        if executes:
            return Reply(self._chat("may change") if task.grant.enforced or reading else "")
        if route.mode_chosen:
            return Reply(f"{MARK} {self._say(f'mode {route.mode}')}")
        hint = self._say(f"hint {route.mode}") if self.level() == "automatic" else ""
        return Reply(unless_sent(hint, reader.sent))

    def _refusal(self, decision: Decision) -> Reply | None:
        """With the budget spent, the prompt itself is stopped: a model call would only spend more."""
        if (decision.gate, decision.decision) != ("budget", "deny"):
            return None
        return Reply(objection=self._chat("refused", reason=decision.reason, id=decision.request or ""))

    def _with_what_was_lost(self, turn: Turn, reader: Reader) -> Turn:
        """*turn* with the menu and the task's standing, if the agent's context no longer has them."""
        if turn.reply.objection or self.is_paused() or "prompt" not in self._dialect.injects:
            return turn
        is_empty = not (reader.sent or reader.roles)
        task = self._log.task() if turn.kind in ("follow-up", "order") else None
        if task and not is_empty:  # a role can also come from an override, a hand-off or a failure
            loaded = [id for event in self._log.events("role_picked", last=1) for id in event.data["roles"]]
            task = task if set(task.roles) - {*reader.roles, *loaded} else None
        # The menu waits for a prompt of ours that is work. An order must work when the registry is broken.
        working = self._log.task() if turn.kind in ("task", "follow-up") else None
        menu = self._unsent_menu(reader.sent) if working and not working.is_command else ""
        texts = [unless_sent(self._presence(), reader.sent), menu] if menu else []
        texts += [turn.reply.context, self._restored(task, reader) if task else ""]
        reply = turn.reply._replace(context="\n".join(filter(None, texts)))
        return turn._replace(reply=reply, sent=task.roles if task else turn.sent)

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
