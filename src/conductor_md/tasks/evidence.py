"""Verifying a task's work, and recording what the checks found."""

from collections.abc import Sequence
from typing import Any

from conductor_md.project.errors import Problem, suggest
from conductor_md.project.values import plain
from conductor_md.session.state import Task, task_from
from conductor_md.tasks.approvals import propose
from conductor_md.tasks.checkpoints import checkpoint_of
from conductor_md.tasks.lifecycle import PATHS_RECORDED
from conductor_md.verify import policy, promptfoo
from conductor_md.verify.checks import Bench, check_criterion
from conductor_md.verify.diff import Diff, Work, began, work_of
from conductor_md.verify.promptfoo import load_assertions
from conductor_md.verify.verdict import Evidence, Result, Verdict, judge, outside
from conductor_md.workspace import Workspace


def verify(
    workspace: Workspace, task: str | None = None, *, cheap: bool = False, checks: Sequence[str] = ()
) -> Verdict:
    """`Conductor.verify` describes the arguments."""
    named = workspace.check_policy.named(checks)
    found = workspace.task(task) if task else workspace.log.task()
    earlier = _verifications(workspace, found) if found else []
    made = {path for event in earlier for path in event["made"]}
    work = work_of(workspace.snapshots, found, found and checkpoint_of(workspace, found), made)
    rules = workspace.rules(found and found.profile)
    bench = Bench(workspace.project, work.diff, rules.profile, rules.domain, workspace.options.progress)
    if checks:
        doubts = [str(problem) for problem in [workspace.check_policy.problem] if problem]
        evidence = Evidence(work.tree, work.changed, bench.run_named(named), doubts=doubts)
    else:
        evidence = _gather(workspace, found, work, bench._replace(passed=_passes(earlier, work.tree)), cheap)
    evidence, made = _settle(workspace, evidence, made)
    verdict = judge(found and found.id, evidence)
    if found:
        _record(workspace, found, verdict, "named" if checks else "cheap" if cheap else "full", made, earlier)
    return verdict


def check_problems(workspace: Workspace) -> list[Problem]:
    """Every mistake in checks.md and assertions.md."""
    policy, (assertions, problem) = workspace.check_policy, load_assertions(workspace.project)
    found, tables = list(filter(None, (policy.problem, problem))), workspace.rules().tables
    for scope in [row.scope for row in policy.checks] + [row.scope for row in assertions]:
        for kind, names in (("profile", scope.profiles), ("domain", scope.domains)):
            for name in sorted(set(names) - {*tables[kind], "none"}):
                found.append(
                    Problem(scope.file, scope.line, f"unknown {kind} {name!r}", suggest(name, tables[kind]))
                )
    return found


def _gather(workspace: Workspace, task: Task | None, work: Work, bench: Bench, cheap: bool) -> Evidence:
    doubts, results = [work.doubt] if work.doubt else [], []
    due = task is None or bool(work.changed or doubts)
    if task and task.mode != "execute":
        # Its notes need no checks, and without a checkpoint the edits may well be the user's.
        if not outside(work.changed, [], _free_paths(workspace)):
            doubts, due = [], False
        due = due and not doubts
    if due:
        results = bench.run_all(bench.due(workspace.check_policy.checks), cheap=cheap)
        doubts += map(str, check_problems(workspace))
    if task is None:
        return Evidence(work.tree, work.changed, results, doubts=doubts)
    for name in (policy.FILE, promptfoo.ASSERTIONS_FILE):
        if f".conductor/{name}" in work.changed:
            doubts.append(f".conductor/{name} changed during the task")
    idle = task.mode == "execute" and not work.changed and (bool(work.diff) or not work.doubt)
    if idle and workspace.snapshots.committed_since(began(task)):
        idle, doubts = False, [*doubts, "HEAD has moved, but no file has changed"]
    tests = workspace.check_policy.named(["tests"])
    # When the tests fail, the criteria still tell whether a requirement is what is missing.
    run = not cheap and all(r.outcome == "failed" and r.name == "tests" for r in results if r.blocks)
    criteria = [check_criterion(bench, text, tests, run=run) for text in task.criteria]
    extra = _extra(workspace, task, work) if work.changed else []
    return Evidence(work.tree, work.changed, results, criteria, extra, doubts, idle)


def _extra(workspace: Workspace, task: Task, work: Work) -> list[str]:
    """The changes that no grant covers: not the task's, an earlier role's or a subtask's."""
    family, grants = {task.id}, [task.grant]
    for event in workspace.log.across(
        "task_started", "task_changed", "handed_off", "task_failed", "override_made"
    ):
        if event.data.get("parent") in family:
            family.add(event.data["task"])
            grants.append(workspace.task(event.data["task"]).grant)
        if event.data.get("task") in family and event.data.get("grant"):
            grants.append(task_from({**task._asdict(), "grant": event.data["grant"]}).grant)
    return outside(work.changed, grants, _free_paths(workspace))


def _free_paths(workspace: Workspace) -> list[str]:
    return [glob for row in workspace.rules().tables["writable"].values() for glob in row.get("paths", ())]


def _settle(workspace: Workspace, evidence: Evidence, made: set[str]) -> tuple[Evidence, set[str]]:
    """Look at the tree again. Files that the checks made are noted; an edit voids their passes."""
    if not evidence.tree or not any(result.log for result in (*evidence.results, *evidence.criteria)):
        return evidence, made
    after = Diff.since(workspace.snapshots, evidence.tree)
    made = made | {change.path for change in after.changes if not change.old}
    if edited := [change.path for change in after.changes if change.path not in made]:
        doubt = f"{edited[0]} changed while the checks ran; verify again"
        return evidence._replace(doubts=[*evidence.doubts, doubt]), made
    return evidence._replace(tree=after.new), made


def _record(
    workspace: Workspace,
    task: Task,
    verdict: Verdict,
    scope: str,
    made: set[str],
    earlier: list[dict[str, Any]],
) -> None:
    lists = {"changed": verdict.changed, "extra": verdict.extra, "made": sorted(made)}
    data = plain(verdict) | {key: list(paths[:PATHS_RECORDED]) for key, paths in lists.items()}
    data["scope"] = scope
    if data not in earlier[-1:] and (verdict.changed or scope != "cheap"):
        workspace.log.of(task.session).append("verified", data)
    if scope == "full":
        if verdict.extra:
            summary = f"Keep the extra work of task {task.id}: {', '.join(verdict.extra[:5])}"
            propose(workspace, "grant", summary, task=task.id, paths=[f"/{path}" for path in data["extra"]])
        if verdict.tree:
            workspace.snapshots.prune()


def _verifications(workspace: Workspace, task: Task) -> list[dict[str, Any]]:
    events = workspace.log.of(task.session).events("verified")
    return [event.data for event in events if event.data["task"] == task.id]


def _passes(verifications: list[dict[str, Any]], tree: str) -> list[Result]:
    """The commands whose latest run on *tree* passed."""
    same = (data for data in verifications if tree and data["tree"] == tree)
    latest = {
        (r["name"], r["command"]): r for data in same for r in data["results"] + data["criteria"] if r["log"]
    }
    return [Result(**result) for result in latest.values() if result["outcome"] == "passed"]
