"""Load a role for the current task, or search all roles.

With a role's name it prints that role's checklist and puts it in force. Other words list the closest roles.
"""

import argparse

from conductor_md.cli.options import add_library_options, open_conductor
from conductor_md.cli.output import print_json, style

GROUP = "route"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", nargs="+", metavar="NAME", help="a role, or words to search by")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_library_options(parser)


def run(args: argparse.Namespace) -> int:
    loaded = open_conductor(args).load_role(" ".join(args.words))
    if args.json:
        print_json(loaded)
    else:
        print(style(loaded.text))
    return 0
