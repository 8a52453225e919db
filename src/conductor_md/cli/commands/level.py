"""Show or set how much Conductor does in this project.

automatic: it picks roles and briefs the agent. on-request: it does so only when you ask for a role, a mode
or a workflow; gates and the budget still hold. off: it neither routes nor gates.
The level is kept in .conductor/settings.md. "conductor on request" in a chat sets it for that chat alone.
"""

import argparse

from conductor_md.cli.output import print_json
from conductor_md.project.errors import ConductorError
from conductor_md.project.root import Project
from conductor_md.project.settings import LEVELS, load_settings, set_level

GROUP = "decide"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("level", nargs="?", type=str.lower, choices=LEVELS)
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    project = Project.find()
    if not project.home.is_dir():
        raise ConductorError("this project is not set up; run `conductor init` first")
    if args.level:
        set_level(project, args.level)
    level = load_settings(project).level
    if args.json:
        print_json({"level": level})
    else:
        print(f"The project's level is {level}.")
    return 0
