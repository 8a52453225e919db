"""Printing problems as compilers do."""

import os
from collections.abc import Sequence

from conductor_md.cli.output import print_json, style
from conductor_md.project.errors import Problem


def report(problems: Sequence[Problem], *, as_json: bool) -> int:
    """Print *problems* and return the exit code: 1 if any is an error."""
    errors = sum(problem.severity == "error" for problem in problems)
    if as_json:
        print_json(problems)
        return int(errors > 0)
    for path, line, cause, remedy, severity in problems:
        label = style(severity, "red" if severity == "error" else "yellow")
        where = style(f"{path.removeprefix(os.getcwd() + os.sep)}:{line}", "bold")
        print(f"{where}: {label}: {style(cause)}" + style(remedy and f"; {remedy}"))
    print(f"errors: {errors}, warnings: {len(problems) - errors}" if problems else "No problems.")
    return int(errors > 0)
