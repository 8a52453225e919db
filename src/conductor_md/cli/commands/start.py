"""Start a task: route it, gate it and record its grant.

Exits 1 when a gate holds the task. It is recorded all the same, and goes on once that is settled.
"""

import argparse

from conductor_md.cli.governed import add_common, add_repeated, describe_task, from_root, load, print_decision
from conductor_md.cli.output import print_json, style, warn

GROUP = "work"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", help="what is to be done")
    add_repeated(parser, "--role", "ID", "use this role")
    parser.add_argument("--mode", help="plan, ask, execute or review (default: guessed)")
    add_repeated(parser, "--path", "FILE", "a file that the task is about")
    add_repeated(parser, "--write", "GLOB", "grant only these paths")
    add_repeated(
        parser, "--criterion", "TEXT", "an acceptance criterion; `file:`, `test:` and `command:` are checked"
    )
    parser.add_argument("--parent", metavar="ID", help="make it a subtask of this task")
    add_common(parser)


def run(args: argparse.Namespace) -> int:
    conductor = load(args)
    task, route, decision = conductor.start(
        args.task,
        roles=args.role,
        mode=args.mode,
        paths=from_root(conductor, args.path),
        writable=from_root(conductor, args.write),
        criteria=args.criterion,
        parent=args.parent,
    )
    if args.json:
        print_json({"task": task, "route": route, "decision": decision})
    else:
        for note in route.notes:
            warn(note)
        print(style(describe_task(task)))
        if decision.decision != "allow":
            print_decision(decision)
    return 0 if decision.allowed else 1
