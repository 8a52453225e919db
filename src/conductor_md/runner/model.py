"""A workflow once it is parsed and its parameters are filled in."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

ANSWERS = ("text", "verdict", "replies", "rulings", "tasks")
#: In place of a role: route the step, route it to a role that has had no part in the run, or use no agent.
AUTO, NEUTRAL, NOBODY = "auto", "neutral", "none"


class Condition(NamedTuple):
    """`kind` is "never", "rejected" or "disputed" (of the step `subject`), or "diff" (against `subject`)."""

    kind: str
    subject: str = ""
    times: int = 0


class Step(NamedTuple):
    """docs/workflows.md describes the fields. `lines` has the line of each, and of the heading under ""."""

    id: str
    title: str
    text: str = ""
    role: str = AUTO
    name: str = ""
    mode: str = ""
    tier: str = ""
    fresh: bool = False
    after: tuple[str, ...] = ()
    when: tuple[Condition, ...] = ()
    each: str = ""
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    produces: tuple[str, ...] = ()
    keeps: tuple[str, ...] = ()
    must_change: bool = True
    checks: tuple[str, ...] = ()
    red: bool = False
    answer: str = "text"
    order: tuple[str, ...] = ()
    rejects_to: str = ""
    rounds: int = 3
    approval: str = ""
    branch: str = ""
    lines: Mapping[str, int] = {}

    def line(self, field: str) -> int:
        return self.lines.get(field) or self.lines.get("", 1)

    @property
    def off(self) -> bool:
        return any(condition.kind == "never" for condition in self.when)

    @property
    def grant(self) -> tuple[str, ...] | None:
        """The globs that the step may write; None for the whole project."""
        if self.role == NOBODY or self.mode not in ("", "execute"):
            return self.produces
        return (*self.writes, *self.produces) if self.writes else None


class Flow(NamedTuple):
    """`rules` go to every step, and `request` to those that do not start fresh."""

    name: str
    path: str
    steps: tuple[Step, ...]
    rules: str = ""
    request: str = ""
    pipeline: bool = False

    @property
    def writes(self) -> bool:
        return any(step.grant != () or step.branch for step in self.steps if not step.off)


class Stop(NamedTuple):
    """Why a run cannot go on for now: "WAITING", "OUT_OF_BUDGET" or "BLOCKED". The user settles `request`."""

    status: str
    reason: str
    request: str | None = None


def step_from(data: Mapping[str, Any]) -> Step:
    values: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in data.items()}
    return Step(**values)._replace(when=tuple(Condition(**each) for each in data["when"]))


def flow_from(data: Mapping[str, Any]) -> Flow:
    return Flow(**data)._replace(steps=tuple(map(step_from, data["steps"])))


def downstream(steps: Iterable[Step], ids: Iterable[str]) -> set[str]:
    """*ids*, and every step that waits for one of them however indirectly."""
    steps, found = list(steps), set(ids)
    while more := {step.id for step in steps if found.intersection(step.after)} - found:
        found |= more
    return found
