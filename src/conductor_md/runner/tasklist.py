"""A list or table of tasks, from a pipeline file or an agent, and the subtasks that they imply."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from conductor_md.governance.sensitivity import mentions
from conductor_md.project.errors import FileError, suggest
from conductor_md.project.markdown import Cell, Document, Section, read_layers
from conductor_md.project.root import Project
from conductor_md.project.tables import read_rows
from conductor_md.runner.model import AUTO, FIELDS, Step, downstream, fill, slug, with_fields

MAX_TASKS = 200
_SYNONYMS = {"depends on": "after", "needs": "after", "#": "id"}
_LABEL = r"[`*]*([\w.-]+|(?i:depends on|rejects to))[`*]*(?::\**\s|：)\s*"
_ITEM = re.compile(rf"(\s*)(?:[-*+•]|(\d+)[.)])\s+(?:\[([ xX])\]\s+)?(?:{_LABEL})?(.*)")
_FIELD = re.compile(r"\s*([A-Za-z][A-Za-z ]*?)\s*[:：]\s*(.*?)\s*")
_TRAILER = re.compile(r"(.*)[(（]\s*([A-Za-z][A-Za-z ]{0,15}[:：][^()（）]*)[)）][.。]?\s*", re.S)


class _Item(NamedTuple):
    id: str
    number: str
    text: str
    line: int
    fields: dict[str, Cell]
    parent: int | None = None
    done: bool = False


def read_tasks(document: Document, values: Mapping[str, str], allowed: Sequence[str] = FIELDS) -> list[Step]:
    """The leaves, as steps. A task with others indented under it is a group that stands for all of them."""
    items = _rows(document, allowed) or _bullets(document.sections, allowed)
    if len(items) > MAX_TASKS:
        raise FileError(document.path, items[MAX_TASKS].line, "too many tasks", f"the limit is {MAX_TASKS}")
    lineages = [list(_lineage(items, item)) for item in items]
    parents = {item.parent for item in items}
    leaves = [lineage for index, lineage in enumerate(lineages) if index not in parents]
    names: dict[str, list[str]] = {}
    for item in items:
        if item.id in names:
            raise FileError(document.path, item.line, f"two tasks are called {item.id!r}", "rename one")
        names[item.id] = [lineage[0].id for lineage in leaves if item in lineage]
    names = {item.number: names[item.id] for item in reversed(items)} | names
    steps = [_step(lineage, values, document.path) for lineage in leaves]
    return [
        step._replace(after=tuple(dict.fromkeys(id for name in step.after for id in names.get(name, [name]))))
        for step in steps
    ]


def _lineage(items: Sequence[_Item], item: _Item) -> Iterator[_Item]:
    yield item
    if item.parent is not None:
        yield from _lineage(items, items[item.parent])


def _step(lineage: Sequence[_Item], values: Mapping[str, str], path: Path) -> Step:
    leaf, *groups = lineage
    if not (text := fill(leaf.text, values).strip()):
        raise FileError(path, leaf.line, "this task is empty", "say what is to be done")
    whole = "".join(f"\n\nIt is part of: {fill(group.text, values)}" for group in groups)
    label = (
        "" if leaf.id == leaf.number else f"{leaf.id}: "
    )  # it may be the subject, as in "readme: mend links"
    step = Step(leaf.id, " ".join(text.split())[:100], label + text + whole, lines={"": leaf.line})
    after: list[str] = []
    for item in reversed(lineage):
        fields = item.fields | ({"when": Cell("no", item.line)} if item.done else {})
        step = with_fields(step, fields, values, path)
        after += step.after
    return step._replace(after=tuple(after))


def _rows(document: Document, allowed: Sequence[str]) -> list[_Item]:
    if not any(
        cell.text.lstrip()[:1] in ("|", "｜") or "-|-" in cell.text.replace(" ", "")
        for section in document.sections
        for cell in section.lines()
    ):
        return []
    items = []
    for number, row in enumerate(read_rows(document.sections, ["task"], ["id", *allowed, *_SYNONYMS]), 1):
        fields = {_SYNONYMS.get(key, key): Cell(text, row.line) for key, text in row.cells.items() if text}
        id, text = (fields.pop(key, Cell("", 0)).text for key in ("id", "task"))
        items.append(_Item(slug(id) or str(number), str(number), text, row.line, fields))
    return items


def _bullets(sections: Sequence[Section], allowed: Sequence[str]) -> list[_Item]:
    items: list[_Item] = []
    for section in sections:
        above: list[tuple[int, int]] = []  # the indent and index of each item that is still open
        last = 0
        for text, line in section.lines():
            if found := _ITEM.fullmatch(text):
                indent, key = len(found[1].expandtabs(4)), (found[4] or "").lower()
                above = [each for each in above if each[0] < indent]
                parent = above[-1][1] if above else None
                if parent is not None and _SYNONYMS.get(key, key) in allowed:
                    items[parent].fields[_SYNONYMS.get(key, key)] = Cell(found[5], line)
                    continue
                place = str(sum(item.parent == parent for item in items) + 1)
                number = found[2] or place if parent is None else f"{items[parent].number}.{place}"
                above.append((indent, len(items)))
                done = bool((found[3] or "").strip())
                items.append(_Item(slug(key) or number, number, found[5], line, {}, parent, done))
                last = line
            elif above and (line == last + 1 or text[:1].isspace()):
                items[-1], last = items[-1]._replace(text=f"{items[-1].text}\n{text.strip()}"), line
    return [_with_trailer(item, allowed, sections[0].path) for item in items]


def _with_trailer(item: _Item, allowed: Sequence[str], path: Path) -> _Item:
    """Take `(after: a, b; role: tester)` off the end of an item."""
    if not (found := _TRAILER.fullmatch(item.text)):
        return item
    known = [*allowed, *_SYNONYMS]
    for part in re.split(rf"[;；]|,(?=\s*(?:{'|'.join(known)})\s*:)", found[2], flags=re.I):
        field = _FIELD.fullmatch(part)
        if not field or (key := field[1].lower()) not in known:
            name = field[1] if field else part.strip()
            raise FileError(path, item.line, f"unknown field {name!r}", suggest(name, known))
        item.fields[_SYNONYMS.get(key, key)] = Cell(field[2], item.line)
    return item._replace(text=found[1])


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
    for document in read_layers(project.layers("governance/subtasks.md")):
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
