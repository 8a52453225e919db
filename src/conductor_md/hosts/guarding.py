"""Putting a host's tool call to the gates, and their decision into words."""

import os
import re
from contextlib import suppress
from typing import TYPE_CHECKING

from conductor_md.conductor.approving import Approving
from conductor_md.hosts.dialects import Reply
from conductor_md.hosts.hosted import Hosted
from conductor_md.hosts.payloads import Call
from conductor_md.project.errors import ConductorError

if TYPE_CHECKING:
    from conductor_md.governance.decision import Decision
    from conductor_md.session.state import Task

_LOADS = r"""(?m)conductor(?:[-_]md)?["']? +(?:role|show) +["']?([\w./-]+)["']? *(?:$|[;&|]|--|\d?>)"""


class Guarding(Approving, Hosted):
    def before_tool(self, call: Call, *, can_ask: bool) -> tuple[Reply, str | None]:
        """The reply to a tool call, and the request that it waits as."""
        if call.relays and (order := self._chat.order(call.relays)) and len(order.words) < 3:
            return Reply(objection=self._chat("relayed order")), None
        if not (call.command or call.writes) or (self.is_paused() and not self._reaches_conductor(call)):
            return Reply(), None
        self._meter(call.transcript)
        decision = self._gate(call)
        if decision.allowed:
            if "conductor" in call.command and (loads := re.search(_LOADS, call.command[:1000])):
                self.follow_pick(loads[1])
            return Reply(f"[Conductor] {decision.reason}" * (decision.decision == "notice")), None
        ask = can_ask and decision.decision == "confirm"
        piece = "stopped" if not decision.request else "asking" if ask else "waiting"
        if piece == "waiting" and decision.gate == "authority" and self._is_discussing():
            piece = "read-only"
        objection = self._chat(piece, reason=self._chat.respelt(decision.reason), id=decision.request or "")
        return Reply(objection=objection, ask=ask), decision.request

    def approved_in_host(self, request: str, call: Call) -> None:
        """Record that the user let *call* run in the host's own prompt, and that this used the approval."""
        with suppress(ConductorError):  # settled some other way since
            self.approve(request, why=f"in the permission prompt of {self._dialect.name}")
            self._gate(call)

    def plan_accepted_in_host(self) -> None:
        """The user has accepted a plan in the host's own plan mode, which is as good as "go ahead"."""
        if self._is_discussing():
            self.override(mode="execute", why=f"accepted the plan in {self._dialect.name}")

    def follow_pick(self, name: str) -> None:
        """A role that the agent loads is the current task's role."""
        task = self._log.task()
        if task and not self._is_step(task) and len(found := self._registry.roles.find(name)) == 1:
            self._take_role(task, found[0].id)

    def _is_discussing(self) -> bool:
        """Whether the task is a plan, an answer or a review that the user may move to execute."""
        task = self._log.task()
        return (
            task is not None and (task.mode != "execute" or task.grant.enforced) and not self._is_step(task)
        )

    def _is_step(self, task: "Task") -> bool:
        """Whether *task* is a workflow's step, which only its runner may end, reopen or follow up."""
        return any(e.data["task"] == task.id for e in self._log.of(task.session).events("step_started"))

    def _gate(self, call: Call) -> "Decision":
        cwd, task = os.path.join(call.cwd, call.folder), os.environ.get("CONDUCTOR_TASK")
        return self.gate(
            call.command or None, writes=call.writes, cwd=cwd, task=task, call=call.id or None, text=call.text
        )

    def _reaches_conductor(self, call: Call) -> bool:
        """A pause lifts the gates on the work, not those on Conductor's own commands and files."""
        action = self._action(call.command or None, list(call.writes), self.root / call.cwd / call.folder)
        return any(hit.gate == "protected" for hit in action.hits) or any(p.protected for p in action.places)
