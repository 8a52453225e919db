"""What the commands for sessions, tasks and gates share."""

import argparse
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from conductor_md.cli.output import print_json, style, warn
from conductor_md.project.paths import inside

if TYPE_CHECKING:
    from conductor_md.conductor.api import Conductor
    from conductor_md.conductor.approving import Waiting
    from conductor_md.conductor.following import Status
    from conductor_md.governance.decision import Decision
    from conductor_md.session.state import Task

_COLOURS = {"allow": "green", "notice": "yellow", "confirm": "yellow", "deny": "red"}


def add_common(parser: argparse.ArgumentParser, *, task: bool = False) -> None:
    if task:
        parser.add_argument("--task", metavar="ID", help="the task (default: the current one)")
    parser.add_argument("--session", metavar="ID", help="the session (default: the latest)")
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_signature(parser: argparse.ArgumentParser, *, required: bool = False) -> None:
    parser.add_argument("--why", default="", required=required, help="the reason, for the record")
    parser.add_argument("--by", metavar="NAME", help="who decides (default: your login name)")


def add_repeated(parser: argparse.ArgumentParser, flag: str, metavar: str, help: str) -> None:
    parser.add_argument(flag, action="append", default=[], metavar=metavar, help=f"{help}; may be repeated")


def load(args: argparse.Namespace, *, existing: bool = False) -> "Conductor":
    """With *existing*, `--session` cannot name a new session."""
    from conductor_md.conductor.api import Conductor

    conductor = Conductor.load(session=getattr(args, "session", None))
    if existing and args.session:
        conductor._require_session()
    return conductor


def from_root(conductor: "Conductor", paths: Sequence[str]) -> list[str]:
    """Paths typed in the working directory, as the project's root sees them."""
    return [(path and inside(conductor.root, os.path.abspath(path))) or path for path in paths]


def report(args: argparse.Namespace, value: object, text: str, code: int = 0) -> int:
    """Print *value* with `--json`, else *text*."""
    if args.json:
        print_json(value)
    else:
        print(style(text))
    return code


def print_decision(decision: "Decision") -> None:
    print(f"{style(decision.decision, _COLOURS[decision.decision])}: {style(decision.reason)}")
    if decision.request:
        print(f"The user can allow it with `conductor approve {decision.request}`.")


def describe_task(task: "Task") -> str:
    grant = task.grant
    scope = ", ".join((*grant.paths, *grant.extra)) if grant.paths else "the project"
    may = (
        ("read-only" if grant.enforced else "read-only (advice)") if grant.read_only else f"may write {scope}"
    )
    return f"Task {task.id}: {task.mode}, {', '.join(task.roles) or 'no role'}, {may}"


def print_waiting(waiting: Sequence["Waiting"]) -> None:
    for item in waiting:
        print(f"{style(item.id, 'bold')}  {item.kind}: {style(one_line(item.subject, 300))}")
        print(f"  {style(item.reason)}\n  {style(item.command, 'cyan')}")


def print_status(status: "Status") -> None:
    for problem in status.problems:
        warn(problem)
    print(f"Session {status.session or '(none yet)'}, profile {style(status.profile)}")
    basis = ("measured" if status.measured else "estimated") + (
        "" if status.budget_enforced else "; advisory budget"
    )
    print(f"Spent ${status.spent_usd:.2f} of ${status.budget_usd:.2f} ({basis})")
    if task := status.task:
        lines = [describe_task(task), f"  {one_line(task.text, 300)}"]
        if handoff := task.handoff:
            lines += [f"  Handed off: {one_line(handoff['state'], 600)}"]
            lines += [f"  File: {file}" for file in handoff["files"]]
            lines += [f"  Constraint: {line}" for line in handoff["constraints"]]
        print(style("\n".join(["", *lines, *(f"  Done when: {line}" for line in task.criteria)])))
    if status.tasks:
        print(style("\nTasks", "bold"))
        _print_tree(status.tasks, None, 1)
    if status.decisions:
        print(style("\nDecisions", "bold"))
        for decision in status.decisions:
            print(style(f"  {decision['id']}  {one_line(decision['text'], 200)}"))
    if status.waiting:
        print(f"\nWaiting for the user: {len(status.waiting)}. See `conductor intervene`.")


def one_line(text: str, width: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= width else line[: width - 1] + "…"


def _print_tree(tasks: Sequence["Task"], parent: str | None, depth: int) -> None:
    known = {task.id for task in tasks}
    for task in tasks:
        if (task.parent if task.parent in known else None) == parent:
            print(style(f"{'  ' * depth}{task.id}  {task.status}  {one_line(task.text, 70)}"))
            _print_tree(tasks, task.id, depth + 1)
