"""What checks find, and the status that follows from it."""

from typing import Literal, NamedTuple

Outcome = Literal["passed", "failed", "timeout", "error", "missing", "untrusted", "unverified", "skipped"]


class Result(NamedTuple):
    """The outcome of one check or acceptance criterion. `log` is the file with the whole output."""

    name: str
    outcome: Outcome
    summary: str = ""
    command: str = ""
    log: str = ""
    seconds: float = 0.0

    @property
    def blocks(self) -> bool:
        return self.outcome in ("failed", "timeout")


class Verdict(NamedTuple):
    """The evidence about a task, which holds for the snapshot `tree` and no other.

    `status` is DONE, DONE_WITH_CONCERNS or FAILED, and `reasons` say why it is not DONE.
    `drift` is CLEAN, SCOPE_CREEP or REQUIREMENTS_MISSING. `extra` are the changes outside the grant.
    """

    task: str | None
    status: str
    drift: str
    reasons: tuple[str, ...]
    results: tuple[Result, ...]
    criteria: tuple[Result, ...]
    changed: tuple[str, ...]
    extra: tuple[str, ...]
    tree: str

    @property
    def failures(self) -> tuple[Result, ...]:
        """The checks and criteria that ran and did not pass."""
        return tuple(result for result in (*self.results, *self.criteria) if result.blocks)
