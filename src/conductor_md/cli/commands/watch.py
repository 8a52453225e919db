"""Relay each new requirement in a folder to code.

The highest vN_requirement.md leads to vN_todo.md, then to code and vN_dev_log.md.
"""

import argparse
from pathlib import Path

from conductor_md.cli.output import warn
from conductor_md.cli.runs import add_executor, load, show

GROUP = "workflows"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="where the requirements are")
    add_executor(parser)
    parser.add_argument("--once", action="store_true", help="relay the present version and exit")


def run(args: argparse.Namespace) -> int:
    from conductor_md.runner.relay import watch

    if not args.once:
        warn(f"watching {args.folder} for vN_requirement.md; Ctrl-C stops")
    reports = watch(load(), args.folder, args.executor or "ide", once=args.once)
    if not (codes := [show(report, args.json) for report in reports]):
        warn(f"no vN_requirement.md in {args.folder} is waiting to be built")
    return max(codes, default=0)
