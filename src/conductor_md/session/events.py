"""An event, and the line of JSON that holds it. session/README.md describes the format."""

import json
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from conductor_md.project.errors import ConductorError

VERSION = 1
MAX_BYTES = 1_000_000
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
    from hashlib import sha256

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
    return event, str(fields["once"]) if "once" in fields else None
