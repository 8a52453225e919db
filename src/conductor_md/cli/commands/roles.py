"""List the roles, or the workflows."""

import argparse

from conductor_md.cli.options import add_library_options, open_conductor
from conductor_md.cli.output import print_json, print_table, warn

GROUP = "route"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workflows", action="store_true", help="list the workflows instead")
    parser.add_argument("--json", action="store_true", help="print each one's fingerprint as JSON")
    add_library_options(parser)


def run(args: argparse.Namespace) -> int:
    conductor = open_conductor(args)
    found = conductor.workflows() if args.workflows else conductor.roles()
    for problem in conductor._registry.problems:
        warn(problem)
    if not args.json:
        print_table(["Id", "Description"], [(one.id, one.description) for one in found])
    elif args.workflows:
        print_json(found)
    else:
        print_json([{**role._asdict(), "fallbacks": conductor.fallbacks(role.id)} for role in found])
    return 0
