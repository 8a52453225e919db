"""Hand the task to another role.

Give a file in the form of `--template`, or the same parts as options.
"""

import argparse

from conductor_md.cli.governed import add_common, add_repeated, describe_task, from_root, load, report
from conductor_md.project.errors import ConductorError

GROUP = "work"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", nargs="?", metavar="FILE", help="a filled-in template")
    parser.add_argument("--template", action="store_true", help="print the template")
    parser.add_argument("--to", metavar="ROLE", help="the role that takes over")
    parser.add_argument("--state", default="", help="what is done and what is not")
    add_repeated(parser, "--file", "PATH", "a file that the next role must read")
    add_repeated(parser, "--constraint", "TEXT", "something that must hold")
    add_repeated(parser, "--criterion", "TEXT", "an acceptance criterion")
    add_common(parser, task=True)


def run(args: argparse.Namespace) -> int:
    from pathlib import Path

    from conductor_md.project.files import read_text
    from conductor_md.project.root import Project
    from conductor_md.session.handoff import read_handoff

    if args.template:
        print(read_text(Project.find().layers("session/HANDOFF.md")[-1]), end="")
        return 0
    conductor = load(args)
    parts = {
        "state": args.state,
        "files": from_root(conductor, args.file),
        "constraints": args.constraint,
        "criteria": args.criterion,
    }
    if args.source:
        if any(parts.values()):
            raise ConductorError("give the hand-off in a file or as options, not both")
        parts = read_handoff(Path(args.source))
    named = parts.pop("to", "")
    task = conductor.hand_off(args.to or named, **parts, task=args.task)
    return report(args, task, describe_task(task))
