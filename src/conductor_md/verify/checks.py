"""Running checks, cheapest first."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from conductor_md.project.errors import Problem
from conductor_md.project.root import Project
from conductor_md.project.secrets import load_secrets
from conductor_md.project.trust import is_trusted
from conductor_md.verify import assertions, inspections, process, promptfoo, runnable
from conductor_md.verify.diff import Diff
from conductor_md.verify.policy import BUILT_IN, FILE, Check
from conductor_md.verify.propose import proposals
from conductor_md.verify.results import Outcome, Result

UNTRUSTED = "not run until the user accepts it with `conductor trust`"


class Bench(NamedTuple):
    """What checks run against. Without a `diff`, what changed is not known.

    `passed` are the commands that have passed on this very tree, and are not run again.
    """

    project: Project
    diff: Diff | None
    profile: str
    domain: str
    progress: Callable[[str], None] | None = None
    passed: Sequence[Result] = ()

    def due(self, checks: Sequence[Check]) -> list[Check]:
        """The checks for this profile, domain and change."""
        paths = [change.path for change in self.diff.changes] if self.diff else []
        due = [check for check in checks if check.scope.holds_in(self.profile, self.domain)]
        # Tests that nobody has set up are still tests that did not run.
        is_set_up = (self.project.home / FILE).exists()
        if not is_set_up and any(row.check == "tests" for row in proposals(self.project.root)):
            due += [check for check in checks if check.name == "tests" and check not in due]
        return [check for check in due if not paths or any(map(check.scope.covers, paths))]

    def run_all(self, checks: Sequence[Check], *, cheap: bool = False) -> list[Result]:
        """Stop at the first failure, or with *cheap* at the first check that is not."""
        results: list[Result] = []
        for check in checks:
            if check.name == "promptfoo" and not self._has_assertions(check):
                continue
            if any(result.blocks for result in results) or (cheap and check.cost != "cheap"):
                results.append(Result(check.name, "skipped", command=check.command))
            else:
                results.append(self._run(check))
        return results

    def run_named(self, checks: Sequence[Check]) -> list[Result]:
        """Run checks that were asked for, whatever profile and paths their rows name."""
        return self.run_all(checks) or [Result("promptfoo", "unverified", "no assertion applies")]

    def command(self, name: str, command: str, seconds: float) -> Result:
        """Run a command that the caller has cleared."""
        for result in self.passed:
            if (result.name, result.command) == (name, command):
                return result
        root, log = self.project.root, self._begin(name)
        env = process.environment(root)
        ended = process.run(command, root, env, seconds, log)
        output = process.read_log(log)
        outcome: Outcome = "timeout" if ended.code is None else "failed" if ended.code else "passed"
        if ended.code and process.not_installed(command, ended.code, output, env):
            outcome = "missing"
        summary = ""
        if outcome != "passed":
            shown = process.summarise(load_secrets(self.project).redact(output))
            summary = f"{ended.why}\n{shown}".strip() or f"exit code {ended.code}"
        return Result(name, outcome, summary, command, str(log), ended.seconds)

    def _run(self, check: Check) -> Result:
        if check.command:
            if not is_trusted(self.project, check.command):
                return Result(check.name, "untrusted", UNTRUSTED, check.command)
            return self.command(check.name, check.command, check.seconds)
        if check.config:
            return self._config(check)
        if check.name not in BUILT_IN:
            return Result(check.name, "missing", f"it has no command: add a row to .conductor/{FILE}")
        if self.diff is None:
            return Result(check.name, "unverified", "there is no diff to read")
        changes = [change for change in self.diff.changes if check.scope.covers(change.path)]
        if check.name == "structure":
            return _found(check.name, inspections.broken_files(self.diff, changes))
        if check.name == "secrets":
            return _found(
                check.name, inspections.leaked_secrets(self.diff, changes, load_secrets(self.project))
            )
        own = self.project.home / assertions.FILE
        if own.exists() and not runnable.whole_file(self.project, "", own).trusted:
            return Result(check.name, "untrusted", f".conductor/{assertions.FILE} is {UNTRUSTED}")
        rows, problem = self._assertions()
        if problem:  # the last valid rows are not the ones that the user accepted
            return Result(check.name, "error", str(problem))
        texts = {change.path: "\n".join(self.diff.added_lines(change).values()) for change in changes}
        config = promptfoo.config_for(texts, rows)
        return self._evaluate(check, config) if config else Result(check.name, "passed", "no text was added")

    def _assertions(self) -> tuple[list[assertions.Assertion], Problem | None]:
        rows, problem = assertions.load_assertions(self.project)
        return [row for row in rows if row.scope.holds_in(self.profile, self.domain)], problem

    def _has_assertions(self, check: Check) -> bool:
        if check.command or check.config:
            return True
        rows = self._assertions()[0]
        if self.diff is None:
            return bool(rows)
        return any(row.scope.covers(change.path) for row in rows for change in self.diff.changes)

    def _config(self, check: Check) -> Result:
        for file in runnable.config_files(self.project, check.config):
            if file.problem:
                return Result(check.name, "error", file.problem)
            if not file.trusted:
                return Result(check.name, "untrusted", f"{file.source} is {UNTRUSTED}")
        return self._evaluate(check, self.project.root / check.config)

    def _evaluate(self, check: Check, config: Path | dict[str, object]) -> Result:
        result = promptfoo.evaluate(
            check.name, config, self.project.root, check.seconds, self._begin(check.name)
        )
        return result._replace(summary=load_secrets(self.project).redact(result.summary))

    def _begin(self, name: str) -> Path:
        """Announce a slow check, and name the file for its output."""
        if self.progress:
            self.progress(f"checking {name}")
        stem = re.sub(r"[^\w]+", "-", name)[:30]
        return self.project.local_dir("state") / "checks" / f"{stem}-{os.urandom(4).hex()}.log"


def _found(name: str, faults: Iterable[str]) -> Result:
    summary = "\n".join(islice(faults, 20))
    return Result(name, "failed" if summary else "passed", summary)
