"""Get a run's next step, or hand in its result.

For the IDE agent. Begin with `conductor run WORKFLOW "TASK"`, do the step that it prints, and hand in
the result with `conductor next --result -`. Conductor checks it and prints the next step.
"""

import argparse
import os
import sys
from pathlib import Path

from conductor_md.cli.runs import load, show
from conductor_md.project.errors import ConductorError

GROUP = "workflows"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", nargs="?", help="a run's id; default: the open run")
    parser.add_argument("--result", metavar="TEXT", help="the result of the open step; - reads stdin")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    from conductor_md.project.files import write_atomically
    from conductor_md.runner.api import next_step
    from conductor_md.runner.engine import MAX_RESULT_CHARS
    from conductor_md.runner.headless import RESULT_FILE

    result = sys.stdin.read(MAX_RESULT_CHARS + 1) if args.result == "-" else args.result
    if result is not None and len(result) > MAX_RESULT_CHARS:
        raise ConductorError(f"the result is over the limit of {MAX_RESULT_CHARS:,} characters")
    if result is not None and (file := os.environ.get(RESULT_FILE)):
        write_atomically(Path(file), result)
        print("The result is kept. The run goes on when the user leaves this program.")
        return 0
    return show(next_step(load(), result, run=args.run), args.json)
