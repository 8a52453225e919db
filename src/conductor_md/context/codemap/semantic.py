"""Files by meaning, for the `semantic` extra. A file is embedded once, from its path and symbols."""

import re
import sqlite3
from collections.abc import Callable

import numpy as np

from conductor_md.context.codemap import search
from conductor_md.project.embedding import Embedder


def rank_by_meaning(
    db: sqlite3.Connection, embedder: Embedder, task: str, limit: int, progress: Callable[[str], None] | None
) -> list[str]:
    """The files of code nearest to *task*. *db* must be open for writing."""
    new = db.execute(
        "SELECT id, path FROM files WHERE kind = 'code' AND id NOT IN (SELECT file FROM vectors)"
    )
    missing = new.fetchall()
    if progress and len(missing) > 100:
        progress(f"embedding {len(missing):,} files")
    for file, path in missing:
        names = " ".join([path, *(name.rpartition(".")[2] for name, _ in search.symbols(db, path))])
        words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\x00-\x7f]+", names)
        (vector,) = embedder.embed([" ".join(dict.fromkeys(map(str.lower, words)))])
        db.execute("INSERT INTO vectors VALUES (?, ?)", (file, vector.tobytes()))
    (query,) = embedder.embed([task])
    rows = db.execute("SELECT path, vector FROM vectors JOIN files ON id = file")
    nearness = {path: float(np.frombuffer(vector, np.float32) @ query) for path, vector in rows}
    return sorted(nearness, key=lambda path: -nearness[path])[:limit]


def fuse(by_words: list[str], by_meaning: list[str]) -> list[str]:
    """One order from two, by reciprocal rank. Words count for more, since code is asked for by name."""
    scores: dict[str, float] = {}
    for weight, paths in ((1.0, by_words), (0.6, by_meaning)):
        for place, path in enumerate(paths):
            scores[path] = scores.get(path, 0) + weight / (place + 3)
    return sorted(scores, key=lambda path: -scores[path])
