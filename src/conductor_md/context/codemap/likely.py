"""The files and lines that a task gives real evidence for. Gates act on the files, so a guess stays out."""

import os
import re
import sqlite3
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from conductor_md.context.codemap import search
from conductor_md.context.codemap.files import Kinds, load_kinds, may_read, walk
from conductor_md.context.knowledge import is_relative
from conductor_md.project.files import read_start
from conductor_md.project.paths import inside
from conductor_md.project.root import Project
from conductor_md.project.secrets import load_secrets
from conductor_md.project.words import MAX_TASK_CHARS, subject, terms

MOST = 5
_AMBIGUOUS = 3  # a name that fits this many files names none of them
_WALK_LIMIT = 2000
_NEAR_BEST = 0.75
_CLEAR_SHARE, _CLEAR_LEAD, _CLEAR_WORDS = 0.75, 1.2, 3
FILES_RANKED = 30
FILES_READ = {"code": 4, "test": 2, "text": 3}
MOST_LINES = {"code": 3, "test": 1, "text": 2}
READ_CHARS = 200_000
MOST_TERMS = 14
MOST_HITS = 60  # of one term in one file; more than that tells nothing about a line
NEAR, NEARBY_WORTH = 4, 0.5  # lines to each side, and what a term counts for there
LEAST_SHARE, NEAR_BEST = 0.22, 0.75
LEAST_WORTH = 1.1  # as a multiple of a term that only one file has
LONGEST_LINE = 300


def likely_files(
    project: Project, db: sqlite3.Connection | None, task: str, paths: Sequence[str]
) -> list[str]:
    """Files that *task* or *paths* name, then those that define its symbols or clearly fit its words."""
    task = task[:MAX_TASK_CHARS]
    found = list(named_files(project, db, task, paths))
    # The parts of a path are neither symbols nor what the task is about.
    for name in {path.rpartition("/")[2] for path in found}:
        task = " ".join(word for word in task.split() if name not in word)
    if db:
        found += _by_content(db, task, symbols_only=bool(found))
    elif not found:
        found += _by_stem(project, task)
    return [path for path in dict.fromkeys(found) if os.path.isfile(project.root / path)][:MOST]


def named_files(
    project: Project, db: sqlite3.Connection | None, task: str, paths: Sequence[str] = ()
) -> Iterator[str]:
    """The files that *paths* and *task* mean by a path, the end of one or a bare file name."""
    words = (word.rstrip(".") for word in re.findall(r"[\w@./\\-]+", task[:MAX_TASK_CHARS], re.A))
    mentions = dict.fromkeys([*filter(str.isprintable, paths), *filter(_has_extension, words)])
    prefix = f"{project.root.as_posix()}/"
    ends = [mention.replace("\\", "/").removeprefix(prefix).removeprefix("./") for mention in mentions]
    ends = [end for end in ends if is_relative(end)][:40]
    names = {end.rpartition("/")[2].lower() for end in ends}
    known = [path for name in sorted(names) for path in search.called(db, name)] if db else []
    # A stale map lacks the newest files.
    if new := [end for end in ends if not any(_ends(path, end) for path in known)]:
        known += _unmapped(project, new)
    for end in ends:
        fitting = [end] if end in known else [path for path in dict.fromkeys(known) if _ends(path, end)]
        yield from fitting if len(fitting) < _AMBIGUOUS else ()


def _by_content(db: sqlite3.Connection, task: str, *, symbols_only: bool) -> list[str]:
    wanted = subject(task)
    hits = [hit for hit in search.rank(db, task, 2 * MOST) if hit.kind == "code"]
    if not hits:
        return []
    best, defining = hits[0], set()
    for name in search.identifiers(task)[:40]:
        if len(files := search.definers(db, name, _AMBIGUOUS)) < _AMBIGUOUS:
            defining.update(files)
    chosen = [hit.path for hit in hits if hit.path in defining and hit.score >= _NEAR_BEST * best.score]
    if symbols_only:
        return chosen
    leads = all(best.score >= _CLEAR_LEAD * hit.score for hit in hits[1:])
    covers = len(wanted) >= _CLEAR_WORDS and best.share >= _CLEAR_SHARE
    namesakes = search.called(db, best.path.rpartition("/")[2], "code")
    spelt = len(namesakes) == 1 and _stem_fits(best.path, wanted)
    return [best.path, *chosen] if leads and (covers or spelt) else chosen


def _by_stem(project: Project, task: str) -> list[str]:
    wanted, kinds = subject(task), load_kinds(project)
    starts = {term[:3] for term in wanted}  # rules out most names before they are stemmed
    found = _on_disk(project, kinds, lambda name: name[:3].lower() in starts and _stem_fits(name, wanted))
    code = [path for path in found if kinds.of(path)[0] == "code"]
    return code if len(code) < _AMBIGUOUS else []


def _unmapped(project: Project, ends: Sequence[str]) -> list[str]:
    kinds = load_kinds(project)
    exact = [end for end in ends if os.path.isfile(project.root / end)]
    # `Invoice.total` is no reason to look for a file.
    sought = [end for end in ends if end not in exact and kinds.of(end)[0] not in ("name", "skip")]
    names = {end.rpartition("/")[2].lower() for end in sought}
    return _on_disk(project, kinds, (lambda name: name.lower() in names) if names else None, exact)


def _has_extension(word: str) -> bool:
    return "." in word and (extension := word.rpartition(".")[2]).isalnum() and extension[0].isalpha()


def _ends(path: str, end: str) -> bool:
    return f"/{path.lower()}".endswith(f"/{end.lower()}")


def _stem_fits(path: str, wanted: set[str]) -> bool:
    """Whether the task has every word of the file's name."""
    words = terms(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", path.rpartition("/")[2].partition(".")[0]))
    return bool(words) and wanted.issuperset(words)


def _on_disk(
    project: Project, kinds: Kinds, wanted: Callable[[str], bool] | None, paths: Sequence[str] = ()
) -> list[str]:
    """*paths* and the files near the root whose name is *wanted*, less those that the map would leave out."""
    paths = [*paths, *(walk(project.root, kinds, wanted, _WALK_LIMIT) if wanted else ())]
    paths = [path for path in paths if path.isprintable() and kinds.of(path)[0] != "skip"]
    secrets = load_secrets(project) if paths else None
    return [path for path in paths if secrets and may_read(project, secrets, path)]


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
        found += [
            lead for lead in best[: MOST_LINES[kind]] if lead.score >= max(least, NEAR_BEST * best[0].score)
        ]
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
