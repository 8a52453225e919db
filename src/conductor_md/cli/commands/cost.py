"""Total the spend of all sessions by day, role and model."""

import argparse

from conductor_md.cli.output import print_json, print_table, style, warn

GROUP = "inspect"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--since", metavar="YYYY-MM-DD", help="the first day that counts, in UTC")
    parser.add_argument("--session", metavar="ID", help="only this session")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    from conductor_md.conductor.spending import Spending

    conductor = Spending.load(session=args.session)
    cost = conductor.cost(since=args.since)
    if problem := conductor._price_problem():
        warn(f"{problem} (the last valid prices apply)")
    if args.json:
        print_json(cost)
        return 0
    if not cost.by_day:
        print("No spend is recorded" + (f" since {args.since}." if args.since else " yet."))
        return 0
    print(style(f"${cost.usd:,.4f} in all, {_basis(cost.measured)}", "bold"))
    for title, totals in (("Day", cost.by_day), ("Role", cost.by_role), ("Model", cost.by_model)):
        print()
        print_table(
            [title, "Spend", "Input", "Output", "Cache read", "Cache write", "Basis"],
            (
                [name or "(none)", f"${usd:,.4f}", *(f"{count:,}" for count in tokens), _basis(measured)]
                for name, usd, measured, *tokens in totals
            ),
        )
    if not cost.measured:
        print(
            "\nEstimated: a fallback price or guessed tokens. Prices go in .conductor/governance/prices.md."
        )
    return 0


def _basis(measured: bool) -> str:
    return "measured" if measured else "estimated"
