"""A gate's answer."""

from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple, get_args

GATES = ("destructive", "protected", "authority", "blast-radius", "budget", "questions", "loop", "incident")
Severity = Literal["allow", "notice", "confirm", "deny"]
SEVERITY: tuple[Severity, ...] = get_args(Severity)
# Approving one of these settles it for the task; any other approval covers a single action.
TASK_KEYS = ("budget:confirm", "loop:deny", "blast-radius:confirm", "questions:confirm", "step:confirm")


class Decision(NamedTuple):
    """A decision to "confirm" may be put to the user in the host's own prompt; "deny"
    needs the user to come to Conductor. `request` is the id to approve or deny."""

    gate: str
    decision: Severity
    reason: str
    request: str | None = None

    @property
    def allowed(self) -> bool:
        return self.decision in ("allow", "notice")

    @property
    def key(self) -> str:
        """What an approval covers: confirming at 90% of the budget does not lift the stop at 100%."""
        return f"{self.gate}:{self.decision}"


ALLOW = Decision("", "allow", "no gate objects")


def standing(decisions: Iterable[Decision | None], cleared: Collection[str]) -> list[Decision]:
    """The decisions that the user has not lifted, by gate or by key."""
    return [d for d in decisions if d and d.gate not in cleared and d.key not in cleared]


def combined(decisions: Iterable[Decision]) -> Decision:
    """The strictest decision, with the reasons of all that stop the action, or else of all."""
    ordered = sorted(decisions, key=lambda d: -SEVERITY.index(d.decision))
    shown = [d for d in ordered if not d.allowed] or ordered
    return shown[0]._replace(reason=" ".join(dict.fromkeys(d.reason for d in shown))) if shown else ALLOW


def holds_of(gates: Iterable[Decision]) -> list[dict[str, str]]:
    """The objections among *gates*, as a task records them."""
    return [{"gate": g.gate, "decision": g.decision, "reason": g.reason} for g in gates if not g.allowed]
