"""Running one check in the copy of the project and, if it fails, on the files without the task as well."""

import json
import os
import re
import time
from collections.abc import Callable, Collection
from contextlib import nullcontext, suppress
from functools import cached_property, partial
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from conductor_md.project.cache import short_key
from conductor_md.project.files import write_atomically
from conductor_md.project.root import Project
from conductor_md.project.secrets import load_secrets
from conductor_md.verify import findings, process
from conductor_md.verify.diff import Diff
from conductor_md.verify.git import SnapshotError
from conductor_md.verify.output.places import Finding
from conductor_md.verify.output.report import Report, read_report
from conductor_md.verify.repairs import to_repair
from conductor_md.verify.stage import Stage
from conductor_md.verify.verdict import Outcome, Result

TOO_SLOW = "too slow for the end of a turn"
FINDINGS_KEPT = 50
#: Runs a check within so many seconds, with its output in the file.
Run = Callable[[float, Path], Result]


class Baseline(NamedTuple):
    """`diff` leads from the files without the task `task`, whose wording is `text`, to those with it.

    Unless it is `exact`, the task has also changed files that no snapshot holds. It `began` at that time.
    """

    diff: Diff
    task: str
    text: str
    began: float
    exact: bool


class Limit(NamedTuple):
    """All checks together get `seconds`. The commands in `too_slow` are not even begun."""

    seconds: float
    too_slow: Collection[str]


class Trials:
    """Checks of the snapshot *tree*. Without a *baseline*, every failure counts."""

    def __init__(
        self,
        project: Project,
        stage: Stage,
        tree: str,
        baseline: Baseline | None,
        limit: Limit | None,
        progress: Callable[[str], None] | None,
    ) -> None:
        self.stage, self._project, self._tree, self._baseline = stage, project, tree, baseline
        self._limit, self._progress, self._began = limit, progress or (lambda _: None), time.monotonic()
        self._code, self._secrets = 1, load_secrets(project)

    def command(self, name: str, command: str, seconds: float, *, compare: bool = True) -> Result:
        return self.run(name, command, seconds, partial(self._shell, name, command), compare=compare)

    def run(
        self, name: str, command: str, seconds: float, run: Run, *, compare: bool = True, staged: bool = True
    ) -> Result:
        if self._limit and command in self._limit.too_slow:
            return Result(name, "skipped", TOO_SLOW, command)
        self._progress(f"checking {name}")
        result, report = self._attempt(name, command, seconds, run, self._tree if staged else None, rounds=1)
        if report:
            result = result._replace(new=self._shown(report.findings))
        if result.blocks and compare and staged and self._baseline:
            result = self._blame(
                result, report, self._before(result, seconds, run, self._baseline), self._baseline
            )
        return result._replace(summary=self._clean(result.summary))

    def _attempt(
        self, name: str, command: str, seconds: float, run: Run, tree: str | None, *, rounds: int
    ) -> tuple[Result, Report | None]:
        """One run on *tree*, within so many *rounds* of the limit. A failed one comes with its report."""
        deadline = self._limit and self._began + rounds * self._limit.seconds
        log = self._folder / f"{re.sub(r'[^0-9A-Za-z]+', '-', name)[:30]}-{os.urandom(4).hex()}.log"
        try:
            with self.stage.showing(tree, deadline) if tree is not None else nullcontext():
                allowed = min(seconds, deadline - time.monotonic()) if deadline else seconds
                if allowed <= 0:
                    raise TimeoutError
                self._code = 1  # `_shell` knows better
                result = run(allowed, log)._replace(command=command)
                if result.outcome == "timeout" and allowed < seconds:
                    return result._replace(outcome="skipped", summary=TOO_SLOW), None
                if result.outcome != "failed":
                    return result, None
                moves = re.match(r"cd +([\w./-]+) *&&", command)
                output = f"$ {command}\n{self.stage.as_copy(process.read_log(log))}"
                return result, read_report(output, self._code, self.stage.root, moves[1] if moves else "")
        except TimeoutError:
            return Result(name, "skipped", "there was no time left for it", command), None
        except (OSError, SnapshotError) as error:
            return Result(
                name, "missing", f"no copy of the project could be made for it: {error}", command
            ), None

    def _shell(self, name: str, command: str, seconds: float, log: Path) -> Result:
        env = process.environment(self.stage.root)
        ended = self.stage.run(command, self.stage.root, env, seconds, log)
        output, self._code = process.read_log(log), ended.code or 0
        outcome: Outcome = "timeout" if ended.code is None else "failed" if ended.code else "passed"
        if ended.code and process.not_installed(command, ended.code, output, env):
            outcome = "missing"
        summary = ""
        if outcome != "passed":
            summary = (
                f"{ended.why}\n{process.summarise(self._clean(output))}".strip() or f"exit code {ended.code}"
            )
        return Result(name, outcome, summary, command, str(log), ended.seconds)

    def _before(
        self, result: Result, seconds: float, run: Run, baseline: Baseline
    ) -> tuple[str, Report | None]:
        """The outcome and the report without the task. They are kept, since a repair does not change them."""
        kept = self._folder / f"before-{short_key(baseline.task, result.command, baseline.diff.old)}.json"
        with suppress(OSError, ValueError, TypeError):
            outcome, stored = json.loads(kept.read_bytes())
            return outcome, stored and Report(stored[0], [Finding(*each) for each in stored[1]], *stored[2:])
        self._progress(f"checking {result.name} without the task's changes")
        before, report = self._attempt(result.name, result.command, seconds, run, baseline.diff.old, rounds=2)
        if before.outcome in ("passed", "failed", "timeout"):
            write_atomically(kept, json.dumps([before.outcome, report]))
        return before.outcome, report

    def _blame(
        self, result: Result, after: Report | None, before: tuple[str, Report | None], baseline: Baseline
    ) -> Result:
        outcome, report = before
        if outcome != result.outcome:
            return result
        doubt = "it fails without this task's changes too, in a way that may hide a new failure"
        if after and report:
            found = findings.compare(report, after, self._moved, runs_tests=result.name == "tests")
            asked = to_repair(self._project, baseline.text, result.name, report.findings, found.old)
            new = self._shown([*found.new, *asked])
            old = self._shown(list(filterfalse({*asked, *found.altered}.__contains__, found.old)))
            result = result._replace(new=new, old=old)
            if found.is_worse or asked:
                return result._replace(summary="\n".join(new)) if new and old else result
            # What no snapshot holds is the same in both runs, so a break there would pass for an old one.
            if not baseline.exact or self.stage.prepared_at > baseline.began:
                doubt = "it fails, and installed packages or ignored files have changed, so that may be new"
                doubt += f": {old[0]}" if old else ""
                result = result._replace(old=())
            elif found.altered:
                doubt = f"a test that failed before now fails in another way: {self._shown(found.altered)[0]}"
            elif found.is_whole:
                return result._replace(outcome="old", summary="\n".join(old))
        if self.stage.left_out:
            doubt = f"it fails in the copy, which lacks {self.stage.left_out[0]} (over max-copy-mb)"
            return result._replace(outcome="missing", summary=doubt)
        return result._replace(outcome="unverified", summary=f"{doubt}\n{result.summary}")

    @cached_property
    def _moved(self) -> dict[str, str]:
        return self._baseline.diff.renames() if self._baseline else {}

    @cached_property
    def _folder(self) -> Path:
        return self._project.local_dir("state") / "checks"

    def _shown(self, found: Collection[Finding]) -> tuple[str, ...]:
        """Those in the files that the task changed come first."""
        changed = {change.path for change in self._baseline.diff.changes} if self._baseline else set()
        first = sorted(found, key=lambda each: each.file not in changed)[:FINDINGS_KEPT]
        return tuple(dict.fromkeys(self._clean(str(each)) for each in first))

    def _clean(self, text: str) -> str:
        return self._secrets.redact(self.stage.as_project(text))
