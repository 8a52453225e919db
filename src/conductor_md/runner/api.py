"""Running workflows from Python."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from conductor_md.conductor import Conductor
from conductor_md.governance.task_gates import budget_gate
from conductor_md.project.errors import ConductorError
from conductor_md.project.files import write_atomically
from conductor_md.runner.executors import load_executors
from conductor_md.runner.loader import load_flow
from conductor_md.runner.report import Forecast, Report, forecast, report
from conductor_md.runner.run import Driver
from conductor_md.runner.runs import IDE, find_run
from conductor_md.tuning.teaching import fill_template, without_cards

__all__ = ["cancel", "complete", "dry_run", "next_step", "resume", "run"]


def run(
    conductor: Conductor,
    workflow: str | Path,
    parameters: Mapping[str, str] | None = None,
    *,
    executor: str | None = None,
    attach: bool = False,
    wait: bool = False,
    fresh: bool = False,
) -> Report:
    """Run a workflow, by name or file, as far as it can go. The request is the parameter "task".

    *executor* is "ide" (the default, except for a pipeline), "api" or an agent program, which *attach*
    gives the terminal. With *wait*, it waits for approvals. An open run of the same workflow and
    parameters is resumed, or with *fresh* cancelled.
    """
    flow = load_flow(conductor.planner, workflow, parameters or {})
    name = executor or ("" if flow.pipeline else "ide")
    return Driver(conductor.planner, name, attach=attach, wait=wait).begin(flow, fresh=fresh)


def dry_run(
    conductor: Conductor, workflow: str | Path, parameters: Mapping[str, str] | None = None
) -> list[Forecast]:
    """Each step's role, gates and estimated cost. It records nothing."""
    return forecast(conductor.planner, load_flow(conductor.planner, workflow, parameters or {}))


def resume(
    conductor: Conductor,
    run: str | None = None,
    *,
    executor: str | None = None,
    attach: bool = False,
    wait: bool = False,
) -> Report:
    """Go on with a run (default: the open one), by default with the executor that began it."""
    if (found := find_run(conductor.workspace, run)).status:
        return report(conductor.workspace, found)
    return Driver(conductor.planner, executor or found.executor, attach=attach, wait=wait).resume(found)


def next_step(conductor: Conductor, result: str | None = None, *, run: str | None = None) -> Report:
    """For the IDE agent: hand in the *result* of its step, and get the next as `Report.prompt`."""
    if os.environ.get("CONDUCTOR_TASK"):
        raise ConductorError("you are one step of a run; end with your result, and the run goes on")
    return Driver(conductor.planner, IDE).resume(find_run(conductor.workspace, run), result)


def cancel(conductor: Conductor, run: str | None = None) -> Report:
    """End a run where it stands. Its changes stay in the tree."""
    return Driver(conductor.planner, IDE).cancel(find_run(conductor.workspace, run))


def complete(conductor: Conductor, prompt: str, *, tier: str = "standard") -> str:
    """One answer from the Anthropic API, without tools. It is charged to the session, within its budget."""
    from conductor_md.runner.sdk import Model

    workspace = conductor.workspace
    model = Model(load_executors(workspace.project))
    if (gate := budget_gate(workspace.rules(), workspace.log.spend(), "plan")) and not gate.allowed:
        raise ConductorError(gate.reason)
    return model.complete(workspace, prompt, tier)


def write_cards(conductor: Conductor, library: str | None) -> Iterator[Path]:
    """Write files of cards until every role has one. A reply that adds no valid card is not kept."""
    while request := conductor.cards_prompt(library):
        prompt, file = request
        waiting = len(without_cards(conductor.planner.registry, library))
        reply = complete(
            conductor, f"{prompt}\n{fill_template(conductor.workspace.project, 'reply with cards')}"
        )
        cards = "\n".join(line for line in reply.split("\n") if not line.startswith("```"))
        write_atomically(file, f"---\nformat: 1\n---\n{cards}\n")
        faults = [str(problem) for problem in conductor.check_cards(library) if problem.path == str(file)]
        if len(without_cards(conductor.planner.registry, library)) == waiting:
            file.unlink()
            raise ConductorError("; ".join(["the model's reply held no usable card", *faults[:1]]))
        yield file
