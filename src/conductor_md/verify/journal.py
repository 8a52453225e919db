"""Which task made which edit: a file of JSON lines for each task, beside the snapshots that hold the content.

Work is recorded in spans. One that is under way is a file in `open/`; closing it adds a line to `edits/`.
"""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from conductor_md.project.files import write_atomically
from conductor_md.session.events import session_name
from conductor_md.verify.edits import Edit
from conductor_md.verify.git import Entry, SnapshotError
from conductor_md.verify.snapshots import Moment, Snapshots

VERSION = 1
#: A tool that `write`s named files, a `command` that may change any, or all the time that a task is
#: `unwatched` by hooks. A `blind` span is a command before which no snapshot could be taken.
Kind = Literal["write", "command", "unwatched", "blind"]


class Span(NamedTuple):
    """Work that is under way. `named` are the files that its tool names, as a write found them.

    It is `followed` if its host is known to fire a hook after each tool. Else it lasts until the turn ends.
    """

    key: str
    task: str
    session: str
    kind: Kind
    start: Moment
    named: dict[str, Entry | None]
    followed: bool = False

    def is_a_tool_of(self, session: str) -> bool:
        return self.session == session and self.kind != "unwatched"


class Record(NamedTuple):
    """A closed span, which ended on `branch` at the time `at`."""

    task: str
    kind: Kind
    branch: str
    at: float
    edits: Sequence[Edit]


class Journal:
    def __init__(self, snapshots: Snapshots) -> None:
        self._folder = snapshots.folder

    def begin(self, task: str, first_lines: dict[str, int]) -> None:
        """Start the file of *task*, or go on with it, with what `last_copies.survey` found."""
        self._append(task, {"first_lines": first_lines})

    def has(self, task: str) -> bool:
        return self._path(task).exists()

    def first_lines(self, task: str) -> set[tuple[str, int]]:
        return {pair for line in _lines(self._path(task)) for pair in line.get("first_lines", {}).items()}

    def open(self, span: Span) -> None:
        """An event that fires twice opens one span."""
        if not (path := self._folder / "open" / span.key).exists():
            write_atomically(path, json.dumps({"v": VERSION, "span": span}))

    def spans(self) -> list[Span]:
        """Those under way, in any chat, newest first."""
        found = []
        for line in (line for path in self._folder.glob("open/[!.]*") for line in _lines(path)):
            key, task, session, kind, start, named, followed = line["span"]
            named = {path: _entry(entry) for path, entry in named.items()}
            found.append(Span(key, task, session, kind, Moment(*start), named, followed))
        return sorted(found, key=lambda span: -span.start.at)

    def file_time(self, span: Span) -> float:
        """When *span* began by the clock that files get their times from, which is coarser than ours."""
        with suppress(OSError):
            return min(span.start.at, (self._folder / "open" / span.key).stat().st_mtime)
        return span.start.at

    def close(self, span: Span, record: Record | None) -> None:
        if record:
            self.add(record)
        (self._folder / "open" / span.key).unlink(missing_ok=True)

    def add(self, record: Record) -> None:
        self._append(record.task, {"record": record})

    def of(self, task: str) -> list[Record]:
        return _records(self._path(task))

    def since(self, moment: float) -> list[Record]:
        """What any task has recorded since *moment*."""
        # A file's time comes from a coarser clock than ours.
        paths = [path for path in self._folder.glob("edits/*.jsonl") if path.stat().st_mtime > moment - 2]
        return [record for path in paths for record in _records(path) if record.at >= moment]

    def _path(self, task: str) -> Path:
        return self._folder / "edits" / f"{session_name(task)}.jsonl"

    def _append(self, task: str, line: dict[str, Any]) -> None:
        (path := self._path(task)).parent.mkdir(exist_ok=True)
        # One write, so that parallel hooks do not mix their lines; a line that a kill cut short ends here.
        with path.open("ab", buffering=0) as file:
            file.write(os.fsencode("\n" + json.dumps({"v": VERSION, **line})))


def _lines(path: Path) -> Iterator[dict[str, Any]]:
    with suppress(FileNotFoundError):
        for text in path.read_bytes().split(b"\n"):
            with suppress(ValueError):
                if (line := json.loads(text))["v"] != VERSION:
                    raise SnapshotError(f"{path} was written by a later release; upgrade conductor-md")
                yield line


def _records(path: Path) -> list[Record]:
    stored = (line["record"] for line in _lines(path) if "record" in line)
    return [Record._make([*record[:-1], list(map(_edit, record[-1]))]) for record in stored]


def _edit(stored: Sequence[Any]) -> Edit:
    return Edit._make([stored[0], _entry(stored[1]), _entry(stored[2]), *stored[3:]])


def _entry(stored: Sequence[str] | None) -> Entry | None:
    return Entry(*stored) if stored else None
