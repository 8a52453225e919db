"""What each prompt of a chat means for the current task, and what the agent is told in return."""

import time
from typing import NamedTuple

from conductor_md.bundle.compose import Reader, keys_of, unless_sent
from conductor_md.bundle.route import Route
from conductor_md.governance.decision import Decision
from conductor_md.hosts.base import Dialect, Reply
from conductor_md.hosts.payloads import Call
from conductor_md.planning import Planner
from conductor_md.project.cache import short_key
from conductor_md.routing.overrides import CHOSEN
from conductor_md.routing.pasted import typed
from conductor_md.routing.selection import Current, Request
from conductor_md.session.events import timestamp
from conductor_md.session.log import Log
from conductor_md.session.state import Task
from conductor_md.tasks.chat import MARK, Chat
from conductor_md.tasks.checkpoints import close_spans
from conductor_md.tasks.lifecycle import change_mode, close_if_left, only_reads, resume, start
from conductor_md.tasks.orders import obey
from conductor_md.tasks.recap import OpenRuns, Recap
from conductor_md.usage.meter import meter
from conductor_md.workspace import Workspace

REPEAT_SECONDS = 5


class Turn(NamedTuple):
    """What a prompt led to. `sent` are the roles whose instructions the reply holds."""

    kind: str
    reply: Reply = Reply()
    task: str | None = None
    sent: tuple[str, ...] = ()
    shortlist: tuple[str, ...] = ()


class Conversation:
    """One chat in the client that speaks *dialect*. The *workspace* is open at its session."""

    def __init__(self, workspace: Workspace, dialect: Dialect, open_runs: OpenRuns) -> None:
        self._planner, self._workspace, self._dialect = Planner(workspace), workspace, dialect
        self._chat = Chat(workspace.project)
        self._recap = Recap(self._planner, self._chat, dialect, open_runs)

    @property
    def _log(self) -> Log:
        return self._workspace.log

    def greet(self) -> Reply:
        """A conversation begins, and its first prompt will bring the menu."""
        if self._workspace.is_paused():
            told = "" if self._workspace.settings.level == "off" else self._chat("paused")
            return Reply(told, told)
        lines = [self._recap.presence(), *(() if self._log.latest_task() else self._recap.other_chats())]
        return Reply("\n".join(filter(None, lines)))

    def on_start(self, *, restore: bool) -> Reply:
        """A conversation begins, resumes or is compacted. Without *restore*, the next prompt restores it."""
        self._workspace.start_session(host=self._dialect.name)
        self._log.touch()
        reply, known, task = self.greet() if restore else Reply(), [], self._log.latest_task()
        if restore and not self._workspace.is_paused():
            restored = (
                self._recap.restored(task, Reader(has_task=True)) if task and not task.is_command else ""
            )
            reply = Reply("\n".join(filter(None, [reply.context, self._recap.unsent_menu(()), restored])))
            known = list(task.roles) if task else []
        data = {"known": known, "sent": keys_of(reply.context)}
        with self._log.locked():
            last = self._log.events("prompt_received", "context_reset", last=1)
            if (last or reply.context) and [event.data for event in last] != [data]:
                self._log.append("context_reset", data)
        return reply

    def on_prompt(self, call: Call) -> Reply:
        """Obey an order, continue the task or start one; return what the model is to be told."""
        said = typed(call.prompt).text
        if not said or self._chat.is_machine_made(said):
            return Reply()
        order, paused = self._chat.order(said), self._workspace.is_paused()
        if paused and not order:
            return Reply()
        self._workspace.start_session(host=self._dialect.name)
        meter(self._log, self._dialect.name, call.transcript)
        # A turn that was interrupted has had no stop hook.
        close_spans(self._workspace, lambda span: span.is_a_tool_of(self._log.session), seen=lambda _: False)
        # Routing may build an index, so it comes before the lock. An order must work when it is broken.
        route = None if order else self._route_in_chat(call.prompt)
        key = short_key(call.id, call.prompt)
        with self._log.locked():
            if self._is_repeat(key, timed=not call.id):
                return Reply()
            reader = self._recap.reader()
            if told := order and obey(self._planner, self._chat, order):
                task = None if self._workspace.is_paused() else self._log.task()
                turn = Turn("order", Reply(told, told), task and task.id)
            elif paused:
                turn = Turn("paused")
            else:
                turn = self._turn(route or self._route_in_chat(call.prompt), reader)
            turn = self._with_what_was_lost(turn, reader)
            injects = "prompt" in self._dialect.injects
            data = {"key": key, "kind": turn.kind, "task": turn.task, "shortlist": turn.shortlist}
            known = list(dict.fromkeys([*reader.roles, *(turn.sent if injects else ())]))
            sent = keys_of(turn.reply.context if injects else "")
            self._log.append("prompt_received", {**data, "known": known, "sent": sent})
        return turn.reply

    def _is_repeat(self, key: str, *, timed: bool) -> bool:
        """Whether this prompt has just come. From a host that gives it no id, only the clock tells."""
        last = self._log.events("prompt_received", "turn_ended", "context_reset", last=1)
        if last and last[-1].data.get("key") == key:
            return not timed or last[-1].at > timestamp(time.time() - REPEAT_SECONDS)
        return False

    def _route_in_chat(self, prompt: str) -> Route:
        task, said = self._task_to_go_on(), typed(prompt).text
        current = task and _current_of(task, is_step=self._log.is_step(task))
        if current and self._chat.goes_ahead(said):
            route = self._planner.route(Request(prompt, mode="execute", current=current), strict=False)
            return route._replace(turn="continue", mode_chosen=False)
        route = self._planner.route(Request(prompt, current=current), strict=False)
        if not current and self._chat.only_agrees(said):
            return route._replace(turn="none")
        if current and current.banned and self._chat.only_agrees(said):
            return route._replace(turn="continue", mode=current.mode, mode_chosen=True)
        return route if self._workspace.level() == "automatic" else _as_requested(route)

    def _task_to_go_on(self) -> Task | None:
        """The latest task. Another tool's command that changed no file leaves the chat where it was."""
        task = self._log.latest_task()
        if task and task.is_command and not task.written and not task.grant.enforced:
            return next(
                (each for each in reversed(self._log.tasks()) if not each.is_command or each.written), task
            )
        return task

    def _turn(self, route: Route, reader: Reader) -> Turn:
        """Begin a task, go on with the one that the chat is at, or treat the prompt as mere talk."""
        task = self._task_to_go_on()
        # A typo fix is spared the three questions, so no other change may pass for a part of it.
        outgrows = task and task.trivial and route.turn == "continue" and route.chat_mode == "execute"
        if route.turn == "new" or (outgrows and self._workspace.rules().questions != "off"):
            return self._begin(route, reader, task)
        is_back = task is not None and task != self._log.latest_task()
        if task is None or (route.turn == "none" and not (is_back or _moves(route.in_force(), task))):
            return Turn("off-topic" if route.kind == "off-topic" else "chat")
        if (command := self._log.task()) and command.is_command and command.id != task.id:
            close_if_left(self._log, command)
        if self._log.is_step(task):
            return Turn("follow-up", task=task.id)
        if task.status != "BLOCKED" and not task.parent and task != self._log.task():
            task = resume(self._workspace, task.id)
        return Turn("follow-up", self._change_mode(task, route.in_force(), reader), task.id)

    def _begin(self, route: Route, reader: Reader, before: Task | None) -> Turn:
        if left := self._log.task():
            close_if_left(self._log, left)
        acted = route.in_force()
        chosen = [role.id for role in acted.roles] if route.settled_by == CHOSEN else []
        task, taken, decision = start(self._planner, acted, roles=chosen, checkpoint=False)
        if refusal := self._refusal(decision):
            return Turn("task", refusal, task.id)
        was_banned = (
            before and before.grant.enforced and not task.grant.enforced and not self._log.is_step(before)
        )
        extra = self._chat("may change") if was_banned and route.kind != "command" else ""
        extra = self._chat("task waits", id=decision.request) if decision.request else extra
        is_requested = bool(chosen) or route.mode_chosen or bool(acted.workflow)
        if decision.allowed and (
            route.kind == "command" or not (self._workspace.level() == "automatic" or is_requested)
        ):
            return Turn("task", Reply(extra), task.id)
        if taken.roles != acted.roles:  # earlier failures have moved it down its fallback chain
            route = taken._replace(settled_by=route.settled_by)
        text = self._recap.brief(route, reader, extra)
        return Turn("task", Reply(text), task.id, task.roles, () if task.roles else route.candidates)

    def _change_mode(self, task: Task, route: Route, reader: Reader) -> Reply:
        """Move *task* to the mode of a follow-up, and give the one line that the agent needs, if any."""
        if not _moves(route, task):
            return Reply()
        if decision := change_mode(self._planner, task, route):
            waits = self._chat("task waits", id=decision.request or "")
            return self._refusal(decision) or Reply(f"{MARK} {decision.reason} {waits}")
        if route.mode == "execute":
            was_reading = task.grant.enforced or any(only_reads(self._planner, id) for id in task.roles)
            return Reply(self._chat("may change") if was_reading else "")
        say = self._planner.say
        if route.mode_chosen:
            return Reply(f"{MARK} {say(f'mode {route.mode}')}")
        hint = say(f"hint {route.mode}") if self._workspace.level() == "automatic" else ""
        return Reply(unless_sent(hint, reader.sent))

    def _refusal(self, decision: Decision) -> Reply | None:
        """With the budget spent, the prompt itself is stopped: a model call would only spend more."""
        if (decision.gate, decision.decision) != ("budget", "deny"):
            return None
        return Reply(objection=self._chat("refused", reason=decision.reason, id=decision.request or ""))

    def _with_what_was_lost(self, turn: Turn, reader: Reader) -> Turn:
        """*turn* with the menu and the task's standing, if the agent's context no longer has them."""
        if turn.reply.objection or self._workspace.is_paused() or "prompt" not in self._dialect.injects:
            return turn
        is_empty = not (reader.sent or reader.roles)
        task = self._log.task() if turn.kind in ("follow-up", "order") else None
        if task and not is_empty:  # a role can also come from an override, a hand-off or a failure
            loaded = [id for event in self._log.events("role_picked", last=1) for id in event.data["roles"]]
            task = task if set(task.roles) - {*reader.roles, *loaded} else None
        # The menu waits for a prompt of ours that is work. An order must work when the registry is broken.
        working = self._log.task() if turn.kind in ("task", "follow-up") else None
        menu = self._recap.unsent_menu(reader.sent) if working and not working.is_command else ""
        texts = [unless_sent(self._recap.presence(), reader.sent), menu] if menu else []
        texts += [turn.reply.context, self._recap.restored(task, reader) if task else ""]
        reply = turn.reply._replace(context="\n".join(filter(None, texts)))
        return turn._replace(reply=reply, sent=task.roles if task else turn.sent)


def _current_of(task: Task, *, is_step: bool) -> Current:
    """What routing needs to know of *task*. The ban on a workflow's step is not the user's word."""
    banned = task.grant.enforced and not is_step
    # A reviewer that the user chose bans changes as that mode would.
    mode = "review" if banned and task.mode == "execute" else task.mode
    return Current(task.text, mode, task.roles, banned, task.status == "NEEDS_CONTEXT")


def _moves(route: Route, task: Task) -> bool:
    """Whether *route* has another mode than *task*, or begins or ends a ban."""
    return route.mode != task.mode or (route.mode_chosen and route.mode != "execute") != task.grant.enforced


def _as_requested(route: Route) -> Route:
    """*route* with only what the user asked for in so many words."""
    chosen = route.settled_by == CHOSEN
    return route._replace(
        acts=chosen,
        instead=(),
        settled_by=route.settled_by if chosen else "",
        workflow=route.workflow if route.workflow_why == CHOSEN else None,
    )
