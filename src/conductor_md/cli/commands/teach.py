"""Send tasks like this one to a role from now on."""

import argparse

from conductor_md.cli.options import add_library_options, open_conductor, task_text
from conductor_md.cli.output import style, warn

GROUP = "tune"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", nargs="+", metavar="TASK")
    parser.add_argument(
        "--role", action="append", required=True, metavar="ID", help="the right role, or none"
    )
    add_library_options(parser)


def run(args: argparse.Namespace) -> int:
    task, conductor = task_text(args), open_conductor(args)
    path = conductor.teach(task, args.role)
    print(style(f"Saved in {path.relative_to(conductor.root).as_posix()}."))
    route = conductor.route(task, strict=False)
    if route.settled_by.startswith("ROUTING.md"):
        roles = ", ".join(role.id for role in route.roles) or "no role"
        warn(f"a rule comes first and still sends this task to {roles} ({route.settled_by})")
    return 0
