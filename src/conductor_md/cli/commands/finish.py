"""Finish the task, with the status that the evidence supports.

A claim of success is verified. Exits 0 for DONE and DONE_WITH_CONCERNS, else 1.
"""

import argparse

from conductor_md.cli.governed import add_common, load, report

GROUP = "work"


def configure(parser: argparse.ArgumentParser) -> None:
    statuses = "DONE (the default), DONE_WITH_CONCERNS, NEEDS_CONTEXT, FAILED or BLOCKED"
    parser.add_argument("--status", default="DONE", help=statuses)
    parser.add_argument("--summary", default="", help="what was done, or what went wrong")
    add_common(parser, task=True)


def run(args: argparse.Namespace) -> int:
    outcome = load(args).finish(args.status, summary=args.summary, task=args.task)
    lines = [f"Task {outcome.task}: {outcome.status}", *(f"  {reason}" for reason in outcome.reasons)]
    if outcome.role:
        lines.append(f"It goes on with {outcome.role}; load that role with `conductor show {outcome.role}`.")
    if outcome.request:
        lines.append(f"The user can let it go on with `conductor approve {outcome.request}`.")
    return report(args, outcome, "\n".join(lines), 0 if outcome.status.startswith("DONE") else 1)
