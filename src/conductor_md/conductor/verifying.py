"""Verifying a task, and accepting what verification may run."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from conductor_md.conductor.checkpoints import Checkpoints
from conductor_md.project.errors import Problem, suggest

if TYPE_CHECKING:
    from conductor_md.session.state import Task
    from conductor_md.verify.checks import Bench
    from conductor_md.verify.diff import Work
    from conductor_md.verify.runnable import Runnable
    from conductor_md.verify.verdict import Evidence, Result, Verdict

PATHS_RECORDED = 500


class Verifying(Checkpoints):
    def verify(
        self, task: str | None = None, *, cheap: bool = False, checks: Sequence[str] = ()
    ) -> "Verdict":
        """Check the work of *task* (default: the current one, else all uncommitted work) and record it.

        With *cheap*, the costlier checks are skipped. With *checks*, only those are run, whether or
        not anything changed, and the verdict is about them alone.
        """
        from conductor_md.verify.checks import Bench
        from conductor_md.verify.diff import work_of
        from conductor_md.verify.verdict import Evidence, judge

        named = self._check_policy.named(checks)
        found = self._task(task) if task else self._log.task()
        earlier = self._verifications(found) if found else []
        made = {path for event in earlier for path in event["made"]}
        work = work_of(self._snapshots, found, found and self._checkpoint_of(found), made)
        rules = self._rules(found and found.profile)
        bench = Bench(self._project, work.diff, rules.profile, rules.domain, self._options.progress)
        if checks:
            doubts = [str(problem) for problem in [self._check_policy.problem] if problem]
            evidence = Evidence(work.tree, work.changed, bench.run_named(named), doubts=doubts)
        else:
            evidence = self._gather(found, work, bench._replace(passed=_passes(earlier, work.tree)), cheap)
        evidence, made = self._settle(evidence, made)
        verdict = judge(found and found.id, evidence)
        if found:
            self._record(found, verdict, "named" if checks else "cheap" if cheap else "full", made, earlier)
        return verdict

    def runnables(self) -> list["Runnable"]:
        """The commands and files under `.conductor/` that run only once this user has accepted them."""
        from conductor_md.verify.runnable import runnables

        return runnables(self._project, self._check_policy)

    def trust(self, shown: Iterable["Runnable"], *, revoke: bool = False) -> None:
        """Accept exactly what the user was *shown*, or take the acceptance back."""
        from conductor_md.project.trust import distrust, trust

        for item in shown:
            if not item.problem:
                (distrust if revoke else trust)(self._project, item.text)

    def _check_names(self) -> tuple[str, ...]:
        """What `verify(checks=...)` accepts."""
        return self._check_policy.names

    def _check_problems(self) -> list[Problem]:
        """Every mistake in checks.md and assertions.md."""
        from conductor_md.verify.promptfoo import load_assertions

        policy, (assertions, problem) = self._check_policy, load_assertions(self._project)
        found, tables = list(filter(None, (policy.problem, problem))), self._rules().tables
        for scope in [row.scope for row in policy.checks] + [row.scope for row in assertions]:
            for kind, names in (("profile", scope.profiles), ("domain", scope.domains)):
                for name in sorted(set(names) - {*tables[kind], "none"}):
                    found.append(
                        Problem(
                            scope.file, scope.line, f"unknown {kind} {name!r}", suggest(name, tables[kind])
                        )
                    )
        return found

    def _gather(self, task: "Task | None", work: "Work", bench: "Bench", cheap: bool) -> "Evidence":
        from conductor_md.verify import policy, promptfoo
        from conductor_md.verify.checks import check_criterion
        from conductor_md.verify.diff import began
        from conductor_md.verify.verdict import Evidence, outside

        doubts, results = [work.doubt] if work.doubt else [], []
        due = task is None or bool(work.changed or doubts)
        if task and task.mode != "execute":
            # Its notes need no checks, and without a checkpoint the edits may well be the user's.
            if not outside(work.changed, [], self._free_paths()):
                doubts, due = [], False
            due = due and not doubts
        if due:
            results = bench.run_all(bench.due(self._check_policy.checks), cheap=cheap)
            doubts += map(str, self._check_problems())
        if task is None:
            return Evidence(work.tree, work.changed, results, doubts=doubts)
        for name in (policy.FILE, promptfoo.ASSERTIONS_FILE):
            if f".conductor/{name}" in work.changed:
                doubts.append(f".conductor/{name} changed during the task")
        idle = task.mode == "execute" and not work.changed and (bool(work.diff) or not work.doubt)
        if idle and self._snapshots.committed_since(began(task)):
            idle, doubts = False, [*doubts, "HEAD has moved, but no file has changed"]
        tests = self._check_policy.named(["tests"])
        # When the tests fail, the criteria still tell whether a requirement is what is missing.
        run = not cheap and all(r.outcome == "failed" and r.name == "tests" for r in results if r.blocks)
        criteria = [check_criterion(bench, text, tests, run=run) for text in task.criteria]
        extra = self._extra(task, work) if work.changed else []
        return Evidence(work.tree, work.changed, results, criteria, extra, doubts, idle)

    def _extra(self, task: "Task", work: "Work") -> list[str]:
        """The changes that no grant covers: not the task's, an earlier role's or a subtask's."""
        from conductor_md.session.state import task_from
        from conductor_md.verify.verdict import outside

        family, grants = {task.id}, [task.grant]
        for event in self._log.across(
            "task_started", "task_changed", "handed_off", "task_failed", "override_made"
        ):
            if event.data.get("parent") in family:
                family.add(event.data["task"])
                grants.append(self._task(event.data["task"]).grant)
            if event.data.get("task") in family and event.data.get("grant"):
                grants.append(task_from({**task._asdict(), "grant": event.data["grant"]}).grant)
        return outside(work.changed, grants, self._free_paths())

    def _free_paths(self) -> list[str]:
        return [glob for row in self._rules().tables["writable"].values() for glob in row.get("paths", ())]

    def _settle(self, evidence: "Evidence", made: set[str]) -> tuple["Evidence", set[str]]:
        """Look at the tree again. Files that the checks made are noted; an edit voids their passes."""
        if not evidence.tree or not any(result.log for result in (*evidence.results, *evidence.criteria)):
            return evidence, made
        after = self._diff(evidence.tree)
        made = made | {change.path for change in after.changes if not change.old}
        if edited := [change.path for change in after.changes if change.path not in made]:
            doubt = f"{edited[0]} changed while the checks ran; verify again"
            return evidence._replace(doubts=[*evidence.doubts, doubt]), made
        return evidence._replace(tree=after.new), made

    def _record(
        self, task: "Task", verdict: "Verdict", scope: str, made: set[str], earlier: list[dict[str, Any]]
    ) -> None:
        from conductor_md.project.values import plain

        lists = {"changed": verdict.changed, "extra": verdict.extra, "made": sorted(made)}
        data = plain(verdict) | {key: list(paths[:PATHS_RECORDED]) for key, paths in lists.items()}
        data["scope"] = scope
        if data not in earlier[-1:] and (verdict.changed or scope != "cheap"):
            self._log.of(task.session).append("verified", data)
        if scope == "full":
            if verdict.extra:
                summary = f"Keep the extra work of task {task.id}: {', '.join(verdict.extra[:5])}"
                self._propose("grant", summary, task=task.id, paths=[f"/{path}" for path in data["extra"]])
            if verdict.tree:
                self._snapshots.prune()

    def _verifications(self, task: "Task") -> list[dict[str, Any]]:
        events = self._log.of(task.session).events("verified")
        return [event.data for event in events if event.data["task"] == task.id]


def _passes(verifications: list[dict[str, Any]], tree: str) -> list["Result"]:
    """The commands whose latest run on *tree* passed."""
    from conductor_md.verify.verdict import Result

    same = (data for data in verifications if tree and data["tree"] == tree)
    latest = {
        (r["name"], r["command"]): r for data in same for r in data["results"] + data["criteria"] if r["log"]
    }
    return [Result(**result) for result in latest.values() if result["outcome"] == "passed"]
