"""What checks find, and the status that follows from it. Nothing here reads the agent's word."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from conductor_md.project.paths import matches
from conductor_md.session.state import Ending, Grant

Outcome = Literal[
    "passed", "old", "failed", "timeout", "waived", "error", "missing", "untrusted", "unverified", "skipped"
]  # fmt: skip
FINDINGS_SHOWN = 3
NOT_RUN = "not run yet: "
_COUNT = re.compile(r"\b[1-9]\d* fail|\bfail [1-9]")


class Result(NamedTuple):
    """The outcome of one check or acceptance criterion. `log` is the file with the whole output.

    `new` are the findings that the task has caused, and `old` those that are there without it. A check that
    fails with no others has the outcome "old", which is as good as a pass.
    """

    name: str
    outcome: Outcome
    summary: str = ""
    command: str = ""
    log: str = ""
    seconds: float = 0.0
    new: Sequence[str] = ()
    old: Sequence[str] = ()

    @property
    def passes(self) -> bool:
        return self.outcome in ("passed", "old")

    @property
    def blocks(self) -> bool:
        return self.outcome in ("failed", "timeout")


class Verdict(NamedTuple):
    """The evidence about a task, which holds for the snapshot `tree` and no other.

    `status` is DONE, DONE_WITH_CONCERNS or FAILED, and `reasons` say why it is not DONE.
    `extra` are the changes outside the grant.
    """

    task: str | None
    status: Ending
    drift: Literal["CLEAN", "SCOPE_CREEP", "REQUIREMENTS_MISSING"]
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


class Evidence(NamedTuple):
    """`doubts` are what keeps the evidence from being whole. `idle` is a task that had to change
    something and did not."""

    tree: str
    changed: Sequence[str]
    results: Sequence[Result]
    criteria: Sequence[Result] = ()
    extra: Sequence[str] = ()
    doubts: Sequence[str] = ()
    idle: bool = False


def outside(paths: Sequence[str], grants: Sequence[Grant], free: Sequence[str]) -> list[str]:
    """The *paths* that none of the *grants* covers. A read-only grant that was guessed is advice."""
    allowed = [*free, *(glob for grant in grants for glob in grant.extra)]
    for grant in grants:
        if not (grant.read_only and grant.enforced):
            allowed += grant.paths or ["**"]
    return [path for path in paths if not matches(path, allowed)]


def judge(task: str | None, evidence: Evidence) -> Verdict:
    tree, changed, results, criteria, extra, doubts, idle = evidence
    findings = [*results, *criteria]
    blockers = [reason_of(result) for result in findings if result.blocks]
    concerns = list(doubts)
    if idle:
        met = criteria and all(result.outcome == "passed" for result in criteria)
        (concerns if met else blockers).append("no file has changed since the task began")
    if extra:
        more = f" and {len(extra) - 5} more" if len(extra) > 5 else ""
        concerns.append(f"changed outside the task's grant: {', '.join(extra[:5])}{more}")
    concerns += [reason_of(r) for r in findings if not (r.passes or r.blocks or r.outcome == "skipped")]
    if not blockers and (skipped := [result for result in findings if result.outcome == "skipped"]):
        names = (f"{result.name} ({result.summary})" if result.summary else result.name for result in skipped)
        concerns.append(f"{NOT_RUN}{', '.join(dict.fromkeys(names))}")
    unmet = any(result.blocks for result in criteria) or (idle and bool(blockers))
    return Verdict(
        task,
        "FAILED" if blockers else "DONE_WITH_CONCERNS" if concerns else "DONE",
        "REQUIREMENTS_MISSING" if unmet else "SCOPE_CREEP" if extra else "CLEAN",
        (*blockers, *concerns),
        tuple(results),
        tuple(criteria),
        tuple(changed),
        tuple(extra),
        tree,
    )


def some_of(findings: Sequence[str], shown: int = FINDINGS_SHOWN) -> str:
    listed = "; ".join(each.removesuffix(".") for each in findings[:shown])
    return listed + f"; and {len(findings) - shown} more" * (len(findings) > shown)


def reason_of(result: Result) -> str:
    if result.new and result.blocks:
        return f"{result.name}: {result.outcome} ({some_of(result.new)})"
    # Runners end with a count of failures, which some follow with timings.
    lines = result.summary.split("\n")
    counts = [line for line in lines if _COUNT.search(line)]
    detail = (
        lines[0] if result.outcome in ("timeout", "waived", "unverified") else (counts or lines)[-1]
    ).strip("=!#ℹ ")
    return f"{result.name}: {result.outcome}" + (f" ({detail})" if detail else "")
