"""A file as the map describes it to an agent."""

import re
import sqlite3
from typing import NamedTuple

from conductor_md.context.codemap import search
from conductor_md.context.codemap.weights import word_terms
from conductor_md.context.relevance import subject


class MappedFile(NamedTuple):
    """`symbols` holds each name and line; those that fit the task come first, as do the closest `tests`."""

    path: str
    symbols: tuple[tuple[str, int], ...]
    dependents: tuple[str, ...]
    tests: tuple[str, ...]


def describe(db: sqlite3.Connection, path: str, task: str, *, only_fitting: bool = False) -> MappedFile:
    """With *only_fitting*, the symbols that share no word with *task* are left out."""
    importers = search.importers(db, [path])
    dependents = tuple(other for other, kind in importers.items() if kind != "test")
    namesakes = _namesakes(db, path)
    tests = {*namesakes, *(other for other, kind in importers.items() if kind == "test")}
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
    wanted, symbols = subject(task), search.symbols(db, path)
    starts = {term[:4] for term in wanted}

    def fit(symbol: tuple[str, int]) -> float:
        name = symbol[0].rpartition(".")[2]
        lowered = name.lower()
        if not any(start in lowered for start in starts):  # cheaper than stemming every name
            return 0
        words = set(word_terms(name))
        return len(wanted & words) ** 2 / (len(words) or 1)

    return tuple(sorted(filter(fit, symbols) if only_fitting else symbols, key=fit, reverse=True))


def _namesakes(db: sqlite3.Connection, path: str) -> list[str]:
    """Tests named after *path*; of several, those that share most of its folders."""
    *folders, name = path.split("/")
    stem, _, extension = name.rpartition(".")
    forms = ("test_{}", "{}_test", "{}_spec", "{}.test", "{}.spec", "{}test", "{}tests", "{}")
    scripts = ("js", "jsx", "ts", "tsx", "vue")
    extensions = scripts if extension in scripts else (extension,)
    names = [f"{form.format(stem)}.{ending}" for form in forms for ending in extensions]
    tests = [test for name in names for test in search.called(db, name, "test") if test != path]
    shared = {test: len(set(folders).intersection(test.split("/"))) for test in tests}
    best = max(shared.values(), default=0)
    return [test for test in tests if shared[test] == best and (best or len(tests) == 1)]
