"""The public values: a route with its gates, and the bundle made from it."""

from typing import NamedTuple

from conductor_md.governance.decision import Decision
from conductor_md.governance.task_gates import Estimate
from conductor_md.routing.selection import Choice


class Route(NamedTuple):
    """Who should do a task, how, and on what conditions. Read fields by name; more may be added.

    `kind` is "task", or why no role acts: "chat", "follow-up", "off-topic", "command" or "unmatched".
    `paths` were named or given, `files` are the code map's guesses, and `context` is what ROUTING.md loads.

    `roles`, `mode` and `workflow` are best guesses. A chat takes the roles if it `acts`, and else those in
    `instead`, if any. It holds `chat_mode`, starts the workflow if `workflow_asked`, and names it in a line
    if `workflow_offered`. `turn` is "new", "continue" or "none". `settled_by` names the choice, rule or
    lesson that decided the roles, if one did.
    """

    task: str
    kind: str
    mode: str
    mode_chosen: bool
    mode_why: str
    roles: tuple[Choice, ...]
    confident: bool
    confidence: float
    candidates: tuple[str, ...]
    workflow: str | None
    workflow_why: str
    paths: tuple[str, ...]
    files: tuple[str, ...]
    context: tuple[str, ...]
    notes: tuple[str, ...]
    gates: tuple[Decision, ...]
    profile: str
    tier: str
    estimate: Estimate
    turn: str = "new"
    acts: bool = True
    instead: tuple[Choice, ...] = ()
    chat_mode: str = "execute"
    workflow_asked: bool = True
    workflow_offered: bool = False
    settled_by: str = ""

    def in_force(self) -> "Route":
        """This route less the guesses that a chat does not act on."""
        return self._replace(
            roles=self.roles if self.acts else self.instead,
            mode=self.mode if self.mode_chosen else self.chat_mode,
            acts=True,
            workflow=self.workflow if self.workflow_asked else None,
        )


class Bundle(NamedTuple):
    text: str
    route: Route

    def __str__(self) -> str:
        return self.text
