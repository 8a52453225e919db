"""Running workflows from Python. Importing this module is free; each function loads what it needs."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from conductor_md.project.errors import ConductorError

if TYPE_CHECKING:
    from conductor_md.conductor.api import Conductor
    from conductor_md.runner.report import Forecast, Report

__all__ = ["cancel", "complete", "dry_run", "next_step", "resume", "run"]


def run(
    conductor: "Conductor",
    workflow: str | Path,
    parameters: Mapping[str, str] | None = None,
    *,
    executor: str | None = None,
    attach: bool = False,
    wait: bool = False,
    fresh: bool = False,
) -> "Report":
    """Run a workflow, by name or file, as far as it can go. The request is the parameter "task".

    *executor* is "ide" (the default, except for a pipeline), "api" or an agent program, which *attach*
    gives the terminal. With *wait*, it waits for approvals. An open run of the same workflow and
    parameters is resumed, or with *fresh* cancelled.
    """
    from conductor_md.runner.driver import Driver
    from conductor_md.runner.lint import load_flow

    flow = load_flow(conductor, workflow, parameters or {})
    name = executor or ("" if flow.pipeline else "ide")
    return Driver(conductor, name, attach=attach, wait=wait).begin(flow, fresh=fresh)


def dry_run(
    conductor: "Conductor", workflow: str | Path, parameters: Mapping[str, str] | None = None
) -> list["Forecast"]:
    """Each step's role, gates and estimated cost. It records nothing."""
    from conductor_md.runner.lint import load_flow
    from conductor_md.runner.report import forecast

    return forecast(conductor, load_flow(conductor, workflow, parameters or {}))


def resume(
    conductor: "Conductor",
    run: str | None = None,
    *,
    executor: str | None = None,
    attach: bool = False,
    wait: bool = False,
) -> "Report":
    """Go on with a run (default: the open one), by default with the executor that began it."""
    from conductor_md.runner.driver import Driver
    from conductor_md.runner.report import report
    from conductor_md.runner.runs import find_run

    if (found := find_run(conductor, run)).status:
        return report(conductor, found)
    return Driver(conductor, executor or found.executor, attach=attach, wait=wait).resume(found)


def next_step(conductor: "Conductor", result: str | None = None, *, run: str | None = None) -> "Report":
    """For the IDE agent: hand in the *result* of its step, and get the next as `Report.prompt`."""
    from conductor_md.runner.driver import Driver
    from conductor_md.runner.runs import IDE, find_run

    if os.environ.get("CONDUCTOR_TASK"):
        raise ConductorError("you are one step of a run; end with your result, and the run goes on")
    return Driver(conductor, IDE).resume(find_run(conductor, run), result)


def cancel(conductor: "Conductor", run: str | None = None) -> "Report":
    """End a run where it stands. Its changes stay in the tree."""
    from conductor_md.runner.driver import Driver
    from conductor_md.runner.runs import IDE, find_run

    return Driver(conductor, IDE).cancel(find_run(conductor, run))


def complete(conductor: "Conductor", prompt: str, *, tier: str = "standard") -> str:
    """One answer from the Anthropic API, without tools. It is charged to the session, within its budget."""
    from conductor_md.governance.task_gates import budget_gate
    from conductor_md.runner.executors import load_executors
    from conductor_md.runner.sdk import Model

    model = Model(load_executors(conductor._project))
    if (gate := budget_gate(conductor._rules(), conductor._log.spend(), "plan")) and not gate.allowed:
        raise ConductorError(gate.reason)
    return model.complete(conductor, prompt, tier)
