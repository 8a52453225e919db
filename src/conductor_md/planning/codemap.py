"""The `map` use case: bring the code map up to date, and describe the files that fit a task."""

import os
from collections.abc import Sequence
from sqlite3 import Connection

from conductor_md.context.codemap import store
from conductor_md.context.codemap.likely import named_files
from conductor_md.context.codemap.refresh import update
from conductor_md.context.codemap.search import MappedFile, called, describe, rank
from conductor_md.project.embedding import load_embedder
from conductor_md.project.errors import ConductorError
from conductor_md.project.paths import inside
from conductor_md.workspace import Workspace


def map_files(workspace: Workspace, task: str, *, paths: Sequence[str], limit: int) -> list[MappedFile]:
    if not 1 <= limit <= 1000:
        raise ConductorError(f"the limit cannot be {limit}; give a number from 1 to 1000")

    def answer(db: Connection) -> list[MappedFile]:
        update(db, workspace.project, workspace.options.progress)
        db.commit()  # a question that is refused must not undo the update
        db.execute("BEGIN IMMEDIATE")
        found = [_mapped(workspace, db, path) for path in paths]
        found += _best_files(workspace, db, task, limit) if task.strip() else []
        return [describe(db, path, task) for path in dict.fromkeys(found)]

    return store.change(workspace.project, answer)


def _best_files(workspace: Workspace, db: Connection, task: str, limit: int) -> list[str]:
    depth = max(limit, 50)
    best = [hit.path for hit in rank(db, task, depth)]
    if workspace.semantic:
        embedder = load_embedder(workspace.project)  # says what to install before numpy is missed
        from conductor_md.context.codemap.semantic import fuse, rank_by_meaning

        best = fuse(best, rank_by_meaning(db, embedder, task, depth, workspace.options.progress))
    return list(dict.fromkeys([*named_files(workspace.project, db, task), *best]))[:limit]


def _mapped(workspace: Workspace, db: Connection, path: str) -> str:
    name = inside(workspace.root, path) or ""
    namesakes = called(db, os.path.basename(name))
    if not name or name not in namesakes:
        hint = f"did you mean {namesakes[0]!r}?" if name and namesakes else "it is missing, ignored or secret"
        raise ConductorError(f"{path} is not a file in the code map; {hint}")
    return name
