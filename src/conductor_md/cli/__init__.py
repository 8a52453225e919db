"""The command line: parse, call, print.

A command is a function `run_NAME` in the module that `COMMANDS` names, and its docstring is its help.
This entry point imports only the module that is asked for.
"""

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, NoReturn

from conductor_md import __version__
from conductor_md.project.errors import ConductorError, suggest
from conductor_md.project.root import LAUNCHER

if TYPE_CHECKING:
    from conductor_md.cli.options import Command

DAILY = ("status", "route", "approve", "deny", "rollback", "pause")
#: Each module's heading in the help, and its commands.
COMMANDS = {
    "setup": ("Set up", "init doctor uninstall model"),
    "route": ("Look at roles and prompts", "route bundle"),
    "roles": ("Look at roles and prompts", "roles show role library"),
    "tuning": ("Tune routing", "teach eval lint scaffold cards"),
    "decisions": (
        "Decide, as the user",
        "approve deny intervene accept override waive level pause trust rollback incident",
    ),
    "workflows": ("Run workflows", "run next watch collect"),
    "records": ("See what happened", "status cost log report session"),
    "work": ("For the agent: do a task", "start verify finish resume handoff decide note propose map"),
    "agents": ("For the agent: gates and hosts", "gate hook mcp"),
}
_MODULES = {name: module for module, (_, names) in COMMANDS.items() for name in names.split()}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code: 2 for a mistake the user can mend."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    if argv is None:
        _set_up_process()
    if arguments[:1] == ["hook"] and len(arguments) > 1 and not arguments[1].startswith("-"):
        # Runs before every tool call, so it skips argparse.
        from conductor_md.hooks import main as hook

        return hook(arguments[1:])
    try:
        code = _dispatch(arguments)
        sys.stdout.flush()
        return code
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ConductorError, OSError) as error:
        from conductor_md.cli.output import warn

        warn(error)
        return 2
    except Exception as error:  # as when a submodule was updated, and its environment was not
        from conductor_md.install.dependencies import explain

        if not (problems := explain(error)):
            raise
        print(*(f"conductor: {problem}" for problem in problems), sep="\n", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def launch() -> NoReturn:
    """Run the command that a project's launcher was given, with the project's root in CONDUCTOR_ROOT."""
    os.environ["CONDUCTOR_COMMAND"] = _agent_command(os.environ.pop("CONDUCTOR_ROOT"))
    code = main()
    if sys.argv[1:2] == ["hook"]:  # all is on the disk, and the host should not wait for the teardown
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)
    sys.exit(code)


def find_command(name: str) -> "Command":
    if name not in _MODULES:
        raise ConductorError(f"unknown command {name!r}; {suggest(name, _MODULES)} (see `conductor --help`)")
    command: Command = getattr(import_module(f"{__name__}.{_MODULES[name]}"), f"run_{name}")
    return command


def groups() -> dict[str, list[str]]:
    """The commands under each heading of the help, with the daily ones first."""
    found = {"Every day": list(DAILY)}
    for title, names in COMMANDS.values():
        found.setdefault(title, []).extend(name for name in names.split() if name not in DAILY)
    return found


def _set_up_process() -> None:
    # By default a tenth of a hook's time goes to looking for garbage among freshly imported modules.
    gc.set_threshold(100_000)
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8-sig" if stream is sys.stdin else "utf-8", errors="replace")


def _agent_command(root: str) -> str:
    """How an agent's shell starts this Conductor, from any folder."""
    name = "conductor.exe" if sys.platform == "win32" else "conductor"
    places = (os.path.join(folder, name) for folder in os.environ.get("PATH", "").split(os.pathsep))
    first = next(filter(os.path.isfile, places), None)
    if first and os.path.realpath(first) == os.path.realpath(Path(sys.executable).with_name(name)):
        return "conductor"
    path = os.path.abspath(os.path.join(root, LAUNCHER)).replace(os.sep, "/")
    if not all(letter.isalnum() or letter in "/._-:" for letter in path):
        return ("" if os.access(path, os.X_OK) else "sh ") + quote(path)
    return path if os.access(path, os.X_OK) else f"sh {path}"


def _dispatch(arguments: list[str]) -> int:
    name, *rest = arguments or ["--help"]
    if name == "help" and rest:
        name, rest = rest[0], ["--help"]
    if name in ("-h", "--help", "help"):
        print(_overview())
    elif name == "--version":
        print(f"conductor-md {__version__}")
    else:
        command = find_command(name)
        return command.run(command.parser(name).parse_args(rest))
    return 0


def _overview() -> str:
    lines = ["usage: conductor COMMAND [options]", "", "Routes a task to the fewest roles, behind gates."]
    lines += ["To begin, run `conductor init` in your project."]
    for title, names in groups().items():
        lines += ["", f"{title}:", *(f"  {name:11}{find_command(name).summary}" for name in names)]
    return "\n".join([*lines, "", "`conductor COMMAND --help` describes one command."])
