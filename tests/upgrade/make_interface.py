"""Write down the interface of the release that is installed in the running Python.

    PATH/TO/bin/python tests/upgrade/make_interface.py tests/upgrade/interface.json

Run it at each release, once the tests pass with the file as it is: it may only grow.
"""

import argparse
import io
import json
import os
import re
import sys
import tempfile
from contextlib import redirect_stdout, suppress
from itertools import product
from pathlib import Path
from unittest.mock import patch

import interface
from stored import FIRST, Upgraded, isolate

from conductor_md.cli import main


def parser_of(command):
    with patch.object(argparse.ArgumentParser, "parse_args", autospec=True, side_effect=SystemExit) as parse:
        with suppress(SystemExit):
            main([command, "--help"])
        return parse.call_args.args[0]


def values(action):
    """The ways to give an argument its value."""
    if action.choices:
        return list(action.choices)
    return [{0: "", "*": "1 1", "+": "1 1"}.get(action.nargs, "1")]


def usages(parser):
    """The least that *parser* accepts, and that with each of its other arguments."""
    actions = [action for action in parser._actions if action.dest != "help"]  # noqa: SLF001
    for action in actions:
        if action.nargs == argparse.PARSER:
            return [f"{name} {line}" for name, inner in action.choices.items() for line in usages(inner)]
    forms = {
        one: [f"{flag} {value}" for flag in one.option_strings or [""] for value in values(one)]
        for one in actions
    }
    needed = [one for one in actions if one.required and one.nargs != "*"]
    places = [one for one in actions if not one.option_strings and one not in needed]
    least = [" ".join(words) for words in product(*(forms[one] for one in needed))]
    most = [" ".join(words) for words in product(*(forms[one] for one in places))]
    flags = [form for one in actions if one not in (*needed, *places) for form in forms[one]]
    return [*least, *(f"{least[0]} {more}" for more in (*most, *flags))]


def command_lines():
    with redirect_stdout(io.StringIO()) as overview:
        main(["--help"])
    names = sorted(re.findall(r"^  (\w+) ", overview.getvalue(), re.MULTILINE))
    return {
        name: list(dict.fromkeys(" ".join(line.split()) for line in usages(parser_of(name))))
        for name in names
    }


def describe():
    found = {"commands": command_lines(), "names": interface.names()}
    with tempfile.TemporaryDirectory() as scratch:
        isolate(Path(scratch, "home"))
        for tour in (interface.results, interface.answers):
            project = Upgraded(FIRST, Path(scratch, tour.__name__).resolve())
            os.chdir(project.root)
            found[tour.__name__] = tour(project)
    return found


def one_entry_a_line(parts):
    def part(entries):
        return ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())

    return (
        "{\n"
        + ",\n".join(f' "{name}": {{\n{part(entries)}\n }}' for name, entries in parts.items())
        + "\n}\n"
    )


if __name__ == "__main__":
    Path(sys.argv[1]).absolute().write_text(one_entry_a_line(describe()))
