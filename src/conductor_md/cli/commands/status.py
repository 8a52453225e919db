"""Show the spend, the tasks and what waits for the user."""

import argparse

from conductor_md.cli.governed import add_common, load, print_status
from conductor_md.cli.output import print_json

GROUP = "inspect"


def configure(parser: argparse.ArgumentParser) -> None:
    add_common(parser)


def run(args: argparse.Namespace) -> int:
    (print_json if args.json else print_status)(load(args, existing=True).status())
    return 0
