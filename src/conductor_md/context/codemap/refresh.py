"""Bringing the map up to date: only files that changed are read again."""

import json
import os
import sqlite3
import stat
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from conductor_md.context.codemap import store
from conductor_md.context.codemap.files import list_files, load_kinds, may_read
from conductor_md.context.codemap.outline import links, outline
from conductor_md.context.codemap.search import file_weights
from conductor_md.project.root import Project
from conductor_md.project.secrets import load_secrets

MAX_FILE_BYTES = 1_000_000
_LAUNCH = f"import sys; sys.path.append(sys.argv[1]); from {__name__} import _main; _main(*sys.argv[2:])"


class Refreshed(NamedTuple):
    """How many files the map holds, and how many of them were new or changed."""

    files: int
    changed: int


def refresh(project: Project, wait: float = 600) -> Refreshed:
    """Update the map, after up to *wait* seconds for another refresh."""
    return store.change(project, lambda db: update(db, project), wait)


def refresh_detached(project: Project) -> None:
    """Start a refresh that outlives this process. It gives way to one that is running."""
    import subprocess

    # -P keeps the working directory off the import path.
    command = [sys.executable, "-P", "-c", _LAUNCH, Path(__file__).parents[3], project.root, project.kit]
    windows = getattr(subprocess, "CREATE_NO_WINDOW", 0) | getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
    quiet = subprocess.DEVNULL
    with suppress(OSError), warnings.catch_warnings(action="ignore", category=ResourceWarning):
        subprocess.Popen(
            list(map(str, command)),
            stdin=quiet,
            stdout=quiet,
            stderr=quiet,
            start_new_session=True,
            creationflags=windows,
        )


def _main(root: str, kit: str) -> None:
    if sys.platform != "win32":
        os.nice(10)
    refresh(Project(Path(root), Path(kit)), wait=0)


def update(
    db: sqlite3.Connection, project: Project, progress: Callable[[str], None] | None = None
) -> Refreshed:
    kinds, secrets = load_kinds(project), load_secrets(project)
    known = dict(db.execute("SELECT path, stamp FROM files"))
    stamps = _stamps(project.root, list_files(project, kinds))
    for path, stamp in known.items():
        if stamps.get(path) != stamp:
            _forget(db, path)
    changed = [path for path, stamp in stamps.items() if known.get(path) != stamp]
    if progress and len(changed) > 500:
        progress(f"mapping {len(changed):,} files")
    db.execute("CREATE TEMP TABLE pending (term, file, weight)")
    for path in changed:
        kind, weight = kinds.of(path)
        if kind != "skip" and not may_read(project, secrets, path):
            kind = "skip"
        name = "" if kind == "skip" else path.rpartition("/")[2].lower()
        row = db.execute("INSERT INTO files VALUES (NULL, ?, ?, ?, ?)", (path, name, stamps[path], kind))
        if kind != "skip":
            source = b"" if kind == "name" else _read(project.root / path)
            _index(db, row.lastrowid or 0, project.root, path, source, weight)
    # Inserted file by file, postings would land all over a table that outgrows the page cache.
    db.execute("INSERT INTO postings SELECT * FROM pending ORDER BY term, file")
    return Refreshed(len(stamps), len(changed))


def _stamps(root: Path, paths: list[str]) -> dict[str, str]:
    """A stamp for each regular file. Links are left out, and so are names that a prompt could not show."""
    stamps, prefix = {}, os.path.join(root, "")
    for path in filter(str.isprintable, paths):
        try:
            status = os.lstat(prefix + path)
        except OSError:
            continue
        if stat.S_ISREG(status.st_mode):
            stamps[path] = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return stamps


def _read(file: Path) -> bytes:
    """Nothing for a file that is unreadable, binary, minified or too large: its name still serves."""
    try:
        with file.open("rb") as stream:
            source = stream.read(MAX_FILE_BYTES + 1)
    except OSError:
        return b""
    minified = len(source) > 20_000 + 500 * source.count(b"\n")
    return b"" if len(source) > MAX_FILE_BYTES or b"\0" in source or minified else source


def _index(db: sqlite3.Connection, file: int, root: Path, path: str, source: bytes, weight: float) -> None:
    parsed = outline(path, source)
    symbols = parsed.symbols if parsed else []
    provides, uses = links(root, path, parsed) if parsed else ((), ())
    weights = file_weights(path, source.decode(errors="replace"), [symbol.name for symbol in symbols])
    weights.update((f">{key}", 0) for key in uses)
    db.executemany(
        "INSERT INTO pending VALUES (?, ?, ?)", [(t, file, w * weight) for t, w in weights.items()]
    )
    lists = (symbols, [f">{key}" for key in provides], list(weights))
    db.execute("INSERT INTO outlines VALUES (?, ?, ?, ?)", (file, *map(json.dumps, lists)))


def _forget(db: sqlite3.Connection, path: str) -> None:
    (file,) = db.execute("SELECT id FROM files WHERE path = ?", (path,)).fetchone()
    for (terms,) in db.execute("SELECT terms FROM outlines WHERE file = ?", (file,)).fetchall():
        db.executemany(
            "DELETE FROM postings WHERE term = ? AND file = ?", [(t, file) for t in json.loads(terms)]
        )
    for table in ("outlines", "vectors", "files"):
        db.execute(f"DELETE FROM {table} WHERE rowid = ?", (file,))
