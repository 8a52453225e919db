"""Markdown tables as people type them. A row is never dropped in silence."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from conductor_md.project.errors import FileError, suggest
from conductor_md.project.markdown import Section, split_list

_CELL = r"((?:\\.|`[^`]*`|[^|｜])*)[|｜]"
_RULER = r"[\s:|｜]*-[\s:|｜-]*"
_NOTHING = ("-", "–", "—")


class Row(NamedTuple):
    """One row; `cells` has every known column, empty where the table has none."""

    path: Path
    line: int
    cells: dict[str, str]

    def text(self, column: str) -> str:
        """A cell, less the backticks around it."""
        cell = self.cells[column]
        return cell.strip("`").strip() if cell.count("`") == 2 and cell[0] == cell[-1] == "`" else cell

    def items(self, column: str) -> tuple[str, ...]:
        return split_list(self.cells[column])

    def error(self, cause: str, remedy: str = "") -> FileError:
        return FileError(self.path, self.line, cause, remedy)


def read_rows(
    sections: Iterable[Section], required: Sequence[str], optional: Sequence[str] = ()
) -> list[Row]:
    """The rows of every table in *sections*. Columns are named in lower case and may come in any order."""
    known, rows = (*required, *optional), []
    for section in sections:
        header: list[str] = []
        last = -1
        lines = [cell for cell in section.lines() if "|" in cell.text or "｜" in cell.text]
        for (text, line), following in zip(lines, [*lines[1:], None], strict=False):
            cells = _cells(text)
            names = [_column(cell, known) for cell in cells]
            ruled = following is not None and bool(re.fullmatch(_RULER, following.text))
            opens = ruled and (not header or line > last + 1)
            if re.fullmatch(_RULER, text) or not any(cells):
                last = line
            elif opens or (len(names) > 1 and set(names) <= {*known, ""} and all(names[:2])):
                header, last = _checked(names, required, known, Row(section.path, line, {})), line
            elif text.lstrip()[0] in "|｜" or line == last + 1 or len(cells) == len(header):
                rows.append(_row(Row(section.path, line, dict.fromkeys(known, "")), header, cells))
                last = line
    return rows


def append_row(text: str, sections: Iterable[Section], known: Sequence[str], cells: dict[str, str]) -> str:
    """*text* with a row added to the last table in its *sections*, or to a new one if that lacks a column."""
    header: list[str] = []
    last = 0
    for line, number in (cell for section in sections for cell in section.lines() if "|" in cell.text):
        names = [_column(cell, known) for cell in _cells(line)]
        if len(names) > 1 and set(names) <= set(known):
            header, last = names, number
        elif header and (number == last + 1 or line.lstrip().startswith("|")):
            last = number
    newline = "\r\n" if "\r\n" in text else "\n"
    lines = (text if text.endswith("\n") else text + newline).split("\n")
    added = []
    if not {name for name, cell in cells.items() if cell} <= set(header):
        header, last = list(known), len(lines) - 1
        added = ["", f"| {' | '.join(map(str.capitalize, header))} |", "|---" * len(header) + "|"]
    escaped = (" ".join(cells.get(name, "").split()).replace("|", "\\|") for name in header)
    added.append(f"| {' | '.join(escaped)} |")
    lines[last:last] = [line + newline[:-1] for line in added]
    return "\n".join(lines)


def _cells(text: str) -> list[str]:
    text = text.strip()
    text = text[1:] if text[0] in "|｜" else text
    cells = re.findall(
        _CELL, text if text.endswith(("|", "｜")) and not text.endswith("\\|") else text + " |"
    )
    return [cell.strip().replace("\\|", "|") for cell in cells]


def _column(cell: str, known: Sequence[str]) -> str:
    name = " ".join(cell.strip("*_` :").lower().split())
    return next((form for form in (name, name + "s", name.removesuffix("s")) if form in known), name)


def _checked(names: list[str], required: Sequence[str], known: Sequence[str], at: Row) -> list[str]:
    for name in filter(None, names):
        if name not in known:
            raise at.error(f"unknown column {name!r}", suggest(name, known))
        if names.count(name) > 1:
            raise at.error(f"the column {name!r} appears twice", "keep one")
    for name in required:
        if name not in names:
            raise at.error(f"the table has no column {name!r}", "add it")
    return names


def _row(row: Row, header: list[str], cells: list[str]) -> Row:
    if not header:
        raise row.error("this row has no header above it", f"add `| {' | '.join(row.cells)} |`")
    if any(cells[len(header) :]) or any(cell and not name for name, cell in zip(header, cells, strict=False)):
        raise row.error("this row has more cells than the header names", "write a | inside a cell as \\|")
    row.cells.update((name, cell) for name, cell in zip(header, cells, strict=False) if cell not in _NOTHING)
    return row
