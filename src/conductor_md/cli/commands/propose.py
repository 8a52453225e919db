"""Propose an addition to the project's knowledge.

Nothing changes until the user runs `conductor accept ID`.
"""

import argparse

from conductor_md.cli.output import print_json

GROUP = "work"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", help="one fact, with its evidence")
    parser.add_argument(
        "--file",
        default="insights",
        help="product, users, market, insights (the default) or a domain such as api",
    )
    parser.add_argument("--section", default="Notes", help="the heading to put it under (default: Notes)")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    from conductor_md.conductor.knowing import Knowing

    id = Knowing.load().propose(args.text, file=args.file, section=args.section)
    if args.json:
        print_json({"id": id})
    else:
        print(f"Proposed. The user can add it with `conductor accept {id}`.")
    return 0
