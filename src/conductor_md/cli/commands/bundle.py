"""Print the prompt that an agent needs for a task."""

import argparse

from conductor_md.cli.options import add_task_options, open_conductor, task_choices, task_text
from conductor_md.cli.output import print_json, style, warn
from conductor_md.conductor.routing import MAX_CHARS

GROUP = "route"


def configure(parser: argparse.ArgumentParser) -> None:
    add_task_options(parser)
    cap = f"the most characters, and UTF-8 bytes, to print (default {MAX_CHARS})"
    parser.add_argument("--max-chars", type=int, default=MAX_CHARS, metavar="N", help=cap)


def run(args: argparse.Namespace) -> int:
    task, conductor = task_text(args), open_conductor(args)
    bundle = conductor.bundle(task, max_chars=args.max_chars, **task_choices(args, conductor))
    for note in bundle.route.notes:
        warn(note)
    if args.json:
        print_json(bundle)
    else:
        print(style(bundle.text), end="")
    return 0
