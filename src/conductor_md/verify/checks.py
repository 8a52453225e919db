"""Running checks, cheapest first, and acceptance criteria.

Of the criteria, `file: PATH`, `test: ID` and `command: TEXT` are checked and the rest is listed.
"""

import glob
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from conductor_md.governance.commands import inspect_command
from conductor_md.governance.shell.policy import load_command_policy
from conductor_md.project.errors import Problem
from conductor_md.project.paths import inside
from conductor_md.project.root import Project
from conductor_md.project.secrets import load_secrets
from conductor_md.project.trust import is_trusted
from conductor_md.verify import inspections, process, promptfoo
from conductor_md.verify.diff import Diff
from conductor_md.verify.policy import BUILT_IN, FILE, Check
from conductor_md.verify.propose import proposals
from conductor_md.verify.runnable import config_files, whole_file
from conductor_md.verify.verdict import Outcome, Result

UNTRUSTED = "not run until the user accepts it with `conductor trust`"
_CHECKABLE = re.compile(r"\s*(file|test|command)\s*[:：]\s*(\S.*?)\s*", re.I | re.S)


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
        own = self.project.home / promptfoo.ASSERTIONS_FILE
        if own.exists() and not whole_file(self.project, "", own).trusted:
            return Result(check.name, "untrusted", f".conductor/{promptfoo.ASSERTIONS_FILE} is {UNTRUSTED}")
        rows, problem = self._assertions()
        if problem:  # the last valid rows are not the ones that the user accepted
            return Result(check.name, "error", str(problem))
        texts = {change.path: "\n".join(self.diff.added_lines(change).values()) for change in changes}
        config = promptfoo.config_for(texts, rows)
        return self._evaluate(check, config) if config else Result(check.name, "passed", "no text was added")

    def _assertions(self) -> tuple[list[promptfoo.Assertion], Problem | None]:
        rows, problem = promptfoo.load_assertions(self.project)
        return [row for row in rows if row.scope.holds_in(self.profile, self.domain)], problem

    def _has_assertions(self, check: Check) -> bool:
        if check.command or check.config:
            return True
        rows = self._assertions()[0]
        if self.diff is None:
            return bool(rows)
        return any(row.scope.covers(change.path) for row in rows for change in self.diff.changes)

    def _config(self, check: Check) -> Result:
        for file in config_files(self.project, check.config):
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


def check_criterion(bench: Bench, text: str, tests: Sequence[Check], *, run: bool) -> Result:
    """*tests* are the rows of the `tests` check. Without *run*, nothing is started."""
    if not (match := _CHECKABLE.fullmatch(text)):
        return Result(text, "unverified", "only `file:`, `test:` and `command:` can be checked")
    kind, subject = match[1].lower(), match[2]
    if subject.count("`") == 2 and subject[0] == subject[-1] == "`":
        subject = subject[1:-1]
    if kind == "file":
        return _file(bench, text, subject)
    if not run:
        return Result(text, "skipped")
    if "[redacted " in subject:
        return Result(text, "unverified", "part of it looked like a secret and was not recorded")
    return _test(bench, text, subject, tests) if kind == "test" else _command(bench, text, subject, tests)


def _file(bench: Bench, text: str, path: str) -> Result:
    root, path = bench.project.root, path.replace("\\", "/")
    if "\0" in path or inside(root, path) is None:
        return Result(text, "unverified", "it is outside the project")
    if (root / path).exists() or next(glob.iglob(path, root_dir=root, recursive=True), None):
        return Result(text, "passed")
    return Result(text, "failed", "there is no such file")


def _test(bench: Bench, text: str, id: str, tests: Sequence[Check]) -> Result:
    file, _, name = id.partition("::")
    rows = [row for row in tests if row.one_test]
    if not rows:
        return Result(text, "unverified", f"the tests row of .conductor/{FILE} has no One test command")
    row = next((row for row in rows if row.scope.covers(file)), rows[0])
    unsafe = '"%!\n\0' if sys.platform == "win32" else "\n\0"
    if id.startswith(("-", "@")) or set(id) & set(unsafe) or inside(bench.project.root, file) is None:
        return Result(text, "unverified", "this is not the id of a test in the project")
    if not is_trusted(bench.project, row.one_test):
        return Result(text, "untrusted", UNTRUSTED, row.one_test)
    # Many runners succeed when a name matches no test, so the name has to be somewhere in the project.
    if name or not (bench.project.root / file).exists():
        word = re.split(r"::|[.#/]", id.partition("[")[0])[-1]
        if bench.diff and not bench.diff.mentions(word):
            return Result(text, "failed", "there is no such test")
    quoted = f'"{id}"' if sys.platform == "win32" else shlex.quote(id)
    return bench.command(text, re.sub(r"""(["']?)\{\}\1""", lambda _: quoted, row.one_test), row.seconds)


def _command(bench: Bench, text: str, command: str, tests: Sequence[Check]) -> Result:
    if not is_trusted(bench.project, command):
        findings = inspect_command(command, load_command_policy(bench.project), bench.project.root)
        reasons = [hit.reason for hit in (*findings.destructive, *findings.protected)]
        reasons += [f"it writes {path}" for path in findings.writes]
        if reasons:
            return Result(text, "unverified", f"the command gate does not let it run: {reasons[0]}", command)
    result = bench.command(text, command, tests[0].seconds)
    return result._replace(outcome="failed") if result.outcome == "missing" else result
