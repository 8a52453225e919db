"""Add, sync, list or remove libraries of roles."""

import argparse
from typing import TYPE_CHECKING

from conductor_md.cli.options import open_conductor
from conductor_md.cli.output import print_json, print_table, style, warn
from conductor_md.project.errors import ConductorError

if TYPE_CHECKING:
    from conductor_md.conductor.api import Conductor
    from conductor_md.registry.sources import LibraryInfo

GROUP = "setup"


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    add = actions.add_parser("add", help="fetch a library for this project and pin its commit")
    add.add_argument("source", help="agency-agents, gstack, voltagent, a git URL or a folder")
    add.add_argument("--name", help="what to call it in ids")
    add.add_argument("--commit", metavar="REVISION", help="the commit, tag or branch to pin")
    sync = actions.add_parser("sync", help="fetch the pinned commits, and fill a checkout's submodules")
    sync.add_argument("names", nargs="*", metavar="NAME", help="only these")
    actions.add_parser("list", help="show each library's pin and state").add_argument(
        "--json", action="store_true", help="print JSON"
    )
    actions.add_parser("remove", help="forget a library and delete its clone").add_argument("name")


def run(args: argparse.Namespace) -> int:
    conductor = open_conductor(args)
    if args.action == "sync":
        return _sync(conductor, args.names)
    if args.action == "add":
        added = conductor.add_library(args.source, name=args.name, commit=args.commit)
        ids = [role.id for role in conductor.roles()] + [one.id for one in conductor.workflows()]
        found = sum(id.startswith(f"{added.name}/") for id in ids)
        print(style(f"Added {added.name} ({_state(added)}): {found} roles and workflows."))
    elif args.action == "remove":
        conductor.remove_library(args.name)
        print(style(f"Removed {args.name}."))
    elif args.json:
        print_json(conductor.libraries())
    else:
        print_table(
            ["Name", "State", "Source"],
            [(one.name, _state(one), one.source) for one in conductor.libraries()],
        )
    return 0


def _sync(conductor: "Conductor", names: list[str]) -> int:
    # An installed package has no submodules to fill, and nothing is added unasked.
    names = names or [one.name for one in conductor.libraries() if one.added or one.folder.is_dir()]
    if not names:
        print("Nothing to sync. Add a library, as in `conductor library add agency-agents`.")
    code = 0
    for name in names:
        try:
            print(style(f"{name}: {_state(conductor.sync_library(name))}"))
        except ConductorError as error:
            warn(f"{name}: {error}")
            code = 2
    return code


def _state(library: "LibraryInfo") -> str:
    if not library.present:
        return "not fetched" if library.commit else "missing"
    if not library.commit:
        return "read in place"
    pin = f"pinned at {library.commit[:12]}"
    return pin if library.checked_out == library.commit else f"{pin}, but holds something else"
