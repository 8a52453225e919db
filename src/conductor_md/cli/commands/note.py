"""Write a decision record or design note for the team.

It goes to .conductor/decisions/; commit it. Later tasks that it bears on are told of it.
"""

import argparse
import sys

from conductor_md.cli.output import print_json, style

GROUP = "work"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("title", help="what was decided, in one line")
    parser.add_argument("body", help="Markdown that starts with the decision and its reason; - reads stdin")
    parser.add_argument("--kind", choices=["decision", "design"], default="decision")
    parser.add_argument("--path", action="append", default=[], metavar="GLOB", help="files it applies to")
    parser.add_argument("--role", action="append", default=[], metavar="ID", help="a role it applies to")
    parser.add_argument("--supersedes", action="append", default=[], metavar="ID", help="one it replaces")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    from conductor_md.conductor.knowing import Knowing
    from conductor_md.context.memory import MAX_CHARS

    conductor = Knowing.load()
    body = sys.stdin.read(2 * MAX_CHARS) if args.body == "-" else args.body
    path = conductor.note(
        args.title, body, kind=args.kind, paths=args.path, roles=args.role, supersedes=args.supersedes
    )
    name = path.relative_to(conductor.root).as_posix()
    if args.json:
        print_json({"id": path.stem, "path": name})
    else:
        print(style(f"Wrote {name}. Commit it, so that the team has it."))
    return 0
