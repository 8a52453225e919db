"""Every session's log in one worktree, and the index that follows them.

A log is the truth. Its size and time tell whether the index is up to date, so a writer that was
killed between the two costs the next reader a few lines, and an edit costs one full read.
"""

import json
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from conductor_md.project.errors import ConductorError, FileError
from conductor_md.project.root import Project
from conductor_md.project.secrets import Secrets, load_secrets
from conductor_md.project.values import plain
from conductor_md.session import events
from conductor_md.session.events import Event
from conductor_md.session.index import Index, derive


class Head(NamedTuple):
    """How far the index has read one log."""

    session: str
    size: int = 0
    modified: int = 0
    seq: int = 0
    hash: str = ""
    started: str = ""
    active: str = ""
    archived: bool = False


class Store:
    """Reading creates nothing in a project that has no logs."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.folder = project.home / "state"
        self._index: Index | None = None
        self._unsynced: set[Path] | None = None

    def path(self, session: str, archived: bool = False) -> Path:
        return self.folder / ("archive" if archived else "sessions") / f"{session}.jsonl"

    def rows(self, query: str, *values: object) -> list[Any]:
        if self._index is None and not self.folder.exists():
            return []
        return (self._index or self._open()).rows(query, *values)

    def locked(self) -> AbstractContextManager[None]:
        """Keep other writers out, in every session, so that a read and an append are one step."""
        if self._index is None or self._index.path is None or self._index.replaced:
            self._index = None
        return self._open(to_write=True).locked()

    @contextmanager
    def synced_once(self) -> Iterator[None]:
        """Wait for the disk once, at the end of the block, and not after each of its events."""
        paths: set[Path] = set()
        self._unsynced = paths
        try:
            yield
        finally:
            self._unsynced = None
            for path in paths:
                with _writing(path), path.open("ab") as file:
                    os.fsync(file.fileno())

    def head(self, session: str) -> Head:
        """Bring the index up to date with one log."""
        head = self._known(session)
        if self._index is None or self._on_disk(session) == (head.size, head.modified, head.archived):
            return head
        try:
            with self._index.locked() if self._index.path is None else self.locked():
                return self._catch_up(session)
        except FileError:
            raise
        except ConductorError:  # a full disk must not stop reading
            self._connect(None)
            return self._known(session)

    def heads(self) -> list[Head]:
        """Bring the index up to date with every log; the one used last comes last."""
        names = {name for (name,) in self.rows("SELECT session FROM logs")} | self._names()
        return sorted((head for head in map(self.head, names) if head.seq), key=lambda head: head.active)

    def latest(self) -> str | None:
        while found := self.rows("SELECT session FROM logs WHERE archived=0 ORDER BY active DESC LIMIT 1"):
            head = self.head(found[0][0])
            if head.seq and not head.archived:
                return head.session
        return None

    def append(self, session: str, type: str, data: dict[str, Any], once: str | None) -> Event | None:
        data = events.redacted(plain(data), self._secrets.redact)
        key = None if once is None else events.digest(f"{type} {once}")[:24]
        with self.locked():
            head = self._catch_up(session)
            if key and self.rows("SELECT 1 FROM events WHERE session=? AND once=?", session, key):
                return None
            if head.archived:
                self.move(session, archived=False)
            return self._write(head._replace(archived=False), type, data, key)

    def move(self, session: str, *, archived: bool) -> None:
        with self.locked():
            self.path(session, archived).parent.mkdir(exist_ok=True)
            self.path(session, not archived).rename(self.path(session, archived))
            self.rows("UPDATE logs SET archived=? WHERE session=?", archived, session)

    @cached_property
    def _secrets(self) -> Secrets:
        return load_secrets(self.project)

    def _open(self, *, to_write: bool = False) -> Index:
        if self._index is None:
            path = self.project.local_dir("state") / "index-1.sqlite"
            # A damaged file is removed by the first try; one that cannot be written gives way to memory.
            for _ in range(2):
                with suppress(ConductorError):
                    return self._connect(path)
            return self._connect(path if to_write else None)
        return self._index

    def _connect(self, path: Path | None) -> Index:
        index = self._index = Index(path)
        try:
            if not index.built:
                with index.locked():
                    if not index.built:
                        index.create_tables()
                        for session in self._names():
                            self._catch_up(session)
        except BaseException:
            self._index = None
            raise
        return index

    def _names(self) -> set[str]:
        files = (self.folder / folder for folder in ("sessions", "archive"))
        names = (name for folder in files if folder.is_dir() for name in os.listdir(folder))
        return {name.removesuffix(".jsonl") for name in names if name.endswith(".jsonl")}

    def _known(self, session: str) -> Head:
        found = self.rows("SELECT * FROM logs WHERE session=?", session)
        return Head(*found[0]) if found else Head(session)

    def _on_disk(self, session: str) -> tuple[int, int, bool]:
        for archived in (False, True):
            with suppress(FileNotFoundError):
                status = os.stat(self.path(session, archived))
                return status.st_size, status.st_mtime_ns if status.st_size else 0, archived
        return 0, 0, False

    def _catch_up(self, session: str) -> Head:
        known = self._known(session)
        size, modified, archived = self._on_disk(session)
        if (size, modified, archived) == (known.size, known.modified, known.archived):
            return known
        path = self.path(session, archived)
        if not path.exists():
            self._open().forget(session)
            return Head(session)
        with path.open("rb") as file:
            ending = f'{known.hash}"}}\n'.encode()
            file.seek(max(known.size - len(ending), 0))
            head = known._replace(archived=archived)
            if size <= known.size or file.read(len(ending)) != ending:
                self._open().forget(session)
                head = Head(session, archived=archived)
                file.seek(0)
            head, torn = self._replay(head, file, path)
        head = self._save(head)
        if self._open().path is None:
            return head
        kept = "SELECT 1 FROM events WHERE session=? AND hash=?"
        lost = known.seq and head.hash != known.hash and not self.rows(kept, session, known.hash)
        if torn:
            with _writing(path):
                os.truncate(path, head.size)
        if lost or torn:
            repair = {"cause": "cut" if lost else "torn", "known": known.seq, "dropped_bytes": torn}
            self._write(head, "log_repaired", repair, None)
        return self._known(session)

    def _replay(self, head: Head, lines: Iterator[bytes], path: Path) -> tuple[Head, int]:
        """Index *lines*. Also returns the length of a last line that was never completed."""
        for line in lines:
            decoded = events.decode(line)
            if decoded is None and not line.endswith(b"\n"):
                return head, len(line)
            if decoded is not None:
                if decoded[0].v != events.VERSION:
                    cause = f"event format {decoded[0].v} is unknown to this release"
                    raise FileError(path, head.seq + 1, cause, "upgrade conductor-md")
                head = self._note(head, *decoded)
            head = head._replace(size=head.size + len(line))
        return head, 0

    def _write(self, head: Head, type: str, data: dict[str, Any], once: str | None) -> Event:
        event = Event(
            events.VERSION, head.seq + 1, events.timestamp(), head.session, type, data, head.hash, ""
        )
        line = events.encode(event, once)
        path = self.path(head.session, head.archived)
        size = _append(path, line, sync=self._unsynced is None)
        if self._unsynced is not None:
            self._unsynced.add(path)
        event = event._replace(data=json.loads(line)["data"], hash=line[-67:-3].decode())
        self._save(self._note(head, event, once)._replace(size=size))
        return event

    def _note(self, head: Head, event: Event, once: str | None) -> Head:
        row = (head.session, event.seq, event.at, event.type, once, json.dumps(event.data))
        self.rows("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row, event.prev, event.hash)
        derive(self._open(), event._replace(session=head.session))
        return head._replace(
            seq=event.seq, hash=event.hash, started=head.started or event.at, active=event.at
        )

    def _save(self, head: Head) -> Head:
        head = head._replace(modified=self._on_disk(head.session)[1])
        if head.seq:
            self.rows("INSERT OR REPLACE INTO logs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *head)
        return head


def _append(path: Path, line: bytes, *, sync: bool) -> int:
    """Put *line* on the disk, or leave the file as it was. Returns the new size."""
    with _writing(path):
        path.parent.mkdir(exist_ok=True)
        with path.open("a+b", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - 1, 0))
            rest = line if file.read(1) in (b"", b"\n") else b"\n" + line
            try:
                while rest:
                    rest = rest[file.write(rest) :]
                if sync:
                    os.fsync(file.fileno())
            except OSError:
                file.truncate(size)
                raise
            return file.tell()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConductorError(
            f"cannot write to {path} ({error.strerror}); this event is lost, earlier ones are safe"
        ) from error
