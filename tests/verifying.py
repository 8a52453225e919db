"""Setting up tasks and checks for the tests of verification."""

import sys
from pathlib import Path

from conductor_md import Conductor
from conductor_md.tasks import checkpoints
from conductor_md.verify.diff import Diff

PYTHON = f'"{sys.executable}"'
CHECKS = ".conductor/governance/checks.md"


def begin(repo, *, id="t1", mode="execute", checkpoint=True, **data):
    """Start a task without routing it, and return its `Conductor`."""
    conductor = Conductor.load(repo.root)
    grant = {"read_only": False, "enforced": False, "paths": [], "extra": []} | data.pop("grant", {})
    task = {"task": id, "text": "do it", "mode": mode, "roles": [], "why": "", "paths": [], "parent": None}
    conductor.workspace.log.append("task_started", {**task, "criteria": [], "grant": grant, **data})
    if checkpoint:
        checkpoints.checkpoint(conductor.workspace, id)
    return conductor


def uncommitted(conductor):
    snapshots = conductor.workspace.snapshots
    return Diff.uncommitted(snapshots, snapshots.take())


def set_checks(repo, *rows, columns="Check | Command", trusted=True):
    ruler = "|---" * (columns.count("|") + 1)
    repo.write(CHECKS, f"| {columns} |\n{ruler}|\n" + "".join(f"| {row} |\n" for row in rows))
    if trusted:
        assert repo.run("trust", "--yes").code == 0


def python(code):
    return f'{PYTHON} -c "{code}"'


def noting(word, then="pass"):
    """A check that leaves *word*, or its arguments, outside the project, for `noted` to find."""
    note = f"print(*sys.argv[1:] or [{word!r}], file=open(os.path.expanduser('~/noted'), 'a'))"
    return python(f"import os, sys; {note}; {then}")


def noted():
    path = Path.home() / "noted"
    return path.read_text().splitlines() if path.exists() else []


def outcomes(results):
    return {result.name: result.outcome for result in results}
