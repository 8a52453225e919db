"""Send tasks like this one to a role from now on."""

import argparse

from conductor_md.cli.options import add_library_options, open_conductor, task_text
from conductor_md.cli.output import style, warn

GROUP = "tune"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", nargs="+", metavar="TASK")
    parser.add_argument("--role", action="append", required=True, metavar="ID", help="the right role")
    add_library_options(parser)


def run(args: argparse.Namespace) -> int:
    task, conductor = task_text(args), open_conductor(args)
    path = conductor.teach(task, args.role)
    print(style(f"Saved in {path.relative_to(conductor.root).as_posix()}."))
    for role in conductor.route(task, strict=False).roles:
        if role.why.startswith("ROUTING.md"):
            warn(f"a rule comes first and still sends this task to {role.id} ({role.why})")
    return 0
