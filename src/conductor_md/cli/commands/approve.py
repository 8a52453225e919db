"""Let one action or task through the gate that stopped it."""

import argparse

from conductor_md.cli.governed import add_signature, load, one_line, report

GROUP = "decide"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "id", nargs="?", help="a request from `conductor intervene`; optional if only one waits"
    )
    add_signature(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    item = load(args).approve(args.id, why=args.why, by=args.by)
    return report(args, item, f"Approved {item.id}: {one_line(item.subject, 300)}")
