"""What the commands that run workflows share."""

import argparse
import sys
from typing import TYPE_CHECKING

from conductor_md.cli.output import print_json, style

if TYPE_CHECKING:
    from conductor_md.conductor.api import Conductor
    from conductor_md.runner.report import Report


def add_executor(parser: argparse.ArgumentParser) -> None:
    about = "who does the steps: ide, api, claude, codex, gemini or a program of the project's"
    parser.add_argument("--with", dest="executor", metavar="EXECUTOR", help=about)
    parser.add_argument("--json", action="store_true", help="print JSON")


def load() -> "Conductor":
    """A conductor whose progress goes to stderr, a line at a time even when steps run side by side."""
    from conductor_md.conductor.api import Conductor

    return Conductor.load(
        progress=lambda text: print(style(text) + "\n", end="", file=sys.stderr, flush=True)
    )


def show(report: "Report", as_json: bool) -> int:
    print_json(report) if as_json else print(style(report))
    sys.stdout.flush()
    return report.exit_code
