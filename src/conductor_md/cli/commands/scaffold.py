"""Start a new role for this project."""

import argparse

from conductor_md.cli.options import open_conductor
from conductor_md.cli.output import style

GROUP = "tune"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="such as grant-writer")
    parser.add_argument("--description", default="", help="the work it does, in the words that tasks use")


def run(args: argparse.Namespace) -> int:
    conductor = open_conductor(args)
    path = conductor.scaffold(args.name, args.description).relative_to(conductor.root)
    print(style(f"Wrote {path.as_posix()}. Fill it in, then try a task with `conductor route`."))
    return 0
