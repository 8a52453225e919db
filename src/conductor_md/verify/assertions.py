"""The promptfoo assertions of governance/assertions.md."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from conductor_md.project.cache import compiled
from conductor_md.project.errors import Problem
from conductor_md.project.root import Project
from conductor_md.verify.policy import SCOPE_COLUMNS, Scope, slug

FILE = "governance/assertions.md"


class Assertion(NamedTuple):
    name: str
    type: str
    value: str
    scope: Scope


def load_assertions(project: Project) -> tuple[list[Assertion], Problem | None]:
    """The kit's assertions and the project's. With a problem, the last valid ones."""
    rows, problem = compiled(project, "assertions", project.layers(FILE), _parse)
    return [Assertion._make([*row[:-1], Scope(*row[-1])]) for row in rows], problem


def _parse(sources: Sequence[Path]) -> list[Assertion]:
    from conductor_md.project.markdown import read_document
    from conductor_md.project.tables import read_rows

    found = {}
    for document in map(read_document, sources):
        document.check_format()
        for row in read_rows(document.sections, ["assertion"], ["type", "value", *SCOPE_COLUMNS]):
            name, scope = row.text("assertion"), Scope.of(row)
            assertion = Assertion(name, slug(row.text("type")), row.text("value"), scope)
            if not name or not (assertion.type or scope.profiles == ["none"]):
                raise row.error("an assertion needs a name and a type", "such as not-regex or not-contains")
            if assertion.value.startswith(("file://", "package:")):
                raise row.error("a value here cannot load a file", "name a promptfoo config in checks.md")
            found[slug(name)] = assertion
    return list(found.values())
