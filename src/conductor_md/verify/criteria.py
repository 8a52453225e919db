"""Acceptance criteria: `file: PATH`, `test: ID` and `command: TEXT` are checked, and the rest is listed."""

import glob
import re
import shlex
import sys
from collections.abc import Sequence

from conductor_md.governance.commands import inspect_command
from conductor_md.governance.shell.policy import load_command_policy
from conductor_md.project.paths import inside
from conductor_md.project.trust import is_trusted
from conductor_md.verify.checks import UNTRUSTED, Bench
from conductor_md.verify.policy import FILE, Check
from conductor_md.verify.verdict import Result

_CHECKABLE = re.compile(r"\s*(file|test|command)\s*[:：]\s*(\S.*?)\s*", re.I | re.S)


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
