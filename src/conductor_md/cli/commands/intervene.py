"""List all that waits for you, and how to settle each."""

import argparse

from conductor_md.cli.governed import load, print_waiting
from conductor_md.cli.output import print_json

GROUP = "decide"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    waiting = load(args).waiting()
    if args.json:
        print_json(waiting)
    elif waiting:
        print_waiting(waiting)
        print("\nRefuse a request or a proposal with `conductor deny ID --why REASON`.")
    else:
        print("Nothing waits for you.")
    return 0
