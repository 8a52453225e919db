"""A team's own routing cases, from a Markdown table or JSON lines, and how each is routed."""

import json
import os
import re
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from conductor_md.planning import Planner
from conductor_md.project.errors import ConductorError, FileError, suggest
from conductor_md.project.files import read_text
from conductor_md.project.markdown import read_document
from conductor_md.project.root import Project
from conductor_md.project.scratch import scratch_folder
from conductor_md.project.tables import Row, read_rows
from conductor_md.registry.registry import Registry, Roster
from conductor_md.routing import rules
from conductor_md.routing.rules import Rule
from conductor_md.routing.selection import Request, Selection
from conductor_md.session.state import MODES

FILE = "registry/cases.md"
MAX_BYTES = 20_000_000
Slots = list[list[str]]


class Trial(NamedTuple):
    """One case: how it is routed `now`, how it was `before` ROUTING.md was edited, and its `faults`."""

    line: int
    task: str
    now: str
    before: str | None
    faults: tuple[str, ...]


def evaluate(planner: Planner, cases: str | os.PathLike[str] | None, *, since: str) -> tuple[Trial, ...]:
    def summary(found: Selection) -> str:
        roles = ", ".join(role.id for role in found.roles) or "no role"
        return " + ".join(filter(None, [roles, found.workflow, *found.context]))

    project = planner.workspace.project
    path = project.followed(cases or project.home / FILE)
    if not cases and not path.exists():
        raise ConductorError(f"write your cases in {path}, as a table with the columns Task and Role")
    tables, router = planner.tables(strict=True), planner.router()
    old = _rules_at(project, planner.registry, since)
    trials = []
    for case in read_cases(path, planner.registry):
        # The code map is left out: it may be missing in CI, and the result must be the same there.
        request = Request(case.task, case.paths)
        now = router.select(request, tables.rules, tables.lessons, lambda *_: ())
        then = None if old is None else router.select(request, old, tables.lessons, lambda *_: ())
        before = summary(then) if then else None
        faults = case.faults([role.id for role in now.roles], now.mode, now.workflow)
        trials.append(Trial(case.line, case.task, summary(now), before, tuple(faults)))
    return tuple(trials)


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


def _rules_at(project: Project, registry: Registry, revision: str) -> list[Rule] | None:
    """The rules at *revision*; None if they did not parse, or for HEAD in a project that has no commit."""
    from git import Git, GitError

    git = Git(project.root)
    try:
        commit = git.rev_parse("--verify", "--end-of-options", f"{revision}^{{commit}}")
    except GitError:
        if revision == "HEAD":
            return None
        raise ConductorError(f"git knows no commit {revision!r} here") from None
    with scratch_folder() as scratch:
        files: list[Path] = []
        for name in rules.OWN_FILES:
            if git.ls_tree(commit, "--", f".conductor/{name}"):
                files.append(Path(scratch, f"{len(files)}.md"))
                files[-1].write_bytes(git.show(f"{commit}:./.conductor/{name}", stdout_as_string=False))
        try:
            return rules.load_rules(project, registry, [*files, project.kit / rules.FILE])[0]
        except FileError:  # or the commit that mends the table could never pass
            return None
