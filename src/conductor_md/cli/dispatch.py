"""Finding a command's module and handing it the arguments.

A command module has a docstring whose first line is its summary, a `GROUP`, `configure(parser)`
and `run(args) -> int`. Only the module that is asked for is imported.
"""

import argparse
import os
from importlib import import_module
from types import ModuleType

from conductor_md import __version__
from conductor_md.project.errors import ConductorError, suggest

GROUPS = {
    "setup": "Set up",
    "route": "Route a task",
    "tune": "Tune routing",
    "work": "Do and check the work",
    "decide": "Decide, as the user",
    "workflows": "Run workflows",
    "inspect": "See what happened",
    "hosts": "Called by IDE agents",
}


def dispatch(arguments: list[str]) -> int:
    name, *rest = arguments or ["--help"]
    if name == "help" and rest:
        name, rest = rest[0], ["--help"]
    if name in ("-h", "--help", "help"):
        print(_overview())
        return 0
    if name == "--version":
        print(f"conductor-md {__version__}")
        return 0
    if name not in _names():
        raise ConductorError(f"unknown command {name!r}; {suggest(name, _names())} (see `conductor --help`)")
    command = _module(name)
    # An abbreviated flag that works today would break when a longer one is added.
    parser = argparse.ArgumentParser(f"conductor {name}", description=command.__doc__, allow_abbrev=False)
    command.configure(parser)
    code: int = command.run(parser.parse_args(rest))
    return code


def _names() -> list[str]:
    files = os.listdir(os.path.join(os.path.dirname(__file__), "commands"))
    return sorted(file.removesuffix(".py") for file in files if file[0] != "_" and file.endswith(".py"))


def _module(name: str) -> ModuleType:
    return import_module(f"conductor_md.cli.commands.{name}")


def _overview() -> str:
    lines = ["usage: conductor COMMAND [options]", "", "Routes a task to the fewest roles, behind gates."]
    modules = {name: _module(name) for name in _names()}
    for group, title in GROUPS.items():
        lines += ["", f"{title}:"]
        for name, module in modules.items():
            if group == module.GROUP:
                lines.append(f"  {name:11}{(module.__doc__ or '').splitlines()[0]}")
    return "\n".join([*lines, "", "`conductor COMMAND --help` describes one command."])
