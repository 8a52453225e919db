"""The public values: a route with its gates, and the bundle made from it."""

from typing import NamedTuple

from conductor_md.governance.decision import Decision
from conductor_md.governance.task_gates import Estimate
from conductor_md.routing.selection import Choice


class Route(NamedTuple):
    """Who should do a task, how, and on what conditions. Read fields by name; more may be added.

    `kind` is "task", or why no role acts: "chat", "follow-up", "off-topic" or "unmatched".
    `paths` were named or given, `files` are the code map's guesses, and `context` is what ROUTING.md loads.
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


class Bundle(NamedTuple):
    text: str
    route: Route

    def __str__(self) -> str:
        return self.text
