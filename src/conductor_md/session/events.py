"""An event, its line of JSON and the hash chain of those lines. session/README.md describes the format."""

import json
import time
from collections.abc import Callable, Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, NamedTuple

from conductor_md.project.errors import ConductorError, Problem

VERSION = 1
MAX_BYTES = 1_000_000
#: The fields of a `usage_recorded` event that count tokens.
TOKEN_KINDS = ("input", "output", "cache_read", "cache_write")
#: Each has its schema in session/schemas/.
EventType = Literal[
    "approval_answered", "approval_requested", "approval_used", "check_ran", "checkpoint_taken",
    "context_reset", "decision_recorded", "failures_cleared", "files_written", "grant_widened",
    "handed_off", "incident_opened", "incident_resolved", "log_repaired", "override_made", "pause_changed",
    "prompt_received", "proposal_answered", "proposal_made", "questions_answered", "role_picked",
    "rolled_back", "run_finished", "run_sent_back", "run_started", "session_ended", "session_started",
    "step_answered", "step_finished", "step_judged", "step_started", "task_changed", "task_failed",
    "task_finished", "task_resumed", "task_started", "turn_ended", "usage_recorded", "verified",
]  # fmt: skip
HASH_FIELD = b',"hash":"'

_NAME_CHARACTERS = frozenset("abcdefghijklmnopqrstuvwxyz0123456789-_")
_WINDOWS_DEVICES = ("con", "prn", "aux", "nul", "com", "lpt")


class Event(NamedTuple):
    v: int
    seq: int
    at: str
    session: str
    type: str
    data: dict[str, Any]
    prev: str
    hash: str


def digest(content: str | bytes) -> str:
    return sha256(content.encode(errors="replace") if isinstance(content, str) else content).hexdigest()


def timestamp(seconds: float | None = None) -> str:
    """UTC in RFC 3339 form, which sorts as text; the default is now."""
    seconds = time.time() if seconds is None else seconds
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + f".{int(seconds % 1 * 1e6):06d}Z"


def session_name(text: str) -> str:
    """A host's session id as a name that is safe on any file system. A safe one stays as it is."""
    kept = "".join(letter for letter in text[:200].lower() if letter in _NAME_CHARACTERS).lstrip("-")
    if kept == text and 0 < len(text) <= 64 and text.rstrip("0123456789") not in _WINDOWS_DEVICES:
        return text
    return f"{kept[:40] or 'session'}-{digest(text)[:12]}"


def redacted(value: Any, redact: Callable[[str], str]) -> Any:
    """A JSON value with *redact* applied to all its text."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, dict):
        return {redacted(key, redact): redacted(item, redact) for key, item in value.items()}
    return [redacted(item, redact) for item in value] if isinstance(value, list) else value


def encode(event: Event, once: str | None) -> bytes:
    """The line for *event*. Its hash covers every byte before the hash field, `prev` included."""
    fields = event._asdict()
    del fields["hash"]
    if once:
        fields["once"] = once
    text = json.dumps(fields, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    body = text[:-1].encode(errors="replace")
    if len(body) > MAX_BYTES:
        raise ConductorError(f"the {event.type} event has {len(body):,} bytes; the limit is {MAX_BYTES:,}")
    return body + HASH_FIELD + digest(body).encode() + b'"}\n'


def decode(line: bytes) -> tuple[Event, str | None] | None:
    """The event on *line* and its `once` key; None if the line holds no event."""
    try:
        fields = json.loads(line)
        event = Event(*(fields[name] for name in Event._fields))
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    if list(map(type, event)) != [int, int, str, str, str, dict, str, str]:
        return None
    if not (abs(event.seq) < 2**63 and f"{event.at}{event.type}{event.prev}{event.hash}".isascii()):
        return None  # the index could not hold it
    return event, str(fields["once"]) if "once" in fields else None


def chain_problems(path: Path) -> Iterator[Problem]:
    """Each line that was changed, added or removed, and each repair that the log records."""
    seq, previous = 0, ""
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if (decoded := decode(line)) is None:
                yield Problem(str(path), number, "this line is not an event")
                continue
            event = decoded[0]
            body, _, rest = line.rstrip(b"\r\n").rpartition(HASH_FIELD)
            if rest != f'{digest(body)}"}}'.encode():
                yield Problem(str(path), number, "this event was changed after it was written")
            elif (event.seq, event.prev) != (seq + 1, previous):
                cause = f"event {event.seq} does not follow the one before it: lines were removed or replaced"
                yield Problem(str(path), number, cause)
            elif event.type == "log_repaired":
                yield _repair(path, number, event)
            seq, previous = event.seq, event.hash


def _repair(path: Path, number: int, event: Event) -> Problem:
    if event.data.get("cause") == "torn":
        cause = f"a write was cut short here; its {event.data.get('dropped_bytes')} bytes were dropped"
        return Problem(str(path), number, cause, "no acknowledged event was lost", "warning")
    cause = f"the log once reached event {event.data.get('known')}, and its end was cut off or replaced"
    return Problem(str(path), number, cause)
