"""Questions to a built map: which files fit a task, and what depends on a file."""

import json
import math
import re
import sqlite3
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from conductor_md.context.codemap.weights import definition, word_terms
from conductor_md.context.relevance import MAX_TASK_CHARS

_MAX_TERMS = 32


class Hit(NamedTuple):
    """`share` is the part of the task's words, weighted by rarity, that the file holds."""

    path: str
    kind: str
    score: float
    share: float


def identifiers(task: str) -> list[str]:
    """The names in *task* that are written as code: `x`, x(), a_b, aB or A.b."""
    found = []
    for before, name, after in re.findall(r"(`?)([A-Za-z_]\w*(?:(?:\.|::)[A-Za-z_]\w*)*)([`(]?)", task, re.A):
        parts = name.replace("::", ".").split(".")
        for at, part in enumerate(parts):
            if before or after or len(parts) > 1 or "_" in part or _is_camel(part):
                found += [part, f"{parts[at - 1]}.{part}"] if at else [part]
    return found


def _is_camel(word: str) -> bool:
    return not word.isupper() and word[1:] != word[1:].lower()


def rank(db: sqlite3.Connection, task: str, limit: int) -> list[Hit]:
    """The files that share most with *task*, best first."""
    words = re.findall(r"\w+", task[:MAX_TASK_CHARS])
    wanted = {term: 1.0 for word in words for term in word_terms(word)}
    wanted |= {definition(first + second): 0.5 for first, second in pairwise(words)}
    wanted |= {definition(word): 0.3 for word in words}
    wanted |= {definition(name): 1.0 for name in identifiers(task[:MAX_TASK_CHARS])}
    (total,) = db.execute("SELECT count(*) FROM files").fetchone()
    counted = "SELECT value, (SELECT count(*) FROM postings WHERE term = value) FROM json_each(?)"
    counts = dict(db.execute(counted, (json.dumps(list(wanted)),)))
    rarity = {term: math.log(1 + (total - n + 0.5) / (max(n, 1) + 0.5)) for term, n in counts.items()}
    present = sorted((term for term in wanted if counts[term]), key=lambda t: -wanted[t] * rarity[t])
    query = {term: wanted[term] * rarity[term] for term in present[:_MAX_TERMS]}
    whole = sum(rarity[term] for term in wanted if term[0] != "=") or 1
    rows = db.execute(
        """SELECT path, kind, score, held FROM (
             SELECT file, sum(weight * value) AS score, sum(value * (term NOT LIKE '=%')) AS held
             FROM json_each(?) CROSS JOIN postings ON term = key GROUP BY file ORDER BY score DESC LIMIT ?
           ) JOIN files ON id = file ORDER BY score DESC, path""",
        (json.dumps(query, ensure_ascii=False), limit),
    )
    return [Hit(path, kind, score, held / whole) for path, kind, score, held in rows]


def definers(db: sqlite3.Connection, symbol: str, limit: int) -> list[str]:
    """Up to *limit* files of code that define *symbol*."""
    query = "SELECT path FROM postings JOIN files ON id = file WHERE term = ? AND kind = 'code' LIMIT ?"
    return [path for (path,) in db.execute(query, (definition(symbol), limit))]


def called(db: sqlite3.Connection, name: str, kind: str = "%") -> list[str]:
    """The files whose last path segment is *name*, in any letter case."""
    rows = db.execute("SELECT path FROM files WHERE name = ? AND kind LIKE ?", (name.lower(), kind))
    return [path for (path,) in rows]


def importers(db: sqlite3.Connection, paths: Iterable[str]) -> dict[str, str]:
    """The kind of each other file that imports one of *paths*, in order of path."""
    paths = list(paths)
    rows = db.execute(
        """SELECT DISTINCT user.path, user.kind FROM json_each(?) AS given
           CROSS JOIN files AS used ON used.path = given.value
           CROSS JOIN outlines ON outlines.file = used.id
           CROSS JOIN json_each(provides) AS provided
           CROSS JOIN postings ON term = provided.value
           CROSS JOIN files AS user ON user.id = postings.file ORDER BY 1""",
        (json.dumps(paths),),
    )
    return {path: kind for path, kind in rows if path not in paths}


def symbols(db: sqlite3.Connection, path: str) -> list[tuple[str, int]]:
    """The name and line of each symbol that *path* defines."""
    row = db.execute(
        "SELECT symbols FROM outlines JOIN files ON id = file WHERE path = ?", (path,)
    ).fetchone()
    return [(name, line) for name, line in json.loads(row[0])] if row else []
