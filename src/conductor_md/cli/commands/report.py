"""Write a session as one self-contained HTML page."""

import argparse
from pathlib import Path

from conductor_md.cli.output import print_json, style
from conductor_md.project.errors import ConductorError

GROUP = "inspect"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--session", metavar="ID", help="default: the latest")
    parser.add_argument("--output", type=Path, metavar="FILE", help="default: .conductor/state/report.html")
    parser.add_argument("--json", action="store_true", help="print the path as JSON")


def run(args: argparse.Namespace) -> int:
    from conductor_md.conductor.reporting import Reporting
    from conductor_md.project.files import write_atomically

    if args.output and args.output.suffix.lower() not in (".html", ".htm"):
        raise ConductorError(f"{args.output} would be overwritten with HTML; give a name that ends in .html")
    conductor = Reporting.load(session=args.session)
    page = conductor.report()
    path = (args.output or conductor._project.local_dir("state") / "report.html").absolute()
    write_atomically(path, page)
    if args.json:
        print_json({"path": path})
    else:
        print(style(f"Wrote {path.as_uri()}"))
    return 0
