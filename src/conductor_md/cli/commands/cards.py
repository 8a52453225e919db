"""Get routing cards written for a library, and check them."""

import argparse

from conductor_md.cli.options import add_library_options, open_conductor, show_progress
from conductor_md.cli.output import style
from conductor_md.cli.problems import report

GROUP = "tune"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="LIBRARY", help="only this library's roles")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--check", action="store_true", help="validate the project's cards")
    action.add_argument("--api", action="store_true", help="have the Anthropic API write them, at your cost")
    parser.add_argument("--json", action="store_true", help="print the check as JSON")
    add_library_options(parser)


def run(args: argparse.Namespace) -> int:
    conductor = open_conductor(args)
    if args.api:
        from conductor_md.runner.cards import write_cards

        for file in write_cards(conductor, args.name):
            show_progress(style(f"Wrote {file.relative_to(conductor.root).as_posix()}."))
    if args.api or args.check:
        return report(conductor.check_cards(args.name), as_json=args.json)
    request = conductor.cards_prompt(args.name)
    print(style(request[0].rstrip()) if request else "Every role has a card.")
    return 0
