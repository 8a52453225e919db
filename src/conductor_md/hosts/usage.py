"""What hosts report of a model's work: in their usage logs, and in the output of a headless run."""

import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

Json = dict[str, Any]

MAX_STREAM_CHARS = 1_000_000
_MAX_TOKENS = 10**12


class Tokens(NamedTuple):
    """One model call. `input` leaves the cache out; `cache_write_1h` is a part of `cache_write`."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0


class ModelCall(NamedTuple):
    """Lines with the same `id` tell of the same call. `day` is in UTC, and empty if the line has none."""

    id: str
    model: str
    day: str
    tokens: Tokens


class UsageLog(NamedTuple):
    """A line without any of the `marks` is not parsed. `read` may keep notes on the file in its dict."""

    marks: tuple[bytes, ...]
    read: Callable[[Json, Json], ModelCall | None]


class Stream:
    """A headless program's output. Without *read_event* it is plain text, and all of it is the result.

    `usage` holds a model, its tokens, and its dollars if the program tells them.
    """

    def __init__(self, read_event: "Callable[[Stream, Json], str] | None", model: str) -> None:
        self._read_event, self.model = read_event, model
        self.result = self.error = ""
        self.out_of_turns = False
        self.usage: list[tuple[str, Tokens, float | None]] = []

    def read(self, line: str) -> str:
        """Take in one line, and return what to show the user of it."""
        if self._read_event is None:
            self.result = (self.result + line)[-MAX_STREAM_CHARS:]
            return line.rstrip()
        try:
            return str(self._read_event(self, json.loads(line)))
        except (ValueError, LookupError, TypeError, AttributeError):
            return line.rstrip()[:200]  # a notice, or an event of a later release

    def count(self, model: str, prompt: int, output: int, cached: int) -> None:
        self.usage.append((model, less_cache(prompt, max(output, 0), cached, 0), None))


def read_calls(reader: UsageLog, lines: Iterable[bytes], notes: Json) -> list[ModelCall]:
    """The calls on *lines*. Vendors change these formats, so a line that is not understood is skipped."""
    calls = []
    for line in lines:
        if any(mark in line for mark in reader.marks):
            try:
                call = reader.read(json.loads(line.decode("utf-8-sig", "replace")), notes)
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                continue
            if call and any(call.tokens):
                calls.append(call)
    return [call for call in calls if not (notes.get("records") and call.id.startswith("total "))]


def model_call(line: Json, id: object, about: Json, tokens: Tokens) -> ModelCall:
    day = str(line.get("timestamp"))[:10]
    dated = day[4::3] == "--" and day.replace("-", "").isdigit()
    model = str(about.get("model") or "unknown")[:200].encode(errors="replace").decode()
    return ModelCall(str(id or line), model, day if dated else "", tokens)


def token_counts(usage: Json | None, *names: str) -> list[int]:
    values = ((usage or {}).get(name) for name in names)
    return [int(n) if isinstance(n, int | float) and 0 < n < _MAX_TOKENS else 0 for n in values]


def less_cache(prompt: int, output: int, read: int, written: int) -> Tokens:
    """For the hosts whose input count includes the cache."""
    return Tokens(max(prompt - read - written, 0), output, read, written)


def call_line(name: str, arguments: dict[str, Any]) -> str:
    return f"{name} {' '.join(str(next(iter(arguments.values()), '')).split())[:100]}".strip()
