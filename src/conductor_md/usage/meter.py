"""Recording what is new in a host's usage log, each call once.

The ledger of counted calls and read positions is two tables in the session index, and only saves work:
every `usage_recorded` event names its calls, so after a crash the log says what was counted.
"""

import json
import os
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

from conductor_md.hosts import HOSTS
from conductor_md.hosts.usage import ModelCall, Tokens, UsageLog, read_calls
from conductor_md.project.errors import FileError
from conductor_md.project.files import stamp
from conductor_md.session.events import digest
from conductor_md.session.log import Log
from conductor_md.usage.prices import Prices

# Progress is saved after each part, so a hook that is stopped in a long first read does not start again.
_PART_BYTES = 4_000_000
_CALLS_PER_EVENT = 500
_CHECKED_BYTES = 4096
_TABLES = (
    "usage_calls (id TEXT PRIMARY KEY, value)",
    "usage_cursors (transcript, path, value, PRIMARY KEY (transcript, path))",
)


class Cursor(NamedTuple):
    """`stamp` is the file's when it was last read to its end; `check` covers the bytes before `offset`."""

    stamp: str = ""
    offset: int = 0
    check: int = 0
    notes: str = "{}"


class Ledger:
    """Everything but `cursors` is called with the log locked."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._rows = log.store.rows

    def cursors(self, transcript: str) -> dict[str, Cursor]:
        """By path, for a transcript and its sub-agents' files."""
        if not self._rows("SELECT 1 FROM sqlite_master WHERE name='usage_cursors'"):
            return {}
        found = self._rows("SELECT path, value FROM usage_cursors WHERE transcript=?", ascii(transcript))
        return {json.loads(path): Cursor(*json.loads(value)) for path, value in found}

    def catch_up(self) -> None:
        """Take in any event that reached the log and not these tables."""
        for table in _TABLES:
            self._rows(f"CREATE TABLE IF NOT EXISTS {table} WITHOUT ROWID")
        self._log.state()
        if self._get("last event") != self._last_event():
            for event in self._log.across("usage_recorded"):
                self.count(event.data.get("calls", {}))

    def counted(self, id: str) -> Tokens:
        return Tokens(*self._get(id) or ())

    def count(self, calls: dict[str, Tokens]) -> None:
        for id, tokens in calls.items():
            self._put(id, tokens)

    def save(self, transcript: str, path: str, cursor: Cursor) -> None:
        row = (ascii(transcript), json.dumps(path), json.dumps(cursor))
        self._rows("INSERT OR REPLACE INTO usage_cursors VALUES (?, ?, ?)", *row)
        self._put("last event", self._last_event())

    def _last_event(self) -> list[str]:
        return [event.hash for event in self._log.across("usage_recorded", last=1)]

    def _get(self, id: str) -> Any:
        found = self._rows("SELECT value FROM usage_calls WHERE id=?", id)
        return json.loads(found[0][0]) if found else None

    def _put(self, id: str, value: object) -> None:
        self._rows("INSERT OR REPLACE INTO usage_calls VALUES (?, ?)", id, json.dumps(value))


def meter(log: Log, host: str, transcript_path: str | os.PathLike[str]) -> None:
    """Append `usage_recorded` events for the calls that no session of this project has counted yet.

    Nothing happens for a host without a usage log, or a transcript that does not exist yet.
    """
    if not transcript_path or host not in HOSTS or (reader := HOSTS[host].usage) is None:
        return
    transcript, ledger = os.path.abspath(transcript_path), Ledger(log)
    cursors = ledger.cursors(transcript)
    for path in _files(transcript):
        if (cursor := cursors.get(path, Cursor())).stamp == stamp(path):
            continue
        prices = Prices(log.store.project)
        for calls, reached in _parts(reader, path, cursor):
            for model in {call.model for call in calls}:
                prices.price(model, Tokens())  # a first look-up is slow, so it is made before the lock
            with log.locked():
                ledger.catch_up()
                for batch in _batches(calls):
                    _record(log, ledger, prices, host, batch)
                ledger.save(transcript, path, reached)


def _files(transcript: str) -> list[str]:
    paths = [transcript]
    for folder, _, names in os.walk(os.path.join(transcript.removesuffix(".jsonl"), "subagents")):
        paths += (os.path.join(folder, name) for name in sorted(names) if name.endswith(".jsonl"))
    return [path for path in paths if os.path.isfile(path)]


def _parts(reader: UsageLog, path: str, cursor: Cursor) -> Iterator[tuple[list[ModelCall], Cursor]]:
    before = stamp(path)
    try:
        with open(path, "rb") as file:
            if _check(file, cursor.offset) != cursor.check:  # cut short or written anew
                cursor = Cursor()
            offset, notes, more = cursor.offset, json.loads(cursor.notes), True
            while more:
                file.seek(offset)
                lines = file.readlines(_PART_BYTES)
                # A last line without its end is counted if it is whole, and is read again next time.
                length = sum(len(line) for line in lines if line.endswith(b"\n"))
                offset, more = offset + length, length >= _PART_BYTES
                calls = read_calls(reader, lines, notes)
                yield calls, Cursor("" if more else before, offset, _check(file, offset), json.dumps(notes))
    except OSError as error:
        raise FileError(
            path, 1, f"cannot read it ({error.strerror})", "its spend is not counted yet"
        ) from None


def _check(file: BinaryIO, offset: int) -> int:
    start = file.seek(max(offset - _CHECKED_BYTES, 0))
    return zlib.crc32(file.read(offset - start))


def _batches(calls: Sequence[ModelCall]) -> Iterator[list[ModelCall]]:
    """Calls that can share an event, each with its largest counts: earlier lines may hold partial ones."""
    merged: dict[str, ModelCall] = {}
    for call in calls:
        first = merged.get(call.id, call)
        merged[call.id] = first._replace(tokens=Tokens._make(map(max, first.tokens, call.tokens)))
    groups: dict[tuple[str, str], list[ModelCall]] = {}
    for call in merged.values():
        groups.setdefault((call.day, call.model), []).append(call)
    for group in groups.values():
        for start in range(0, len(group), _CALLS_PER_EVENT):
            yield group[start : start + _CALLS_PER_EVENT]


def _record(log: Log, ledger: Ledger, prices: Prices, host: str, batch: Sequence[ModelCall]) -> None:
    model, day = batch[0].model, batch[0].day
    grown: dict[str, Tokens] = {}
    added, usd = Tokens(), 0.0
    for call in batch:
        id = digest(f"{host} {call.id}")[:16]
        old = ledger.counted(id)
        if (new := Tokens._make(map(max, old, call.tokens))) != old:
            grown[id] = new
            added = Tokens._make(total + now - was for total, now, was in zip(added, new, old, strict=True))
            usd += prices.price(model, new).usd - prices.price(model, old).usd
    if not grown:
        return
    task = log.task()
    role = task.roles[0] if task and task.roles else None
    about = {"host": host, "model": model, "task": task and task.id, "role": role}
    cost = {"usd": round(max(usd, 0), 10), "measured": True, "price": prices.price(model, added).source}
    calls = {id: list(tokens) for id, tokens in grown.items()}
    log.append("usage_recorded", {**about, **added._asdict(), **cost, "day": day or None, "calls": calls})
    ledger.count(grown)
