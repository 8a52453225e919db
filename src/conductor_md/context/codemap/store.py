"""The map's SQLite file. Readers see the last finished refresh and never wait for a running one."""

import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeVar

from conductor_md import __version__
from conductor_md.context.codemap.files import FILE
from conductor_md.project.cache import short_key
from conductor_md.project.errors import ConductorError
from conductor_md.project.files import stamp
from conductor_md.project.root import Project

FORMAT = 1
_T = TypeVar("_T")
_TABLES = {
    "files": "(id INTEGER PRIMARY KEY, path TEXT UNIQUE, name TEXT, stamp TEXT, kind TEXT)",
    "outlines": "(file INTEGER PRIMARY KEY, symbols TEXT, provides TEXT, terms TEXT)",
    # Also holds "=symbol" for a definition and ">key" for an import.
    "postings": "(term TEXT, file INTEGER, weight REAL, PRIMARY KEY (term, file)) WITHOUT ROWID",
    "vectors": "(file INTEGER PRIMARY KEY, vector BLOB)",
}


def location(project: Project) -> Path:
    return project.cache_dir() / f"map-{short_key(project.root)}.sqlite"


def open_map(project: Project) -> sqlite3.Connection | None:
    """The map; None while it is missing, damaged or built under another policy."""
    try:
        db = sqlite3.connect(f"{location(project).absolute().as_uri()}?mode=rw", uri=True, timeout=0.02)
    except sqlite3.Error:
        return None
    try:
        db.execute("BEGIN")
        if _is_current(db, project):
            return db
    except sqlite3.Error:
        pass
    db.close()
    return None


def change(project: Project, action: Callable[[sqlite3.Connection], _T], wait: float = 600) -> _T:
    """Run *action* on the map, after up to *wait* seconds for another writer. A damaged map is replaced."""
    if not wait:  # the refresh in the background at a chat's start, which has time to tidy up
        from conductor_md.project.scratch import remove_leftovers  # noqa: PLC0415 - slow for a hook

        remove_leftovers(project)
    try:
        try:
            with writing(project, wait) as db:
                return action(db)
        except sqlite3.DatabaseError as error:
            if not getattr(error, "sqlite_errorname", "").startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
                raise
        location(project).unlink(missing_ok=True)
        with writing(project, wait) as db:
            return action(db)
    except sqlite3.Error as error:
        raise ConductorError(f"cannot update the code map {location(project)}: {error}") from None


@contextmanager
def writing(project: Project, timeout: float) -> Iterator[sqlite3.Connection]:
    """One transaction, which is also the lock that lets one refresh run at a time."""
    location(project).parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(location(project), timeout=timeout)) as db, db:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -32000")
        db.execute("BEGIN IMMEDIATE")
        if not _is_current(db, project):
            for table, columns in _TABLES.items():
                db.execute(f"DROP TABLE IF EXISTS {table}")
                db.execute(f"CREATE TABLE {table} {columns}")
            db.execute("CREATE INDEX names ON files (name)")
            db.execute(f"PRAGMA user_version = {_policy(project)}")
        yield db


def _is_current(db: sqlite3.Connection, project: Project) -> bool:
    return bool(db.execute("PRAGMA user_version").fetchone()[0] == _policy(project))


def _policy(project: Project) -> int:
    """Changes with whatever decides which files are read, so that a newly secret file is forgotten."""
    sources = [*project.layers(FILE), *project.layers("governance/secrets.md")]
    return zlib.crc32(repr([FORMAT, __version__, *map(stamp, sources)]).encode()) >> 1 | 1
