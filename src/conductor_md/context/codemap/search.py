"""Questions to a built map: which files fit a task, by BM25, and what a file defines and is used by."""

import json
import math
import re
import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from conductor_md.project.words import MAX_TASK_CHARS, subject, terms

_MAX_TERMS = 40
_READ_LEAST, _READ_SHARE = 300, 0.5  # postings read to find candidates: at least, and for each mapped file
_SPARE = 40  # candidates beyond those asked for
# Fitted with benchmarks/codemap.py. Lengths are constants, so one file's weights never depend on another's.
_FOLDER, _NAME, _DEFINITION = 0.9, 1.1, 0.4
_SATURATION, _LENGTH_SHARE, _USUAL_LENGTH = 2.0, 0.3, 1000


class Hit(NamedTuple):
    """`share` is the part of the task's words, weighted by rarity, that the file holds."""

    path: str
    kind: str
    score: float
    share: float


def identifiers(task: str) -> list[str]:
    """The names in *task* that are written as code: `name`, name(), a_name, aName or Type.name."""
    found = []
    for before, name, after in re.findall(r"(`?)(\w+(?:\.\w+)*)([`(]?)", task.replace("::", "."), re.A):
        parts = name.split(".")
        for at, part in enumerate(parts):
            camel = not part.isupper() and part[1:] != part[1:].lower()
            if len(part) > 2 and (before or after or len(parts) > 1 or "_" in part or camel):
                found += [part, f"{parts[at - 1]}.{part}"] if at else [part]
    return found


def rank(db: sqlite3.Connection, task: str, limit: int) -> list[Hit]:
    """The files that share most with *task*, best first."""
    task = task[:MAX_TASK_CHARS]
    wanted = _query(task)
    total, counts = _counts(db, wanted)
    worth = {term: wanted[term] * _rarity(count, total) for term, count in counts.items()}
    present = sorted((term for term in wanted if counts[term]), key=counts.__getitem__)[:_MAX_TERMS]
    # The rarer terms find the candidates; the common ones, which cost most to read, only reorder them.
    read = pairwise(accumulate((counts[term] for term in present), initial=0))
    rare = present[: sum(before < _READ_LEAST or after <= total * _READ_SHARE for before, after in read)]
    rows = db.execute(
        """SELECT files.path, kind, sum(weight * value), group_concat(key, ' ') FROM (
             SELECT file AS id FROM json_each(?) CROSS JOIN postings ON term = key
             GROUP BY file ORDER BY sum(weight * value) DESC LIMIT ?
           ) CROSS JOIN files USING (id)
           CROSS JOIN json_each(?) CROSS JOIN postings ON term = key AND file = files.id
           GROUP BY files.id ORDER BY 3 DESC, 1 LIMIT ?""",
        (_json({t: worth[t] for t in rare}), limit + _SPARE, _json({t: worth[t] for t in present}), limit),
    )
    about = {term: worth[term] for term in sorted(subject(task)) if term in worth}
    whole = sum(about.values()) or 1
    return [
        Hit(path, kind, score, sum(about.get(term, 0) for term in held.split()) / whole)
        for path, kind, score, held in rows
    ]


def rarities(db: sqlite3.Connection, terms: Iterable[str]) -> dict[str, float]:
    """How telling each of *terms* is that some file has."""
    total, counts = _counts(db, terms)
    return {term: _rarity(count, total) for term, count in counts.items() if count}


def greatest_rarity(db: sqlite3.Connection) -> float:
    return _rarity(1, _counts(db, ())[0])


def _counts(db: sqlite3.Connection, terms: Iterable[str]) -> tuple[int, dict[str, int]]:
    """The number of files, and of those that have each term."""
    (total,) = db.execute("SELECT count(*) FROM files").fetchone()
    counted = "SELECT value, (SELECT count(*) FROM postings WHERE term = value) FROM json_each(?)"
    return total, dict(db.execute(counted, (_json(list(terms)),)))


def _rarity(count: int, total: int) -> float:
    return math.log((total + 1) / (max(count, 1) + 0.5))


def _query(task: str) -> dict[str, float]:
    """The terms to look for, and how far each counts. Plain words may spell a symbol: "bulk create"."""
    words = re.findall(r"\w+", task)
    return (
        {term: 1.0 for word in words for term in word_terms(word)}
        | {definition(first + second): 0.5 for first, second in pairwise(words)}
        | {definition(word): 0.3 for word in words}
        | {definition(name): 1.0 for name in identifiers(task)}
    )


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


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


def file_weights(path: str, text: str, symbols: Sequence[str]) -> dict[str, float]:
    folder, _, name = path.rpartition("/")
    counts = _count(text)
    damping = _SATURATION * (1 - _LENGTH_SHARE + _LENGTH_SHARE * counts.total() / _USUAL_LENGTH)
    weights = {term: count / (count + damping) for term, count in counts.items()}
    own_names = [symbol.rpartition(".")[2] for symbol in symbols]
    fields: list[tuple[float, Iterable[str]]] = [
        (_FOLDER, terms(folder)),
        (_NAME, terms(name.rpartition(".")[0] or name)),
        (_DEFINITION, map(definition, [*symbols, *own_names])),
    ]
    for weight, found in fields:
        for term in set(found):
            weights[term] = weights.get(term, 0) + weight
    return weights


@lru_cache(maxsize=1 << 16)
def word_terms(word: str) -> list[str]:
    """The terms of a word or identifier; `bulk_create` is also one term, as `bulkCreate` is."""
    return terms(f"{word} {word.replace('_', '').lower()}" if "_" in word.strip("_") else word)


def definition(symbol: str) -> str:
    """The term of the files that define *symbol*."""
    return "=" + symbol.replace("_", "").lower()


def _count(text: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for word, count in Counter(re.findall(r"\w+", text)).items():
        if len(word) <= 80 or not word.isascii():
            for term in word_terms(word):
                counts[term] += count
    return counts


class MappedFile(NamedTuple):
    """`symbols` holds each name and line; those that fit the task come first, as do the closest `tests`."""

    path: str
    symbols: tuple[tuple[str, int], ...]
    dependents: tuple[str, ...]
    tests: tuple[str, ...]


def describe(db: sqlite3.Connection, path: str, task: str, *, only_fitting: bool = False) -> MappedFile:
    """With *only_fitting*, the symbols that share no word with *task* are left out."""
    users = importers(db, [path])
    dependents = tuple(other for other, kind in users.items() if kind != "test")
    namesakes = _namesakes(db, path)
    tests = {*namesakes, *(other for other, kind in users.items() if kind == "test")}
    near = set(re.findall(r"[^\W_]+", path))

    def closeness(test: str) -> tuple[bool, int, str]:
        return test not in namesakes, -len(near.intersection(re.findall(r"[^\W_]+", test))), test

    return MappedFile(
        path, _symbols(db, path, task, only_fitting), dependents, tuple(sorted(tests, key=closeness))
    )


def summary(file: MappedFile, most: int) -> list[str]:
    """A line each for the first *most* symbols, dependents and tests."""
    symbols = [f"{name}:{line}" for name, line in file.symbols]
    return [
        f"{label}: {', '.join(items[:most])}" + (f" and {len(items) - most} more" if items[most:] else "")
        for label, items in (("symbols", symbols), ("used by", file.dependents), ("tests", file.tests))
        if items
    ]


def _symbols(db: sqlite3.Connection, path: str, task: str, only_fitting: bool) -> tuple[tuple[str, int], ...]:
    wanted, found = subject(task), symbols(db, path)
    starts = {term[:4] for term in wanted}

    def fit(symbol: tuple[str, int]) -> float:
        name = symbol[0].rpartition(".")[2]
        lowered = name.lower()
        if not any(start in lowered for start in starts):  # cheaper than stemming every name
            return 0
        words = set(word_terms(name))
        return len(wanted & words) ** 2 / (len(words) or 1)

    return tuple(sorted(filter(fit, found) if only_fitting else found, key=fit, reverse=True))


def _namesakes(db: sqlite3.Connection, path: str) -> list[str]:
    """Tests named after *path*; of several, those that share most of its folders."""
    *folders, name = path.split("/")
    stem, _, extension = name.rpartition(".")
    forms = ("test_{}", "{}_test", "{}_spec", "{}.test", "{}.spec", "{}test", "{}tests", "{}")
    scripts = ("js", "jsx", "ts", "tsx", "vue")
    extensions = scripts if extension in scripts else (extension,)
    names = [f"{form.format(stem)}.{ending}" for form in forms for ending in extensions]
    tests = [test for name in names for test in called(db, name, "test") if test != path]
    shared = {test: len(set(folders).intersection(test.split("/"))) for test in tests}
    best = max(shared.values(), default=0)
    return [test for test in tests if shared[test] == best and (best or len(tests) == 1)]
