"""Find mistakes in roles, rules, workflows and policy."""

import argparse

from conductor_md.cli.options import add_library_options, open_conductor
from conductor_md.cli.problems import report

GROUP = "tune"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_library_options(parser)


def run(args: argparse.Namespace) -> int:
    from conductor_md.runner.lint import workflow_problems

    conductor = open_conductor(args)
    return report(list(dict.fromkeys([*conductor.lint(), *workflow_problems(conductor)])), as_json=args.json)
