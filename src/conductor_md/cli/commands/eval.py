"""Check routing against the team's own cases."""

import argparse

from conductor_md.cli.options import add_library_options, open_conductor
from conductor_md.cli.output import print_json, style
from conductor_md.project.errors import ConductorError

GROUP = "tune"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cases", nargs="?", metavar="FILE", help="default: .conductor/registry/cases.md")
    parser.add_argument(
        "--since", default="HEAD", metavar="COMMIT", help="compare ROUTING.md with this commit's"
    )
    parser.add_argument(
        "--min", type=float, default=1.0, metavar="SHARE", help="the share that must pass (1)"
    )
    parser.add_argument("--semantic", action="store_true", help="also compare by meaning")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_library_options(parser)


def run(args: argparse.Namespace) -> int:
    if not 0 <= args.min <= 1:
        raise ConductorError("--min is a share from 0 to 1, such as 0.9")
    trials = open_conductor(args).evaluate(args.cases, since=args.since)
    changed = [trial for trial in trials if trial.before not in (None, trial.now)]
    failed = [trial for trial in trials if trial.faults]
    passed = len(trials) - len(failed)
    if args.json:
        print_json({"passed": passed, "failed": len(failed), "changed": len(changed), "cases": trials})
    else:
        for trial in changed:
            print(style("changed", "yellow"), style(f"line {trial.line}: {trial.task[:80]!r}"))
            print(style(f"    was {trial.before}\n    now {trial.now}"))
        for trial in failed:
            print(style("failed", "red"), style(f"line {trial.line}: {trial.task[:80]!r}"))
            print(*(style(f"    {fault}") for fault in trial.faults), sep="\n")
        compared = f"ROUTING.md changed {len(changed)} since {args.since}"
        if trials[0].before is None:
            compared = f"{args.since} has no ROUTING.md to compare with"
        print(style(f"{passed} of {len(trials)} cases pass; {compared}."))
    return int(passed / len(trials) < args.min)
