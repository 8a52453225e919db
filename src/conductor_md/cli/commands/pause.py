"""Stop routing and gating in this worktree, or start again.

Conductor's own commands and files stay protected. "pause conductor" in a chat pauses that chat alone.
"""

import argparse

from conductor_md.cli.output import print_json
from conductor_md.project.errors import ConductorError

GROUP = "decide"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--off", action="store_true", help="end the pause, in every chat")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    from conductor_md.hosts.hosted import Hosted

    conductor = Hosted.load()
    if not (conductor.root / ".conductor").is_dir():
        raise ConductorError("this project is not set up, so there is nothing to pause")
    conductor.pause(not args.off, everywhere=True)
    if args.json:
        print_json({"paused": conductor.is_paused()})
    elif args.off and conductor.is_paused():
        print("The pause is over, but the project's level is off. `conductor level automatic` turns it on.")
    else:
        print("Conductor is active." if args.off else "Paused. `conductor pause --off` turns it back on.")
    return 0
