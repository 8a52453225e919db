"""Setting up tasks and checks for the tests of verification."""

import sys

from conductor_md.conductor.verifying import Verifying

PYTHON = f'"{sys.executable}"'
CHECKS = ".conductor/governance/checks.md"


def begin(repo, *, id="t1", mode="execute", checkpoint=True, **data):
    """Start a task without routing it, and return its `Conductor`."""
    conductor = Verifying.load(repo.root)
    grant = {"read_only": False, "enforced": False, "paths": [], "extra": []} | data.pop("grant", {})
    task = {"task": id, "text": "do it", "mode": mode, "roles": [], "why": "", "paths": [], "parent": None}
    conductor._log.append("task_started", {**task, "criteria": [], "grant": grant, **data})
    if checkpoint:
        conductor._checkpoint(id)
    return conductor


def set_checks(repo, *rows, columns="Check | Command", trusted=True):
    ruler = "|---" * (columns.count("|") + 1)
    repo.write(CHECKS, f"| {columns} |\n{ruler}|\n" + "".join(f"| {row} |\n" for row in rows))
    if trusted:
        assert repo.run("trust", "--yes").code == 0


def python(code):
    return f'{PYTHON} -c "{code}"'


def outcomes(results):
    return {result.name: result.outcome for result in results}
