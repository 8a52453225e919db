"""Finding runs in the session logs, and the lock that keeps two from writing one tree."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from conductor_md.project.errors import ConductorError, suggest
from conductor_md.project.values import plain
from conductor_md.runner.model import Flow
from conductor_md.runner.state import EVENTS, Run
from conductor_md.session.events import EventType
from conductor_md.workspace import Workspace

IDE = "ide"


class Busy(ConductorError):
    """Another run has the tree."""


def load_runs(workspace: Workspace, *, finished: bool = False) -> list[Run]:
    """The runs that have not ended, or with *finished* all of them, oldest first."""
    log = workspace.log
    log.store.heads()  # takes in what a killed process wrote to its log and not to the index
    over = set() if finished else {event.data["run"] for event in log.across("run_finished")}
    starts = [event for event in log.across("run_started") if event.data["run"] not in over]
    runs = {event.data["run"]: Run(event.session, event.data) for event in starts}
    for session in {event.session for event in starts}:
        for event in log.of(session).events(*EVENTS):
            if event.data["run"] in runs:
                runs[event.data["run"]].apply(event.type, event.data)
    return list(runs.values())


def find_run(workspace: Workspace, id: str | None) -> Run:
    """The run *id*, or else an open one: that of the current task, failing that the latest."""
    runs = {run.id: run for run in load_runs(workspace, finished=bool(id))}
    if not id and not runs:
        raise ConductorError("no run is open; begin one with `conductor run WORKFLOW TASK`")
    if id and id not in runs:
        raise ConductorError(f"there is no run {id!r}" + (f"; {suggest(id, runs)}" if runs else ""))
    if not id and (task := workspace.log.task()):
        id = next((run.id for run in runs.values() if any(task.id in run[s].tasks for s in run.steps)), None)
    return runs[id or list(runs)[-1]]


def record(workspace: Workspace, run: Run, type: EventType, **data: Any) -> None:
    """Put an event in the run's log, then apply it as it was stored, so that a resumed run sees the same."""
    if event := workspace.log.of(run.session).append(type, plain({"run": run.id, **data})):
        run.apply(type, event.data)


def folder(workspace: Workspace, run: Run) -> Path:
    return workspace.project.local_dir("state") / "runs" / run.id


@contextmanager
def tree_lock(workspace: Workspace, flow: Flow, key: str) -> Iterator[None]:
    """Hold the tree, or for a flow that only reads, the run. The system frees it when the process dies."""
    from filelock import FileLock, Timeout

    path = workspace.project.local_dir("state") / "runs" / f"{'tree' if flow.writes else key}.lock"
    path.parent.mkdir(exist_ok=True)
    try:
        lock = FileLock(path).acquire(timeout=0.2)
    except Timeout:
        raise Busy("another run is at work in this tree; let it end, or use a git worktree") from None
    with lock:
        yield


def require_free(workspace: Workspace, flow: Flow, own: str | None) -> None:
    """A run in the IDE has no process to hold a lock, so its open step holds the tree."""
    for run in load_runs(workspace) if flow.writes else ():
        steps = [step for step in run.in_phase("working") if run[step.id].executor == IDE]
        if run.id != own and run.flow.writes and steps:
            remedy = f"go on with `conductor next`, or end it with `conductor run {run.id} --cancel`"
            raise Busy(f"{run.id} ({run.flow.name}) has the step {steps[0].id!r} open in this tree; {remedy}")
