"""One piece of the index: a SQLite file that is built aside, moved into place and never changed.

Each library has its own, and so do the cards, so an edit rebuilds one piece, and within it only
the edited file is parsed again. Readers need no lock. A seal beside the file holds the stamps of
its sources and of the file itself, so a stale, damaged or cloned index is never read.
"""

import json
import os
import sqlite3
from array import array
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from conductor_md.project import words
from conductor_md.project.cache import short_key
from conductor_md.project.files import stamp, sweep, write_atomically

Progress = Callable[[str], None]
Posting = tuple["array[int]", "array[float]"]
_SCHEMA = """
CREATE TABLE files (name TEXT PRIMARY KEY, stamp TEXT, parsed TEXT);
CREATE TABLE records (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE postings (term TEXT PRIMARY KEY, packed BLOB) WITHOUT ROWID;
"""


class Contents(NamedTuple):
    """JSON records by key, and for each term the weight that it gives each numbered item."""

    records: dict[str, Any]
    postings: dict[str, dict[int, float]]


class Recipe(NamedTuple):
    """`files` maps names to stamps; `settings` is whatever else `parse` and `combine` depend on."""

    label: str
    files: Mapping[str, str]
    settings: object
    parse: Callable[[str], Any]
    combine: Callable[[dict[str, Any]], Contents]


class Shard:
    def __init__(self, file: Path, recipe: Recipe, progress: Progress | None = None) -> None:
        settings = short_key(_code_stamp(), recipe.settings)
        self.signature = short_key(settings, *recipe.files, *recipe.files.values())
        old, signature = _open(file, settings)
        if old is not None and signature == self.signature:
            self._db = old
            return
        kept = {}
        if old is not None:
            with closing(old):
                kept = {(name, was): parsed for name, was, parsed in old.execute("SELECT * FROM files")}
        self._db = _build(recipe, kept, progress)
        with suppress(OSError, sqlite3.Error):  # an index that cannot be kept only costs time
            _save(self._db, file, f"{settings}\n{self.signature}")

    def __del__(self) -> None:
        if hasattr(self, "_db"):
            self._db.close()

    def record(self, key: str) -> Any:
        row = self._db.execute("SELECT value FROM records WHERE key = ?", (key,)).fetchone()
        return row and json.loads(row[0])

    def parsed(self, name: str) -> Any:
        """What the recipe's `parse` made of one file."""
        return json.loads(self._db.execute("SELECT parsed FROM files WHERE name = ?", (name,)).fetchone()[0])

    def postings(self, prefix: str, terms: Iterable[str]) -> dict[str, Posting]:
        """The item numbers and weights of those *terms* that the shard knows under *prefix*."""
        query = "SELECT value, packed FROM json_each(?) CROSS JOIN postings ON term = ? || value"
        found = {}
        for term, packed in self._db.execute(query, (json.dumps(list(terms)), prefix)):
            split = len(packed) // 3
            found[term] = array("H", packed[:split]), array("f", packed[split:])
        return found


def _open(file: Path, settings: str) -> tuple[sqlite3.Connection | None, str]:
    try:
        sealed_settings, signature, sealed_stamp = file.with_suffix(".seal").read_text("ascii").split("\n")
        db = sqlite3.connect(
            f"{file.absolute().as_uri()}?immutable=1&mode=ro", uri=True, check_same_thread=False
        )
    except (OSError, ValueError, sqlite3.Error):
        return None, ""
    # Compared after opening, so that a file swapped in meanwhile is noticed.
    if (sealed_settings, sealed_stamp) != (settings, stamp(file)):
        db.close()
        return None, ""
    return db, signature


def _build(recipe: Recipe, kept: dict[tuple[str, str], str], progress: Progress | None) -> sqlite3.Connection:
    changed = [file for file in recipe.files.items() if file not in kept]
    for done, (name, file_stamp) in enumerate(changed, 1):
        kept[name, file_stamp] = json.dumps(recipe.parse(name))
        if progress and (done % 100 == 0 or done == len(changed)):
            progress(f"indexing {recipe.label}: {done}/{len(changed)} files")
    contents = recipe.combine({name: json.loads(kept[name, was]) for name, was in recipe.files.items()})
    db = sqlite3.connect(":memory:", check_same_thread=False)
    db.executescript(_SCHEMA)
    packed = (
        (term, array("H", weights).tobytes() + array("f", weights.values()).tobytes())
        for term, weights in sorted(contents.postings.items())
    )
    with db:
        db.executemany("INSERT INTO files VALUES (?, ?, ?)", ((*f, kept[f]) for f in recipe.files.items()))
        db.executemany(
            "INSERT INTO records VALUES (?, ?)", ((k, json.dumps(v)) for k, v in contents.records.items())
        )
        db.executemany("INSERT INTO postings VALUES (?, ?)", packed)
    return db


def _save(db: sqlite3.Connection, file: Path, seal: str) -> None:
    sweep(file.parent)
    write_atomically(file, image := db.serialize())
    written = stamp(file)
    if file.read_bytes() == image:  # else another process has put its own there, and seals that
        write_atomically(file.with_suffix(".seal"), f"{seal}\n{written}")


@cache
def _code_stamp() -> str:
    """An index is stale once the code that built it has changed."""
    here = os.path.dirname(__file__)
    files = [os.path.join(here, name) for name in sorted(os.listdir(here)) if name.endswith(".py")]
    return short_key(*map(stamp, [*files, words.__file__]))
