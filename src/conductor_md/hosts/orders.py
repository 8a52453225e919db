"""Carrying out the short orders that a user types into the chat."""

from typing import TYPE_CHECKING

from conductor_md.conductor.tasks import Tasks
from conductor_md.hosts.chat import Order
from conductor_md.hosts.guarding import Guarding
from conductor_md.project.errors import ConductorError

if TYPE_CHECKING:
    from conductor_md.session.state import Task

IN_CHAT = "in the chat"


class Orders(Tasks, Guarding):
    def _obey(self, order: Order) -> str:
        """What came of *order*. Empty if it was an ordinary message after all, as "approve the PR" is."""
        try:
            if order.verb in ("approve", "deny"):
                return self._settle_request(order)
            if order.verb in ("proceed", "rethink"):
                ids = self._requests(self._log.task(), only="blast-radius:confirm")
                verb = "approve" if order.verb == "proceed" else "deny"
                return self._settle_request(Order(verb, ids[:1], order.why)) if ids else ""
            if order.verb == "override":
                return self._override(order)
            if order.words:
                return ""
            return self._set_level(order.verb)
        except ConductorError as error:
            return self._chat("order failed", reason=str(error))

    def _set_level(self, verb: str) -> str:
        now, usual = self.level(), self._settings.level
        level = {"pause": "off", "on request": "on-request", "automatic": "automatic"}.get(verb)
        earlier = [
            event.data["level"] for event in self._log.events("pause_changed") if "level" in event.data
        ]
        level = level or next(each for each in (now, *earlier[-1:], usual, "automatic") if each != "off")
        if level != now and level == "off":
            self.pause(everywhere=False)
        elif level != now:
            if usual != "off" and self.level(everywhere=True) == "off":
                self.pause(False, everywhere=True)
            if self.level() != level:
                self.pause(False, everywhere=False, level=level)
        return self._chat({"off": "paused", "on-request": "only on request"}.get(level, "resumed"))

    def _settle_request(self, order: Order) -> str:
        if len(order.words) > 1 or not all(map(_is_id, order.words)):
            return ""
        task = self._log.task()
        # Another conversation, which the agent could start itself, answers nothing for this one.
        ours = {self._log.session, task and task.session}
        ids = order.words or self._requests(task)
        if not ids:
            return ""
        if len(ids) > 1:
            raise ConductorError(f"several requests wait; name one of {', '.join(ids)}")
        id, why = ids[0], order.why or IN_CHAT
        proposal = self._log.find("proposal", id)
        if (item := proposal or self._log.find("request", id)) and item["session"] not in ours:
            raise ConductorError(f"{id} belongs to another conversation; answer it in a terminal")
        if order.verb == "deny":
            return self._chat("denied", id=id, subject=self.deny(id, why=order.why).subject[:500])
        settled = self.accept(id, why=why) if proposal else self.approve(id, why=why)
        return self._chat("approved", id=id, subject=settled.subject[:500])

    def _requests(self, task: "Task | None", only: str = "") -> list[str]:
        """The ids that wait for *task*, or without one in this conversation; *only* names one gate."""
        waiting = [r for r in self._log.open("request") if not self._is_moot(r)]
        waiting = [request for request in waiting if not only or request["keys"] == [only]]
        if task:
            return [request["id"] for request in waiting if request["task"] == task.id]
        return [request["id"] for request in waiting if request["session"] == self._log.session]

    def _override(self, order: Order) -> str:
        from conductor_md.governance.decision import GATES
        from conductor_md.session.state import MODES

        why = order.why or IN_CHAT
        match order.words:
            case ["role", role]:
                task = self.override(roles=[role], why=why)
            case ["mode", mode] if mode in MODES:
                task = self.override(mode=mode, why=why)
            case [*words] if "-".join(words).removesuffix("-gate") in GATES:
                task = self.override(gates=["-".join(words).removesuffix("-gate")], why=why)
            case _:
                return ""
        return self._chat("overridden", subject=" ".join(order.words), id=task.id)


def _is_id(word: str) -> bool:
    return len(word) in (7, 8) and word[0] in "rp" and not word[1:].strip("0123456789abcdef")
