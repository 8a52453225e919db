"""The SQLite file beside the logs: a copy that can be searched, and the lock between processes.

It holds nothing that the logs do not, so it is never synced to disk and may be deleted at any time.
"""

import json
import os
import sqlite3
from _thread import RLock  # `threading` would add an import to every hook
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from conductor_md.project.errors import ConductorError

LOCK_SECONDS = 60

_TABLES = (
    "logs (session TEXT PRIMARY KEY, size, modified, seq, hash, started, active, archived)",
    "events (session, seq, at, type, once, data, prev, hash)",
    "facts (session, kind, key, open, at, value, PRIMARY KEY (session, kind, key))",
)
_INDEXES = (
    "logs (archived, active)",
    "events (session, type)",
    "events (type, at)",
    "events (session, once) WHERE once IS NOT NULL",
    "facts (kind, key)",
    "facts (kind, open, session)",
)


class Index:
    """A connection that threads may share. Without a *path* it lives in memory."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._guard = RLock()
        try:
            self._db = sqlite3.connect(
                path or ":memory:", timeout=LOCK_SECONDS, isolation_level=None, check_same_thread=False
            )
        except sqlite3.OperationalError as error:
            raise ConductorError(f"cannot open {path} ({error}); the logs are unharmed") from error
        self._inode = _inode(path)
        self.rows("PRAGMA synchronous = OFF")

    def __del__(self) -> None:
        if hasattr(self, "_db"):
            self._db.close()

    @property
    def replaced(self) -> bool:
        """Whether the file was deleted since it was opened, so that its lock keeps nobody out."""
        return not self._db.in_transaction and _inode(self.path) != self._inode

    @property
    def built(self) -> bool:
        return bool(self.rows("PRAGMA user_version")[0][0])

    def create_tables(self) -> None:
        for table in _TABLES:
            self.rows(f"CREATE TABLE {table}")
        for number, index in enumerate(_INDEXES):
            self.rows(f"CREATE INDEX index{number} ON {index}")
        self.rows("PRAGMA user_version = 1")

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._guard:
            try:
                return self._db.execute(query, values).fetchall()
            except sqlite3.OperationalError as error:
                raise ConductorError(f"cannot use {self.path} ({error}); the logs are unharmed") from error
            except sqlite3.DatabaseError as error:
                if type(error) is not sqlite3.DatabaseError or self.path is None:
                    raise
                self._db.close()
                self._db = sqlite3.connect(":memory:", check_same_thread=False)
                self._inode = -1
                self.path.unlink(missing_ok=True)
                raise ConductorError(f"{self.path} was damaged and will be rebuilt; try again") from error

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out. It can be nested."""
        with self._guard:
            if self._db.in_transaction:
                yield
                return
            self.rows("BEGIN IMMEDIATE")
            try:
                yield
                self.rows("COMMIT")
            finally:
                with suppress(sqlite3.Error):
                    self._db.rollback()

    def fact(self, session: str, kind: str, key: str = "") -> dict[str, Any] | None:
        found = self.rows("SELECT value FROM facts WHERE session=? AND kind=? AND key=?", session, kind, key)
        return json.loads(found[0][0]) if found else None

    def put(self, session: str, kind: str, key: str, value: dict[str, Any]) -> None:
        row = (session, kind, key, bool(value.get("open")), value.get("at", ""), json.dumps(value))
        self.rows("INSERT OR REPLACE INTO facts VALUES (?, ?, ?, ?, ?, ?)", *row)

    def forget(self, session: str) -> None:
        for table in ("logs", "events", "facts"):
            self.rows(f"DELETE FROM {table} WHERE session=?", session)


def _inode(path: Path | None) -> int | None:
    try:
        return os.stat(path).st_ino if path else None
    except FileNotFoundError:
        return None
