"""Open, list or resolve incidents; a P0 halts other work."""

import argparse

from conductor_md.cli.governed import add_common, add_signature, load, print_waiting, report

GROUP = "decide"


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    opening = actions.add_parser("open", help="report an incident", allow_abbrev=False)
    opening.add_argument("title", help="what is wrong")
    opening.add_argument("--severity", default="P1", help="P0, P1 (the default), P2 or P3")
    resolving = actions.add_parser("resolve", help="close an incident", allow_abbrev=False)
    resolving.add_argument("id")
    add_signature(resolving)
    for action in (opening, resolving, actions.add_parser("list", help="the open ones", allow_abbrev=False)):
        add_common(action)


def run(args: argparse.Namespace) -> int:
    conductor = load(args)
    if args.action == "open":
        id = conductor.open_incident(args.title, severity=args.severity)
        halt = " Other work is halted; a task that names this id goes on." * (args.severity.upper() == "P0")
        return report(args, {"id": id}, f"Opened incident {id}.{halt}")
    if args.action == "resolve":
        resolved = conductor.resolve_incident(args.id, why=args.why, by=args.by)
        return report(args, resolved, f"Resolved {resolved.id}: {resolved.subject}")
    incidents = [item for item in conductor.waiting() if item.kind == "incident"]
    if args.json or not incidents:
        return report(args, incidents, "No incident is open.")
    print_waiting(incidents)
    return 0
