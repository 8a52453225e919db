"""How the map treats each file, as business/CODE_MAP.md says."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from conductor_md.project.cache import compiled
from conductor_md.project.errors import Problem, suggest
from conductor_md.project.paths import matches
from conductor_md.project.root import Project

FILE = "business/CODE_MAP.md"
KINDS = ("code", "test", "text", "name", "skip")


class Kinds(NamedTuple):
    rows: list[tuple[str, float, list[str]]]
    problem: Problem | None

    def of(self, path: str) -> tuple[str, float]:
        """The kind and weight of the first row that fits *path*."""
        lowered = f"/{path.lower()}"
        for kind, weight, globs in self.rows:
            if any(fits(lowered, glob) for glob in globs):
                return kind, weight
        return "skip", 0


def load_kinds(project: Project) -> Kinds:
    return Kinds(*compiled(project, "code-kinds", project.layers(FILE), _parse))


def fits(lowered: str, glob: str) -> bool:
    """`matches` for a lower-case path after a slash. Most globs are ruled out without being compiled."""
    return any(literal in lowered and matches(lowered[1:], [form]) for literal, form in _forms(glob))


@cache
def _forms(glob: str) -> list[tuple[str, str]]:
    """The glob for each choice in its first braces, after the longest text that a match must hold."""
    head, _, rest = glob.lower().partition("{")
    choices, closed, tail = rest.partition("}")
    forms = [head + choice + tail for choice in choices.split(",")] if closed else [glob.lower()]
    return [(max(re.split(r"^\./|\{.*\}|[*?/\\]", form), key=len), form) for form in forms]


def _parse(sources: Sequence[Path]) -> list[tuple[str, float, tuple[str, ...]]]:
    from conductor_md.project.markdown import read_document
    from conductor_md.project.tables import read_rows

    rows = []
    for document in map(read_document, reversed(sources)):
        document.check_format()
        for row in read_rows(document.sections, ["kind", "files"], ["weight"]):
            kind, weight = row.text("kind").lower(), row.text("weight") or "1"
            if kind not in KINDS:
                raise row.error(f"unknown kind {kind!r}", suggest(kind, KINDS))
            if not re.fullmatch(r"\d{0,3}\.?\d+", weight):
                raise row.error(f"the weight {weight!r} is not a number", "write one such as 0.5")
            rows.append((kind, float(weight), row.items("files")))
    return rows
