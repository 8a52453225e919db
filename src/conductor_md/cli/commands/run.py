"""Run a workflow or a pipeline file, or resume a run.

Exit codes: 0 done, 1 blocked, 2 bad input, 3 done with concerns, 4 waiting for approval, 5 out of budget.
"""

import argparse
import re
from typing import TYPE_CHECKING

from conductor_md.cli.output import print_json, print_table
from conductor_md.cli.runs import add_executor, load, show
from conductor_md.project.errors import ConductorError

if TYPE_CHECKING:
    from conductor_md.runner.report import Forecast

GROUP = "workflows"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workflow", nargs="?", help="a name, a .md file or a run's id; default: the open run")
    parser.add_argument("task", nargs="?", help="what the workflow is to do")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="give a parameter")
    add_executor(parser)
    parser.add_argument("--attach", action="store_true", help="give the program the terminal, so it can ask")
    parser.add_argument("--wait", action="store_true", help="wait for approvals instead of exiting")
    parser.add_argument(
        "--allow-concerns", action="store_true", help="exit 0, not 3, when done with concerns"
    )
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--dry-run", action="store_true", help="show roles, gates and estimated cost")
    only.add_argument("--fresh", action="store_true", help="start again instead of resuming")
    only.add_argument("--cancel", action="store_true", help="end the run; its changes stay")


def run(args: argparse.Namespace) -> int:
    code = _run(args)
    return 0 if code == 3 and args.allow_concerns else code


def _run(args: argparse.Namespace) -> int:
    from conductor_md.runner import api

    conductor, parameters = load(), {} if args.task is None else {"task": args.task}
    for name, equals, value in (setting.partition("=") for setting in args.set):
        if not equals:
            raise ConductorError(f"cannot read --set {name}; write --set NAME=VALUE")
        parameters[name.strip()] = value
    options = {"executor": args.executor, "attach": args.attach, "wait": args.wait}
    if args.workflow is None or re.fullmatch("w[0-9a-f]{6}", args.workflow):
        if parameters or args.dry_run or args.fresh:
            raise ConductorError("name the workflow or the file; a run that has begun keeps its parameters")
        found = (
            api.cancel(conductor, args.workflow)
            if args.cancel
            else api.resume(conductor, args.workflow, **options)
        )
        return show(found, args.json)
    if args.cancel:
        raise ConductorError("--cancel takes a run's id, or nothing for the open run")
    if args.dry_run:
        return _preview(api.dry_run(conductor, args.workflow, parameters), args.json)
    return show(api.run(conductor, args.workflow, parameters, fresh=args.fresh, **options), args.json)


def _preview(steps: list["Forecast"], as_json: bool) -> int:
    total = round(sum(step.usd for step in steps if not step.optional), 4)
    if as_json:
        print_json({"steps": steps, "estimate": {"usd": total, "measured": False}})
        return 0
    rows = [
        (
            *(step.id + "?" * step.optional, step.role or "-", step.mode, step.tier if step.role else "-"),
            *(f"${step.usd:.2f}", ", ".join(step.after), ", ".join(gate.key for gate in step.gates)),
        )
        for step in steps
    ]
    print_table(["step", "role", "mode", "tier", "estimate", "after", "gates"], rows)
    legend = " Steps marked ? follow a rejection." * any(step.optional for step in steps)
    print(f"\nAbout ${total:.2f} (estimated) for one round.{legend}")
    return 0
