"""Checking a log's hash chain."""

from collections.abc import Iterator
from pathlib import Path

from conductor_md.project.errors import Problem
from conductor_md.session.events import HASH_FIELD, Event, decode, digest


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
