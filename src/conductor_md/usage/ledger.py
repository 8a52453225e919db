"""Which calls have been counted, and how far each transcript has been read.

Both are tables in the session index, and only save work: every `usage_recorded` event names its
calls, so after a crash or the loss of the index the log says what was counted.
"""

import json
from typing import Any, NamedTuple

from conductor_md.session.log import Log
from conductor_md.usage.prices import Tokens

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
