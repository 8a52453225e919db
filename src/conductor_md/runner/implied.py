"""Subtasks that a requirement implies, by the rules of governance/subtasks.md."""

from collections.abc import Sequence
from typing import NamedTuple

from conductor_md.governance.sensitivity import mentions
from conductor_md.project.errors import suggest
from conductor_md.project.markdown import read_document
from conductor_md.project.root import Project
from conductor_md.project.tables import read_rows
from conductor_md.runner.fields import slug
from conductor_md.runner.model import AUTO, Step, downstream


class Implication(NamedTuple):
    id: str
    when: tuple[str, ...]
    unless: tuple[str, ...]
    adds: str
    first: bool
    role: str


def read_implications(project: Project) -> list[Implication]:
    """The kit's rules and the project's. A row replaces its namesake, and one that adds nothing drops it."""
    rules = {}
    for document in map(read_document, project.layers("governance/subtasks.md")):
        document.check_format()
        for row in read_rows(document.sections, ["subtask"], ["when", "unless", "adds", "comes", "role"]):
            id, adds, comes = (
                slug(row.text("subtask")),
                row.text("adds"),
                row.text("comes").lower() or "after",
            )
            when, unless = ([word.lower() for word in row.items(column)] for column in ("when", "unless"))
            if comes not in ("before", "after"):
                raise row.error(f"a subtask cannot come {comes!r}", suggest(comes, ["before", "after"]))
            if not id or (adds and not when):
                raise row.error("this rule is not whole", "fill in Subtask and When")
            role = row.text("role") or AUTO
            rules[id] = Implication(id, tuple(when), tuple(unless), adds, comes == "before", role)
    return [rule for rule in rules.values() if rule.adds]


def with_implied(tasks: Sequence[Step], rules: Sequence[Implication]) -> list[Step]:
    """Apply each rule once, in order, so that a later rule sees what an earlier one added."""
    tasks = list(tasks)
    for rule in rules:
        causes = [task.id for task in tasks if mentions(task.text, rule.when)]
        if not causes or any(task.id == rule.id or mentions(task.text, rule.unless) for task in tasks):
            continue
        added = Step(rule.id, rule.adds[:100], rule.adds, rule.role, must_change=False)
        if rule.first:
            waiting = downstream(tasks, causes)
            tasks = [added, *(t._replace(after=(*t.after, rule.id)) if t.id in waiting else t for t in tasks)]
        else:
            tasks.append(added._replace(after=tuple(causes)))
    return tasks
