"""Printing: colour in a terminal, plain in a pipe."""

import json
import os
import sys
from collections.abc import Iterable, Sequence

from conductor_md.project.values import plain

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_CONTROL = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)])


def style(text: object, name: str = "") -> str:
    """*text* without control characters of its own, in the style *name* if a terminal shows it."""
    clean = str(text).translate(_CONTROL)
    coloured = name and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return f"\x1b[{_STYLES[name]}m{clean}\x1b[0m" if coloured and os.environ.get("TERM") != "dumb" else clean


def print_json(value: object) -> None:
    """One line of JSON."""
    print(json.dumps(plain(value), ensure_ascii=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns; in a terminal the last one is cut to fit."""
    table = [list(header), *([" ".join(style(cell).split()) for cell in row] for row in rows)]
    widths = [max(len(row[column]) for row in table) for column in range(len(header) - 1)]
    limit = (os.get_terminal_size().columns or None) if sys.stdout.isatty() else None
    for number, row in enumerate(table):
        line = "  ".join([*map(str.ljust, row, widths), row[-1]]).rstrip()
        print(style(line[:limit], "" if number else "bold"))


def warn(message: object) -> None:
    print(f"conductor: {style(message)}", file=sys.stderr)
