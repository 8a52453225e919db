"""List, start, end or archive sessions."""

import argparse

from conductor_md.cli.governed import add_common, load, report
from conductor_md.cli.output import print_json, print_table

GROUP = "inspect"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", default="list", choices=["list", "start", "end", "archive"])
    parser.add_argument("--days", type=float, default=30, help="archive those unused this long (default: 30)")
    add_common(parser)


def run(args: argparse.Namespace) -> int:
    conductor = load(args)
    if args.action == "start":
        return report(args, {"session": (id := conductor.start_session())}, f"Started session {id}.")
    if args.action == "end":
        return report(args, {"session": (id := conductor.end_session())}, f"Ended session {id}.")
    if args.action == "archive":
        ids = conductor.archive_sessions(days=args.days)
        return report(args, {"archived": ids}, f"Sessions archived: {len(ids)}.")
    sessions = conductor.sessions()
    if args.json:
        print_json(sessions)
    else:
        rows = (
            (
                s.id,
                s.state,
                s.host or "-",
                s.active[:16],
                s.events,
                f"${s.spent_usd:.2f} {_basis(s.measured)}",
            )
            for s in sessions
        )
        print_table(["Session", "State", "Host", "Last event (UTC)", "Events", "Spent"], rows)
    return 0


def _basis(measured: bool) -> str:
    return "measured" if measured else "estimated"
