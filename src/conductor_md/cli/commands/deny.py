"""Refuse a request or a proposal.

The agent is told the reason. To answer the blast-radius gate, say `--why split` or `--why rethink`.
"""

import argparse

from conductor_md.cli.governed import add_signature, load, one_line, report

GROUP = "decide"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "id", nargs="?", help="from `conductor intervene`; optional if only one request waits"
    )
    add_signature(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    item = load(args).deny(args.id, why=args.why, by=args.by)
    return report(args, item, f"Refused {item.id}: {one_line(item.subject, 300)}")
