"""List proposals, or accept one.

A proposal adds a routing rule, adds to the knowledge in .conductor/business/, or widens a grant.
"""

import argparse

from conductor_md.cli.governed import add_signature, load, print_waiting, report

GROUP = "decide"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", help="the proposal; without it, they are listed")
    add_signature(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    conductor = load(args)
    if args.id:
        accepted = conductor.accept(args.id, why=args.why, by=args.by)
        return report(args, accepted, f"Accepted {accepted.id}: {accepted.subject}")
    proposals = [item for item in conductor.waiting() if item.kind == "proposal"]
    if args.json or not proposals:
        return report(args, proposals, "No proposal is waiting.")
    print_waiting(proposals)
    return 0
