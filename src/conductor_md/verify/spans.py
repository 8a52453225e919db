"""Telling what a span of work did from what happened beside it: other tasks, and commits that arrived."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from conductor_md.verify import git
from conductor_md.verify.edits import ConflictError, Edit, by_path, without
from conductor_md.verify.git import Change, SnapshotError
from conductor_md.verify.journal import Journal, Record, Span
from conductor_md.verify.snapshots import Moment, Snapshots, is_under

MOVES_READ = 1000
ABANDONED_SECONDS = 3600


def edits_in(
    snapshots: Snapshots, span: Span, now: Moment, records: Sequence[Record], spans: Sequence[Span]
) -> list[Edit]:
    """What *span* has done until *now*, given the closed *records* and the open *spans* of all tasks."""
    at = span.start.at
    if span.kind == "write":
        found = [Change(path, old, snapshots.copy(path)) for path, old in span.named.items()]
        found = [change for change in found if change.old != change.new]
    else:
        found = snapshots.between(span.start.tree, now.tree)
    if not found:
        return []
    certain = [edit for r in records if r.kind != "unwatched" and r.at >= at for edit in r.edits if edit.sure]
    # An edit that began earlier, and left a file as this span finds it at its end, is the same edit.
    ends = set(found)
    others = by_path(edit for edit in certain if edit.at > at or edit[:3] in ends)
    rivals, arrived = {}, {}
    if span.kind == "unwatched":
        rivals = by_path(_unwatched_since(snapshots, span, now, records, spans))
    if span.kind != "write":
        arrived = by_path(_arrived(snapshots, span.start, now))
    running = [
        other for other in spans if other.task != span.task and other.start.at > now.at - ABANDONED_SECONDS
    ]
    busy = {path for other in running for path in other.named} - span.named.keys()
    contested = _contested(span, found, records, running)
    held = {change.old.blob for change in found if change.old}
    edits, began = [], Journal(snapshots).file_time(span)
    for path, old, new in (change for change in found if change.path not in busy):
        moved_in = bool(new and new.blob not in held and 0 < written_at(snapshots, path) < began)
        own = sure = new
        try:
            # One at a time, as those of a rollback that was cut short may never have been made.
            for edit in reversed(others.get(path, ())):
                own = without(snapshots, own, [edit])
            own = without(snapshots, own, arrived.get(path, ()))
            if own and own not in (old, new):  # it may be a version that only the user's commits hold
                own = (
                    own
                    if own.mode == git.NOT_COPIED
                    else own._replace(blob=snapshots.store(snapshots.content(own)))
                )
            sure = old if path in contested else without(snapshots, own, rivals.get(path, ()))
        except ConflictError:
            sure = old
        edits += [Edit(path, old, sure, at, True, moved_in), Edit(path, sure, own, at, False, moved_in)]
    return [edit for edit in edits if edit.old != edit.new]


def visible(snapshots: Snapshots, edits: Collection[Edit], tree: str) -> list[Edit]:
    """*edits* less those to files that git ignores in the snapshot *tree*."""
    ignored = snapshots.ignored(tree) | {".git"}
    return [edit for edit in edits if not is_under(edit.path, ignored)]


def _contested(
    span: Span, found: Sequence[Change], records: Sequence[Record], running: Sequence[Span]
) -> set[str]:
    """The files that the command *span* does not name, and that one beside it may as well have changed."""
    unnamed = {change.path for change in found if span.kind == "command"} - span.named.keys()
    if any(other.kind == "command" for other in running):
        return unnamed
    beside = (r for r in records if r.kind == "command" and r.task != span.task and r.at >= span.start.at)
    return unnamed & {edit.path for record in beside for edit in record.edits if not edit.sure}


def _unwatched_since(
    snapshots: Snapshots, span: Span, now: Moment, records: Sequence[Record], spans: Sequence[Span]
) -> Iterator[Edit]:
    """What later tasks without hooks may have done. Nothing tells their work from that of *span*."""
    at = span.start.at
    yield from (edit for r in records if r.kind == "unwatched" for edit in r.edits if edit.at > at)
    if later := [other.start for other in spans if other.kind == "unwatched" and other.start.at > at]:
        first = min(later, key=lambda start: start.at)
        yield from (Edit(*change, first.at) for change in snapshots.between(first.tree, now.tree))


def _arrived(snapshots: Snapshots, start: Moment, now: Moment) -> Iterator[Edit]:
    """What git put into the files by a pull, a merge or a switch, and what another author committed."""
    if not (start.commit and now.commit) or start.commit == now.commit:
        return
    log = snapshots.ask(
        "reflog", f"-{MOVES_READ}", "--no-show-signature", "--format=%H%x00%ae%x00%gs", "HEAD", "--"
    )
    moves = [line.split("\0") for line in log.split("\n") if line]
    commits = [commit for commit, _, _ in moves]
    if start.commit not in commits or commits[0] != now.commit:  # there is no reflog to tell by
        moves, commits = [[now.commit, "", ""]], [now.commit, start.commit]
    author = ""
    with suppress(SnapshotError):
        author = snapshots.ask("var", "GIT_AUTHOR_IDENT").partition("<")[2].partition(">")[0]
    for place in reversed(range(commits.index(start.commit))):
        commit, email, what = moves[place]
        if not (what.startswith(("commit:", "commit (amend)", "revert")) and author in (email, "")):
            output = snapshots.ask(*git.DIFF_TREE, commits[place + 1], commit)
            yield from (Edit(*change) for change in git.changes_in(os.fsencode(output)))


def written_at(snapshots: Snapshots, path: str) -> float:
    """0 for a file that is gone."""
    try:
        return (snapshots.root / path).lstat().st_mtime
    except OSError:
        return 0
