"""Spend added up by day, role and model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from conductor_md.session.events import Event

_KINDS = ("input", "output", "cache_read", "cache_write")


class Total(NamedTuple):
    """`name` is None for spend outside any role. `input` leaves the cache out.

    `measured` is False if any part rests on estimated tokens or a fallback price.
    """

    name: str | None
    usd: float
    measured: bool
    input: int
    output: int
    cache_read: int
    cache_write: int


class Cost(NamedTuple):
    """Days come in order; roles and models with the dearest first."""

    usd: float
    measured: bool
    by_day: tuple[Total, ...]
    by_role: tuple[Total, ...]
    by_model: tuple[Total, ...]


def add_up(events: Sequence[Event], since: str = "") -> Cost:
    """The cost of the `usage_recorded` *events* from the day *since* on."""
    # An event that was edited out of shape is for `conductor log --verify` to report.
    events = [e for e in events if _day(e) >= since and isinstance(e.data.get("usd"), int | float)]
    whole = _total(None, events)
    days = sorted(_totals(events, _day), key=lambda total: total.name or "")
    roles = _totals(events, lambda event: event.data.get("role"))
    models = _totals(events, lambda event: event.data.get("model"))
    return Cost(whole.usd, whole.measured, tuple(days), roles, models)


def _day(event: Event) -> str:
    return str(event.data.get("day") or event.at[:10])


def _totals(events: Sequence[Event], name: Callable[[Event], str | None]) -> tuple[Total, ...]:
    groups: dict[str | None, list[Event]] = {}
    for event in events:
        groups.setdefault(name(event), []).append(event)
    return tuple(sorted((_total(*group) for group in groups.items()), key=lambda total: -total.usd))


def _total(name: str | None, events: Sequence[Event]) -> Total:
    records = [event.data for event in events]
    measured = all(data.get("measured") and data.get("price") != "fallback" for data in records)
    tokens = (sum(data.get(kind, 0) for data in records) for kind in _KINDS)
    return Total(name, round(sum((data["usd"] for data in records), 0.0), 8), measured, *tokens)
