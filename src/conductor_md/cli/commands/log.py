"""Show the session's events, or check that none was edited."""

import argparse

from conductor_md.cli.governed import add_common, add_repeated, load, one_line, report
from conductor_md.cli.output import print_json, print_table
from conductor_md.project.errors import ConductorError

GROUP = "inspect"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--verify", action="store_true", help="check every log's hash chain; exit 1 if broken"
    )
    add_repeated(parser, "--type", "TYPE", "only events of this type")
    parser.add_argument("--last", type=int, metavar="N", help="only the last N events")
    add_common(parser)


def run(args: argparse.Namespace) -> int:
    conductor = load(args, existing=True)
    if args.verify:
        problems = conductor.verify_log()
        intact = all(problem.severity != "error" for problem in problems)
        lines = [*map(str, problems), "The hash chain is intact." if intact else "The hash chain is broken."]
        return report(args, {"intact": intact, "problems": problems}, "\n".join(lines), 0 if intact else 1)
    if args.last is not None and not 0 <= args.last < 2**31:
        raise ConductorError(f"--last cannot be {args.last}; give a number of events")
    events = conductor.events(*args.type, last=args.last)
    if args.json:
        for event in events:
            print_json(event)
    else:
        print_table(
            ["#", "Time (UTC)", "Event", "Data"], ((e.seq, e.at[:19], e.type, _brief(e.data)) for e in events)
        )
    return 0


def _brief(data: dict[str, object]) -> str:
    return one_line(
        "  ".join(f"{key}={value}" for key, value in data.items() if value or value is False), 160
    )
