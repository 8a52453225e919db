"""Commands that run workflows."""

import os
import re
import sys
from argparse import Namespace
from pathlib import Path

from conductor_md.cli.options import JSON, command, flag, one_of, option, repeated
from conductor_md.cli.output import print_json, print_table, style, warn
from conductor_md.conductor import Conductor
from conductor_md.project.errors import ConductorError
from conductor_md.project.files import read_text, write_atomically
from conductor_md.runner import api
from conductor_md.runner.engine import MAX_RESULT_CHARS
from conductor_md.runner.headless import RESULT_FILE
from conductor_md.runner.relay import collect, watch
from conductor_md.runner.report import Forecast, Report

_WHO = "who does the steps: ide, api, claude, codex, gemini or a program of the project's"
_EXECUTOR = (option("--with", dest="executor", metavar="EXECUTOR", help=_WHO), JSON)
MAX_BYTES = 50_000_000


@command(
    option("workflow", nargs="?", help="a name, a .md file or a run's id; default: the open run"),
    option("task", nargs="?", help="what the workflow is to do"),
    repeated("--set", "NAME=VALUE", "give a parameter"),
    *_EXECUTOR,
    flag("--attach", help="give the program the terminal, so it can ask"),
    flag("--wait", help="wait for approvals instead of exiting"),
    flag("--allow-concerns", help="exit 0, not 3, when done with concerns"),
    one_of(
        flag("--dry-run", help="show roles, gates and estimated cost"),
        flag("--fresh", help="start again instead of resuming"),
        flag("--cancel", help="end the run; its changes stay"),
    ),
)
def run_run(args: Namespace) -> int:
    """Run a workflow or a pipeline file, or resume a run.

    Exit codes: 0 done, 1 blocked, 2 bad input, 3 done with concerns, 4 waiting for approval, 5 out of budget.
    """
    code = _run(args)
    return 0 if code == 3 and args.allow_concerns else code


def _run(args: Namespace) -> int:
    conductor, parameters = _load(), {} if args.task is None else {"task": args.task}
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
        return _show(found, args.json)
    if args.cancel:
        raise ConductorError("--cancel takes a run's id, or nothing for the open run")
    if args.dry_run:
        return _preview(api.dry_run(conductor, args.workflow, parameters), args.json)
    return _show(api.run(conductor, args.workflow, parameters, fresh=args.fresh, **options), args.json)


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


@command(
    option("run", nargs="?", help="a run's id; default: the open run"),
    option("--result", metavar="TEXT", help="the result of the open step; - reads stdin"),
    JSON,
)
def run_next(args: Namespace) -> int:
    """Get a run's next step, or hand in its result.

    For the IDE agent. Begin with `conductor run WORKFLOW "TASK"`, do the step that it prints, and hand in
    the result with `conductor next --result -`. Conductor checks it and prints the next step.
    """
    result = sys.stdin.read(MAX_RESULT_CHARS + 1) if args.result == "-" else args.result
    if result is not None and len(result) > MAX_RESULT_CHARS:
        raise ConductorError(f"the result is over the limit of {MAX_RESULT_CHARS:,} characters")
    if result is not None and (file := os.environ.get(RESULT_FILE)):
        write_atomically(Path(file), result)
        print("The result is kept. The run goes on when the user leaves this program.")
        return 0
    return _show(api.next_step(_load(), result, run=args.run), args.json)


@command(
    option("folder", type=Path, metavar="DIR", help="where the requirements are"),
    *_EXECUTOR,
    flag("--once", help="relay the present version and exit"),
)
def run_watch(args: Namespace) -> int:
    """Relay each new requirement in a folder to code.

    The highest vN_requirement.md leads to vN_todo.md, then to code and vN_dev_log.md.
    """
    if not args.once:
        warn(f"watching {args.folder} for vN_requirement.md; Ctrl-C stops")
    reports = watch(_load().planner, args.folder, args.executor or "ide", once=args.once)
    if not (codes := [_show(report, args.json) for report in reports]):
        warn(f"no vN_requirement.md in {args.folder} is waiting to be built")
    return max(codes, default=0)


@command(
    option("folder", type=Path, metavar="DIR", help="where the requirements are"),
    option("file", nargs="?", help="text or a JSONL transcript; - reads stdin; default: the IDE's chat"),
    *_EXECUTOR,
)
def run_collect(args: Namespace) -> int:
    """Turn a conversation into the next requirement file."""
    text = (
        sys.stdin.read(MAX_BYTES) if args.file == "-" else args.file and read_text(Path(args.file), MAX_BYTES)
    )
    return _show(collect(_load().planner, args.folder, text, args.executor or "ide"), args.json)


def _load() -> Conductor:
    """A conductor whose progress goes to stderr, a line at a time even when steps run side by side."""
    return Conductor.load(
        progress=lambda text: print(style(text) + "\n", end="", file=sys.stderr, flush=True)
    )


def _show(report: Report, as_json: bool) -> int:
    print_json(report) if as_json else print(style(report))
    sys.stdout.flush()
    return report.exit_code
