"""The code map."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING

from conductor_md.conductor.base import Base
from conductor_md.project.errors import ConductorError

if TYPE_CHECKING:
    from sqlite3 import Connection

    from conductor_md.context.codemap.search import MappedFile

LEAD_CHARS = 110


class Mapping(Base):
    def map(self, task: str = "", *, paths: Sequence[str] = (), limit: int = 5) -> list["MappedFile"]:
        """Bring the code map up to date; describe *paths*, then the *limit* files that best fit *task*."""
        from conductor_md.context.codemap import store
        from conductor_md.context.codemap.refresh import update
        from conductor_md.context.codemap.search import describe

        if not 1 <= limit <= 1000:
            raise ConductorError(f"the limit cannot be {limit}; give a number from 1 to 1000")

        def answer(db: "Connection") -> list["MappedFile"]:
            update(db, self._project, self._options.progress)
            db.commit()  # a question that is refused must not undo the update
            db.execute("BEGIN IMMEDIATE")
            found = [self._mapped(db, path) for path in paths]
            found += self._best_files(db, task, limit) if task.strip() else []
            return [describe(db, path, task) for path in dict.fromkeys(found)]

        return store.change(self._project, answer)

    def _refresh_map(self) -> None:
        """Have the map updated in the background, if the project is set up. For hooks: it does not wait."""
        if self._project.home.is_dir():
            from conductor_md.context.codemap.refresh import refresh_detached

            refresh_detached(self._project)

    def _likely_files(self, task: str, paths: Sequence[str] = ()) -> tuple[str, ...]:
        """Up to five files that the task gives real evidence for. Starts no process and never waits."""
        if not self._project.home.is_dir():
            return ()
        from conductor_md.context.codemap.likely import likely_files

        with self._map() as db:
            return tuple(likely_files(self._project, db, task, paths))
        return tuple(likely_files(self._project, None, task, paths))

    def _dependents(self, files: Sequence[str]) -> tuple[str, ...]:
        """The files that import one of *files*, tests left out; none while the map is missing."""
        if files and self._project.home.is_dir():
            from conductor_md.context.codemap.search import importers

            with self._map() as db:
                return (
                    tuple(path for path, kind in importers(db, files).items() if kind != "test") if db else ()
                )
        return ()

    def _describe_files(self, task: str, files: Sequence[str]) -> list[str]:
        """A line for each of *files* that the map knows something about."""
        from conductor_md.context.codemap.search import describe, summary

        with self._map() as db:
            real = [path for path in files if os.path.isfile(self.root / path)][:5]
            told = (
                {path: summary(describe(db, path, task, only_fitting=True), 2) for path in real} if db else {}
            )
            return [f"`{path}`: {'; '.join(parts)}" for path, parts in told.items() if parts]
        return []

    def _leads(self, task: str) -> list[str]:
        """A few lines of the project that share rare words with *task*, each with its place."""
        from conductor_md.context.codemap.likely import leads
        from conductor_md.project.secrets import load_secrets

        with self._map() as db:
            if found := db and leads(self.root, db, task):
                redact = load_secrets(self._project).redact
                return [f"`{lead.path}:{lead.line}`: {redact(lead.text)[:LEAD_CHARS]}" for lead in found]
        return []

    @contextmanager
    def _map(self) -> Iterator["Connection | None"]:
        """The map as it stands. If it proves damaged, the rest of the block is skipped."""
        import sqlite3

        from conductor_md.context.codemap.store import open_map

        if (db := open_map(self._project)) is None:
            yield None
        else:
            with closing(db), suppress(sqlite3.DatabaseError):
                yield db

    def _best_files(self, db: "Connection", task: str, limit: int) -> list[str]:
        from conductor_md.context.codemap.likely import named_files
        from conductor_md.context.codemap.search import rank

        depth = max(limit, 50)
        best = [hit.path for hit in rank(db, task, depth)]
        if self._semantic:
            from conductor_md.project.embedding import load_embedder

            embedder = load_embedder(self._project)  # says what to install before numpy is missed
            from conductor_md.context.codemap.semantic import fuse, rank_by_meaning

            best = fuse(best, rank_by_meaning(db, embedder, task, depth, self._options.progress))
        return list(dict.fromkeys([*named_files(self._project, db, task), *best]))[:limit]

    def _mapped(self, db: "Connection", path: str) -> str:
        from conductor_md.context.codemap.search import called
        from conductor_md.project.paths import inside

        name = inside(self.root, path) or ""
        namesakes = called(db, os.path.basename(name))
        if not name or name not in namesakes:
            hint = (
                f"did you mean {namesakes[0]!r}?"
                if name and namesakes
                else "it is missing, ignored or secret"
            )
            raise ConductorError(f"{path} is not a file in the code map; {hint}")
        return name
