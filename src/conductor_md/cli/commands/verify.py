"""Check a task's work: diff, checks and acceptance criteria.

With no task open it checks all uncommitted work. Exits 1 unless the status is DONE.
"""

import argparse
import sys
from textwrap import indent
from typing import TYPE_CHECKING

from conductor_md.cli.output import print_json, style, warn

if TYPE_CHECKING:
    from conductor_md.verify.verdict import Verdict

GROUP = "work"
_COLOURS = {"passed": "green", "DONE": "green", "skipped": "dim", "failed": "red", "FAILED": "red"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--task", metavar="ID", help="default: the current task")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--cheap", action="store_true", help="skip the costlier checks")
    which.add_argument("--check", action="append", default=[], metavar="NAME", help="run only this check")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    from conductor_md.conductor.verifying import Verifying
    from conductor_md.verify.verdict import NOT_RUN

    conductor = Verifying.load(progress=warn if sys.stderr.isatty() else None)
    verdict = conductor.verify(args.task, cheap=args.cheap, checks=args.check)
    if args.json:
        print_json(verdict)
    else:
        print_verdict(verdict)
    return int(any(not reason.startswith(NOT_RUN) for reason in verdict.reasons))


def print_verdict(verdict: "Verdict") -> None:
    for result in (*verdict.results, *verdict.criteria):
        outcome = style(f"{result.outcome:11}", _COLOURS.get(result.outcome, "yellow"))
        details = [result.command] * (result.command not in result.name) + [f"{result.seconds:.1f} s"] * bool(
            result.log
        )
        print(f"{outcome}{style(result.name)}  {style(', '.join(details), 'dim')}".rstrip())
        if result.log and result.outcome != "passed":
            print(indent(style(f"{result.summary}\nwhole output: {result.log}"), " " * 11))
        elif result.blocks:
            print(indent(style(result.summary), " " * 11))
    count = len(verdict.changed)
    changed = f", {count} file{'s' * (count != 1)} changed" if verdict.tree else ""
    print(f"{style(verdict.status, _COLOURS.get(verdict.status, 'yellow'))} ({verdict.drift}{changed})")
    for reason in verdict.reasons:
        print(f"- {style(reason)}")
