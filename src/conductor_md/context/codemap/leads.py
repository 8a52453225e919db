"""The lines of the project that share most with a task: the search that the agent would begin with."""

import sqlite3
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from conductor_md.context.codemap import search
from conductor_md.context.relevance import MAX_TASK_CHARS, subject
from conductor_md.project.files import read_start
from conductor_md.project.paths import inside

FILES_RANKED = 30
FILES_READ = {"code": 4, "test": 2, "text": 3}
MOST = {"code": 3, "test": 1, "text": 2}
READ_CHARS = 200_000
MOST_TERMS = 14
MOST_HITS = 60  # of one term in one file; more than that tells nothing about a line
NEAR, NEARBY_WORTH = 4, 0.5  # lines to each side, and what a term counts for there
LEAST_SHARE, NEAR_BEST = 0.22, 0.75
LEAST_WORTH = 1.1  # as a multiple of a term that only one file has
LONGEST_LINE = 300


class Lead(NamedTuple):
    score: float
    path: str
    line: int
    text: str


def leads(root: Path, db: sqlite3.Connection, task: str) -> list[Lead]:
    """The best lines of the few best files: code, then tests, then prose."""
    # A file's path says where to look, not what for.
    words = task[:MAX_TASK_CHARS].split()
    task = " ".join(word for word in words if "/" not in word or "." not in word or not word.isascii())
    names = {name.lower() for name in search.identifiers(task)}
    rarity = search.rarities(db, [*subject(task), *names])
    rarest = sorted(rarity, key=lambda term: (-rarity[term], term))[:MOST_TERMS]
    # A stem may end in a letter that the word lacks, as "retri" does.
    worth = {t.removesuffix("i"): rarity[t] * (1 + (t in names)) for t in rarest if len(t) > 2}
    if len(worth) < 2 and names.isdisjoint(worth):
        return []
    least = max(LEAST_SHARE * sum(worth.values()), LEAST_WORTH * search.greatest_rarity(db))
    hits, found = search.rank(db, task, FILES_RANKED), []
    for kind, count in FILES_READ.items():
        paths = [hit.path for hit in hits if hit.kind == kind][:count]
        best = sorted(
            (lead for path in paths for lead in _best_lines(root, path, worth, names)), reverse=True
        )
        found += [lead for lead in best[: MOST[kind]] if lead.score >= max(least, NEAR_BEST * best[0].score)]
    return found


def _best_lines(root: Path, name: str, worth: dict[str, float], names: set[str]) -> Iterator[Lead]:
    if inside(root, root / name) != name:
        return  # it has become a link since it was mapped
    lines = read_start(root / name, READ_CHARS).split("\n")
    held = _terms_by_line(lines, list(worth))

    def score(number: int) -> float:
        nearby = set[str]().union(*(held.get(n, ()) for n in range(number - NEAR, number + NEAR + 1)))
        if len(nearby) < 2 and names.isdisjoint(nearby):
            return 0
        return sum(worth[term] * (1 if term in held[number] else NEARBY_WORTH) for term in sorted(nearby))

    ranked = sorted(held, key=lambda number: (-score(number), number))
    # A second place in the same file is often the one that decides, beside a comment that explains.
    apart = [number for number in ranked if abs(number - ranked[0]) > 3 * NEAR]
    for number in filter(score, [*ranked[:1], *apart[:1]]):
        yield Lead(score(number), name, number + 1, " ".join(lines[number].split()))


def _terms_by_line(lines: Sequence[str], terms: Sequence[str]) -> dict[int, set[str]]:
    lowered = [line.lower() if len(line) <= LONGEST_LINE else "" for line in lines]
    text, ends = "\n".join(lowered), list(accumulate(len(line) + 1 for line in lowered))
    held: dict[int, set[str]] = defaultdict(set)
    for term in (term for term in terms if text.count(term) <= MOST_HITS):
        at = -1
        while (at := text.find(term, at + 1)) >= 0:
            held[bisect_right(ends, at)].add(term)
    return dict(held)
