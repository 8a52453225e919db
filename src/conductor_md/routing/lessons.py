"""Corrections that the user taught, kept in `.conductor/registry/taught.md`."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from conductor_md.project.cache import compiled
from conductor_md.project.errors import ConductorError, Problem
from conductor_md.project.markdown import read_layers
from conductor_md.project.root import Project
from conductor_md.project.secrets import load_secrets
from conductor_md.project.tables import read_rows
from conductor_md.project.words import terms
from conductor_md.registry.registry import Registry
from conductor_md.routing.rules import add_row, means_no_role

FILE = "registry/taught.md"
SIMILAR = 0.4
MAX_CHARS = 600
_COLUMNS = ("task", "role")
_OPENING = """---
format: 1
---
# Taught routes

A task like one of these goes to its role, or to `none`; a later row wins. Edit or delete rows freely.
"""


class Lesson(NamedTuple):
    line: int
    task: str
    roles: Sequence[str]
    terms: Sequence[str]


def load_lessons(project: Project, registry: Registry) -> tuple[list[Lesson], list[Problem]]:
    if not (sources := project.own(FILE)):
        return [], []
    value, problem = compiled(project, "taught", sources, _parse)
    lessons, problems = [], [problem] if problem else []
    for lesson in map(Lesson._make, value):
        names = [name for name in lesson.roles if not means_no_role(name, registry.roles)]
        unknown = [name for name in names if len(registry.roles.find(name)) != 1]
        problems += [
            Problem(str(sources[0]), lesson.line, *registry.roles.complaint(name)) for name in unknown
        ]
        lessons += [] if unknown else [lesson]
    return lessons, problems


def nearest(
    lessons: Sequence[Lesson], text: str, rarity: Callable[[set[str]], dict[str, float]]
) -> Lesson | None:
    """The lesson most like *text*, by the cosine of their terms, if it is like enough."""
    said = set(terms(text[:MAX_CHARS]))
    near = [lesson for lesson in lessons if not said.isdisjoint(lesson.terms)]
    weights = rarity(said.union(*(lesson.terms for lesson in near))) if near else {}

    def similarity(lesson: Lesson) -> float:
        taught = set(lesson.terms)
        shared, mine, theirs = (
            math.fsum(weights[t] ** 2 for t in ts) for ts in (said & taught, said, taught)
        )
        # One word in common is chance, unless it is all that was taught.
        return shared / math.sqrt(mine * theirs) if len(said & taught) > 1 or len(taught) == 1 else 0

    best = max(reversed(near), key=similarity, default=None)
    return best if best and similarity(best) >= SIMILAR else None


def add_lesson(project: Project, task: str, roles: Sequence[str]) -> Path:
    task = " ".join(load_secrets(project).redact(task).split())[:MAX_CHARS]
    task = "".join(c for c in task.replace("`", "'").replace("\\", "/") if c.isprintable() and c != "｜")
    if not terms(task):
        raise ConductorError("the task has no word that routing could know it by")
    return add_row(project, FILE, _OPENING, _COLUMNS, {"task": task, "role": ", ".join(roles)})


def _parse(sources: Sequence[Path]) -> list[Lesson]:
    lessons = []
    for document in read_layers(sources):
        for row in read_rows(document.sections, _COLUMNS):
            if not (row.text("task") and row.items("role")):
                raise row.error("this row lacks its task or its role", "fill in both")
            lessons.append(Lesson(row.line, row.text("task"), row.items("role"), terms(row.text("task"))))
    return lessons
