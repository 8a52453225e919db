"""Ask the gates about a command or a write; answer questions.

`command` and `write` are dry runs: they record nothing, and exit 1 unless the answer is "allow".
"""

import argparse
from typing import TYPE_CHECKING

from conductor_md.cli.governed import add_common, load, print_decision
from conductor_md.cli.output import print_json, warn
from conductor_md.project.errors import ConductorError

if TYPE_CHECKING:
    from conductor_md.governance.decision import Decision

GROUP = "work"


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    command = actions.add_parser("command", help="may this shell command run?", allow_abbrev=False)
    command.add_argument("command", nargs="?", help="the whole command, quoted")
    command.add_argument("--batch", metavar="FILE", help='one {"command": ...} a line; - is standard input')
    write = actions.add_parser("write", help="may these files be written?", allow_abbrev=False)
    write.add_argument("paths", nargs="+", metavar="PATH")
    answer = actions.add_parser("answer", help="answer the three questions", allow_abbrev=False)
    answer.add_argument("--need", required=True, help="why the change is needed")
    answer.add_argument("--risk", required=True, help="what could go wrong")
    answer.add_argument("--owner", required=True, help="who owns the area")
    answer.add_argument("--approver", default="", metavar="NAME", help="who is to approve it")
    for action in (command, write, answer):
        add_common(action, task=True)


def run(args: argparse.Namespace) -> int:
    import os

    from conductor_md.cli.batch import read_batch

    conductor = load(args)
    for problem in filter(None, [*conductor._rules().problems, conductor._command_policy.problem]):
        warn(problem)
    where = {"cwd": os.getcwd(), "task": args.task}
    if args.action == "answer":
        answers = {name: getattr(args, name) for name in ("need", "risk", "owner", "approver")}
        decision = conductor.answer(**answers, task=args.task)
    elif args.action == "write":
        decision = conductor.gate(writes=args.paths, **where, dry_run=True)
    elif (args.command is None) == (args.batch is None):
        raise ConductorError("give one command, or --batch FILE")
    elif args.batch:
        for entry in read_batch(args.batch, "command"):
            _print_json(conductor.gate(entry["command"], **where, dry_run=True))
        return 0
    else:
        decision = conductor.gate(args.command, **where, dry_run=True)
    if args.json:
        _print_json(decision)
    else:
        print_decision(decision)
    return 0 if decision.allowed else 1


def _print_json(decision: "Decision") -> None:
    """A notice is an "allow" with a reason."""
    print_json(decision._replace(decision="allow") if decision.allowed else decision)
