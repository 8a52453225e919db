"""Options that several commands share."""

import argparse
import os
import sys
from typing import TYPE_CHECKING, Any

from conductor_md.project.errors import ConductorError
from conductor_md.project.paths import inside

if TYPE_CHECKING:
    from conductor_md.conductor.api import Conductor


def add_library_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--library", action="append", default=[], metavar="DIR", help="also use this library")
    parser.add_argument("--no-builtin", action="store_true", help="leave out the kit's roles and workflows")


def add_task_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", nargs="*", metavar="TASK", help="what to do; - reads it from standard input")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument(
        "--path", action="append", default=[], metavar="FILE", help="a file the task concerns"
    )
    parser.add_argument("--role", action="append", default=[], metavar="ID", help="use this role")
    parser.add_argument("--mode", help="plan, ask, execute or review")
    parser.add_argument("--workflow", metavar="ID", help="use this workflow")
    parser.add_argument("--profile", metavar="NAME", help="apply this profile's gates")
    parser.add_argument("--semantic", action="store_true", help="also compare by meaning, with a local model")
    add_library_options(parser)


def open_conductor(args: argparse.Namespace) -> "Conductor":
    from conductor_md.conductor.api import Conductor

    return Conductor.load(
        libraries=getattr(args, "library", ()),
        builtin=not getattr(args, "no_builtin", False),
        semantic=getattr(args, "semantic", False),
        progress=show_progress,
    )


def task_text(args: argparse.Namespace) -> str:
    from conductor_md.routing.parsing import MAX_TASK_CHARS

    if not args.task:
        raise ConductorError('give a task, as in "add rate limiting to the login API"')
    return sys.stdin.read(MAX_TASK_CHARS + 1) if args.task == ["-"] else " ".join(args.task)


def task_choices(args: argparse.Namespace, conductor: "Conductor") -> dict[str, Any]:
    """The keyword arguments of `route`. A `--path` is taken from the working directory."""
    paths = [inside(conductor.root, os.path.abspath(path)) or path for path in args.path]
    return {
        "paths": paths,
        "roles": args.role,
        "mode": args.mode,
        "workflow": args.workflow,
        "profile": args.profile,
    }


def show_progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
