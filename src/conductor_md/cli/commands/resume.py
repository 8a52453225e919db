"""Take up a task again, with its hand-off and decisions."""

import argparse

from conductor_md.cli.governed import add_common, load, print_status
from conductor_md.cli.output import print_json

GROUP = "work"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "task", nargs="?", metavar="ID", help="a task of any session (default: the latest open one)"
    )
    add_common(parser)


def run(args: argparse.Namespace) -> int:
    (print_json if args.json else print_status)(load(args).resume(args.task))
    return 0
