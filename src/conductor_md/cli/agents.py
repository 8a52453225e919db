"""Commands that agents and hosts call often, and so import little."""

import os
from argparse import Namespace

from conductor_md import hooks
from conductor_md.cli.options import IN_TASK, action, actions, command, open_workspace, option, read_batch
from conductor_md.cli.output import print_decision, print_json, warn
from conductor_md.governance.decision import Decision
from conductor_md.hosts import DIALECTS
from conductor_md.hosts.base import EVENTS
from conductor_md.project.errors import ConductorError
from conductor_md.project.root import Project
from conductor_md.tasks.actions import answer, gate


@command(
    actions(
        action(
            "command",
            "may this shell command run?",
            option("command", nargs="?", help="the whole command, quoted"),
            option("--batch", metavar="FILE", help='one {"command": ...} a line; - is standard input'),
            *IN_TASK,
        ),
        action("write", "may these files be written?", option("paths", nargs="+", metavar="PATH"), *IN_TASK),
        action(
            "answer",
            "answer the three questions",
            option("--need", required=True, help="why the change is needed"),
            option("--risk", required=True, help="what could go wrong"),
            option("--owner", required=True, help="who owns the area"),
            option("--approver", default="", metavar="NAME", help="who is to approve it"),
            *IN_TASK,
        ),
    )
)
def run_gate(args: Namespace) -> int:
    """Ask the gates about a command or a write; answer questions.

    `command` and `write` are dry runs: they record nothing, and exit 1 unless the answer is "allow".
    """
    workspace = open_workspace(args)
    for problem in filter(None, [*workspace.rules().problems, workspace.command_policy.problem]):
        warn(problem)
    where = {"cwd": os.getcwd(), "task": args.task}
    if args.action == "answer":
        answers = {name: getattr(args, name) for name in ("need", "risk", "owner", "approver")}
        decision = answer(workspace, **answers, task=args.task)
    elif args.action == "write":
        decision = gate(workspace, writes=args.paths, **where, dry_run=True)
    elif (args.command is None) == (args.batch is None):
        raise ConductorError("give one command, or --batch FILE")
    elif args.batch:
        for entry in read_batch(args.batch, "command"):
            _print_json(gate(workspace, entry["command"], **where, dry_run=True))
        return 0
    else:
        decision = gate(workspace, args.command, **where, dry_run=True)
    if args.json:
        _print_json(decision)
    else:
        print_decision(decision)
    return 0 if decision.allowed else 1


def _print_json(decision: Decision) -> None:
    """A notice is an "allow" with a reason."""
    print_json(decision._replace(decision="allow") if decision.allowed else decision)


@command(option("host", choices=DIALECTS), option("event", choices=EVENTS))
def run_hook(args: Namespace) -> int:
    """Answer one event of a host, read as JSON from stdin."""
    return hooks.main([args.host, args.event])


@command()
def run_mcp(args: Namespace) -> int:
    """Serve routing, gates and records over MCP on stdio."""
    from conductor_md.mcp_server import build_server

    build_server(Project.find()).run()
    return 0
