"""Judging a step by the tree and the checks. The agent's word can only make the outcome worse."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from conductor_md.planning import Planner
from conductor_md.project.errors import FileError
from conductor_md.project.markdown import parse_document
from conductor_md.project.paths import matches
from conductor_md.runner import findings
from conductor_md.runner.assignment import best_role
from conductor_md.runner.findings import Finding
from conductor_md.runner.loader import step_problems
from conductor_md.runner.model import AUTO, NEUTRAL, NOBODY, Step
from conductor_md.runner.state import Run
from conductor_md.runner.tasklist import read_implications, read_tasks, with_implied
from conductor_md.tasks.approvals import propose
from conductor_md.tasks.evidence import verify
from conductor_md.tasks.status import read_claim, without_claims
from conductor_md.verify.verdict import Result
from conductor_md.workspace import Workspace

# The user edits these to raise a spent budget, so outside a grant they are a concern and no fault.
_BUDGET_FILES = (".conductor/settings.md", ".conductor/governance/profiles.md")


class Judgement(NamedTuple):
    """`outcome` is "passed", "rejected" (the work before it) or "failed" (the step itself, for `reasons`)."""

    outcome: str
    reasons: Sequence[str] = ()
    concerns: Sequence[str] = ()
    checks: Sequence[str] = ()
    changed: Sequence[str] = ()
    findings: Sequence[Finding] = ()
    subtasks: Sequence[Step] = ()


def judge(planner: Planner, run: Run, step: Step) -> Judgement:
    progress = run[step.id]
    if progress.problem:
        return Judgement("failed", [progress.problem])
    verdict = verify(planner.workspace, progress.tasks[-1], cheap=True)
    theirs = [glob for id in progress.beside if id in run.steps for glob in run.steps[id].grant or ()]
    spared = [path for path in verdict.extra if path in _BUDGET_FILES]
    changed = [path for path in verdict.changed if not matches(path, theirs) and path not in spared]
    if faults := _file_faults(planner.workspace, run, step, changed, verdict.extra):
        return Judgement("failed", faults)
    results = [result for result in verdict.results if changed and result.outcome != "skipped"]
    names = step.checks or [result.name for result in verdict.results if changed and result not in results]
    if names and (step.red or not any(result.blocks for result in results)):
        results = [result for result in results if result.name not in names]
        results += verify(planner.workspace, progress.tasks[-1], checks=names).results
    broken, concerns = _weigh(step, results)
    if broken and not step.rejects_to and step.role != NOBODY:
        return Judgement("failed", [finding.text for finding in broken])
    concerns += [f"{path} changed during the step" for path in spared]
    if (claim := read_claim(progress.result)) and claim.status == "DONE_WITH_CONCERNS":
        concerns.append(claim.text)
    checks = [f"{result.name} {result.outcome}" for result in results]
    try:
        return _with_answer(planner, run, step, Judgement("passed", (), concerns, checks, changed, broken))
    except ValueError as error:
        return Judgement("failed", [str(error)])


def _file_faults(
    workspace: Workspace, run: Run, step: Step, changed: Sequence[str], extra: Sequence[str]
) -> list[str]:
    faults = []
    if stray := [path for path in changed if path in extra]:
        listed, task = ", ".join(stray[:10]), run[step.id].tasks[-1]
        paths = [f"/{path}" for path in stray]
        id = propose(workspace, "grant", f"Let the step {step.id} change {listed}", task=task, paths=paths)
        faults.append(f"changed outside the step's grant: {listed}; undo that, unless the user accepts {id}")
    if touched := [path for path in changed if matches(path, run.kept(step))]:
        faults.append(f"this step must leave {', '.join(touched[:10])} as it was; undo that change")
    for name in step.produces:
        if not (path := workspace.root / name).is_file() or not path.stat().st_size:
            faults.append(f"{name} is missing or empty")
    idle = step.mode == "execute" and step.must_change and not changed
    if idle and step.answer in ("text", "replies") and not (run.due(step) or run[step.id].changed):
        faults.append("no file has changed")
    return faults


def _weigh(step: Step, results: Sequence[Result]) -> tuple[list[Finding], list[str]]:
    """The checks that did not end as the step expects, and those that could not be run."""
    broken, concerns = [], []
    for result in results:
        named = result.name in step.checks
        said = f"the {result.name} check: {result.outcome}\n{result.summary}".strip()
        if step.red and named:
            if any(other.name == result.name and other.outcome == "failed" for other in results):
                continue
            said += "\nIt has to fail at this step."
        elif result.passes or result.outcome == "skipped":
            continue
        if (named and result.outcome != "waived") or result.blocks:
            broken.append(Finding("", "", said, f"{result.name} check", binding=True))
        else:
            concerns.append(said.replace("\n", ": ", 1))
    return broken, concerns


def _with_answer(planner: Planner, run: Run, step: Step, found: Judgement) -> Judgement:
    """Add what the result's text says. `found.findings` are the broken checks."""
    result, due, listed = run[step.id].result, run.due(step), list(found.findings)
    answered: list[Finding] = []
    if step.answer == "verdict":
        passes, raised = findings.read_verdict(result)
        if passes:  # what a passing review still lists is for the report
            notes = [f"[{each.concern}] {each.text}" for each in raised if each.id not in run.findings]
            found = found._replace(concerns=[*found.concerns, *notes])
        else:
            listed += raised
    elif step.answer == "replies":
        answered = findings.replied(step.id, result, due)
        if not found.changed and (claimed := [each.id for each in answered if each.state == "fixed"]):
            raise ValueError(f"{claimed[0]} is said to be fixed, but no file has changed")
    elif step.answer == "rulings":
        answered = findings.ruled(step.id, result, due)
    elif step.answer == "tasks":
        found = found._replace(subtasks=_task_tree(planner, result))
    elif step.role != NOBODY and not (result.strip() or found.changed):
        raise ValueError("the result is empty")
    own = findings.raised(step.id, listed, list(run.findings.values()))
    outcome = "rejected" if any(finding.state == "open" for finding in own) else "passed"
    return found._replace(outcome=outcome, findings=[*answered, *own])


def _task_tree(planner: Planner, result: str) -> list[Step]:
    """The tasks in *result*, checked, with those that they imply, and each with its role."""
    fenced = re.findall(r"^```+ *tasks *\n(.*?)^```", result, re.M | re.S)
    try:
        document = parse_document(fenced[-1] if fenced else without_claims(result), Path("tasks"))
        tasks = read_tasks(document, {}, ("after", "role", "writes"))
    except FileError as error:
        raise ValueError(str(error)) from None
    if not tasks:
        raise ValueError("the result lists no tasks")
    tasks = with_implied(
        [task._replace(mode="execute") for task in tasks], read_implications(planner.workspace.project)
    )
    if problems := list(step_problems(planner, tasks, "tasks")):
        raise ValueError("\n".join(map(str, problems[:10])))
    return [
        task._replace(role=best_role(planner, task.text, "execute"))
        if task.role in (AUTO, NEUTRAL, NOBODY)
        else task
        for task in tasks
    ]
