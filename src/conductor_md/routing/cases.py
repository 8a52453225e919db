"""A team's own routing cases, from a Markdown table or JSON lines."""

import json
import re
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from conductor_md.project.errors import FileError, suggest
from conductor_md.project.files import read_text
from conductor_md.project.markdown import read_document
from conductor_md.project.tables import Row, read_rows
from conductor_md.registry.registry import Registry, Roster
from conductor_md.session.state import MODES

FILE = "registry/cases.md"
MAX_BYTES = 20_000_000
Slots = list[list[str]]


class Case(NamedTuple):
    """Each slot lists the ids that may fill it. None leaves that part of the route unchecked."""

    line: int
    task: str
    paths: tuple[str, ...]
    roles: Slots | None
    mode: str | None
    workflows: Slots | None

    def faults(self, roles: list[str], mode: str, workflow: str | None) -> list[str]:
        found = [f"expected mode {self.mode}, got {mode}"] if self.mode not in (None, mode) else []
        checked = (("role", self.roles, roles), ("workflow", self.workflows, [workflow] if workflow else []))
        for noun, slots, got in checked:
            if slots is not None and not _fills(got, slots):
                expected = ", ".join(" or ".join(slot) for slot in slots)
                found.append(f"expected {expected or f'no {noun}'}, got {', '.join(got) or f'no {noun}'}")
        return found


def _fills(ids: list[str], slots: Slots) -> bool:
    """Whether each slot can be given one of *ids*, with none used twice or left over."""
    return len(ids) == len(slots) and any(set(way) == set(ids) for way in product(*slots))


def read_cases(path: Path, registry: Registry) -> list[Case]:
    if path.suffix.lower() == ".md":
        document = read_document(path)
        document.check_format()
        rows = read_rows(document.sections, ["task"], ["paths", "role", "mode", "workflow"])
        entries = [(row.line, _from_row(row)) for row in rows]
    else:
        lines = enumerate(read_text(path, MAX_BYTES).split("\n"), 1)
        entries = [(number, _from_json(line, path, number)) for number, line in lines if line.strip()]
    if not entries:
        raise FileError(path, 1, "the file has no case", "add a table with the columns Task and Role")
    return [_case(entry, path, line, registry) for line, entry in entries]


def _from_row(row: Row) -> dict[str, Any]:
    entry: dict[str, Any] = {"task": row.text("task"), "paths": row.items("paths"), "mode": row.text("mode")}
    for column in ("role", "workflow"):
        if items := row.items(column):
            entry[f"{column}s"] = [
                re.split(r"(?i)`?\sor\s`?", item) for item in items if item.lower() != "none"
            ]
    return entry


def _from_json(line: str, path: Path, number: int) -> dict[str, Any]:
    try:
        entry = {key: value for key, value in json.loads(line).items() if value is not None}
        if "workflows" in entry:
            entry["workflows"] = [entry["workflows"]] if entry["workflows"] else []
        for key in entry.keys() & {"roles", "workflows"}:
            slots = [entry[key]] if isinstance(entry[key], str) else entry[key]
            entry[key] = [[slot] if isinstance(slot, str) else list(map(str, slot)) for slot in slots]
        paths = entry.get("paths", ())
        return {**entry, "paths": [paths] if isinstance(paths, str) else list(map(str, paths))}
    except (ValueError, AttributeError, TypeError, RecursionError):
        raise FileError(
            path, number, "this line is no case", 'write {"task": "...", "roles": [["id"]]}'
        ) from None


def _case(entry: dict[str, Any], path: Path, line: int, registry: Registry) -> Case:
    def ids(slots: Slots | None, roster: Roster) -> Slots | None:
        for name in (name for slot in slots or () for name in slot if not roster.find(name)):
            raise FileError(path, line, *roster.complaint(name))
        return slots and [[member.id for name in slot for member in roster.find(name)] for slot in slots]

    task, mode = entry.get("task"), str(entry.get("mode", "")).lower() or None
    if not isinstance(task, str) or not task.strip():
        raise FileError(path, line, "this case has no task", "write one")
    if mode and mode not in MODES:
        raise FileError(path, line, f"unknown mode {mode!r}", suggest(mode, MODES))
    roles, workflows = (
        ids(entry.get("roles"), registry.roles),
        ids(entry.get("workflows"), registry.workflows),
    )
    return Case(line, task, tuple(entry["paths"]), roles, mode, workflows)
