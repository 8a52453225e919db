"""The files that a task gives real evidence for. Rules and gates act on them, so a guess stays out."""

import os
import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence

from conductor_md.context.codemap import search
from conductor_md.context.codemap.kinds import Kinds, load_kinds
from conductor_md.context.relevance import MAX_TASK_CHARS, subject
from conductor_md.context.safe import is_relative
from conductor_md.project.root import Project
from conductor_md.project.words import terms

MOST = 5
_AMBIGUOUS = 3  # a name that fits this many files names none of them
_WALK_LIMIT = 2000
_NEAR_BEST = 0.75
_CLEAR_SHARE, _CLEAR_LEAD, _CLEAR_WORDS = 0.75, 1.2, 3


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
    from conductor_md.context.codemap.listing import may_read, walk
    from conductor_md.project.secrets import load_secrets

    paths = [*paths, *(walk(project.root, kinds, wanted, _WALK_LIMIT) if wanted else ())]
    paths = [path for path in paths if path.isprintable() and kinds.of(path)[0] != "skip"]
    secrets = load_secrets(project) if paths else None
    return [path for path in paths if secrets and may_read(project, secrets, path)]
