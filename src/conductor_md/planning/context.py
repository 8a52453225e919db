"""What the project knows about a task: its knowledge files, its memory and the code map as it stands."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from sqlite3 import Connection
from typing import NamedTuple

from conductor_md.context.codemap.likely import leads, likely_files
from conductor_md.context.codemap.search import describe, importers, summary
from conductor_md.context.codemap.store import open_map
from conductor_md.context.knowledge import Knowledge, Note
from conductor_md.context.memory import load_records, recall
from conductor_md.project.errors import Problem
from conductor_md.project.secrets import load_secrets
from conductor_md.workspace import Workspace

LEAD_CHARS = 110


class Context(NamedTuple):
    """`notes` come most relevant first. `missing` names the wanted files that are absent or refused."""

    notes: tuple[Note, ...]
    missing: tuple[str, ...]


def gather(
    workspace: Workspace,
    task: str,
    *,
    mode: str,
    roles: Sequence[str],
    capabilities: Sequence[str],
    files: Sequence[str],
    wanted: Sequence[str],
    in_chat: bool = False,
) -> Context:
    """What a bundle should carry. *roles* are ids; *files* are those named or likely.

    An agent *in_chat* has seen how that chat's own tasks ended.
    """
    knowledge = Knowledge(workspace.project)
    asked = {name: knowledge.required(name) for name in wanted}
    loaded = {knowledge.locate(name) for name in wanted}
    notes = [note for note in asked.values() if isinstance(note, Note)]
    if workspace.project.home.is_dir():
        recalled = recall(
            workspace.log,
            load_records(workspace.project)[0],
            task,
            files,
            roles,
            workspace.log.session if in_chat else "",
        )
        notes.append(Note("Earlier decisions and outcomes", _bullets(recalled)))
        notes.append(Note("Likely files", _bullets(_describe_files(workspace, task, files) if files else ())))
        notes.append(Note("Lines that share the task's words", _bullets(_leads(workspace, task))))
    notes += knowledge.passages(task, loaded, everything=mode == "plan")
    notes += knowledge.checklists(task, capabilities, loaded) if mode != "ask" else ()
    missing = (name for name, note in asked.items() if isinstance(note, Problem))
    return Context(tuple(note for note in notes if note.text), tuple(missing))


def find_files(workspace: Workspace, task: str, paths: Sequence[str] = ()) -> tuple[str, ...]:
    """Up to five files that the task gives real evidence for. Starts no process and never waits."""
    if not workspace.project.home.is_dir():
        return ()
    with _map(workspace) as db:
        return tuple(likely_files(workspace.project, db, task, paths))
    return tuple(likely_files(workspace.project, None, task, paths))


def dependents(workspace: Workspace, files: Sequence[str]) -> tuple[str, ...]:
    """The files that import one of *files*, tests left out; none while the map is missing."""
    if files and workspace.project.home.is_dir():
        with _map(workspace) as db:
            return tuple(path for path, kind in importers(db, files).items() if kind != "test") if db else ()
    return ()


def _describe_files(workspace: Workspace, task: str, files: Sequence[str]) -> list[str]:
    """A line for each of *files* that the map knows something about."""
    with _map(workspace) as db:
        real = [path for path in files if os.path.isfile(workspace.root / path)][:5]
        told = {path: summary(describe(db, path, task, only_fitting=True), 2) for path in real} if db else {}
        return [f"`{path}`: {'; '.join(parts)}" for path, parts in told.items() if parts]
    return []


def _leads(workspace: Workspace, task: str) -> list[str]:
    """A few lines of the project that share rare words with *task*, each with its place."""
    with _map(workspace) as db:
        if found := db and leads(workspace.root, db, task):
            redact = load_secrets(workspace.project).redact
            return [f"`{lead.path}:{lead.line}`: {redact(lead.text)[:LEAD_CHARS]}" for lead in found]
    return []


@contextmanager
def _map(workspace: Workspace) -> Iterator[Connection | None]:
    """The map as it stands. If it proves damaged, the rest of the block is skipped."""
    if (db := open_map(workspace.project)) is None:
        yield None
    else:
        with closing(db), suppress(sqlite3.DatabaseError):
            yield db


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
