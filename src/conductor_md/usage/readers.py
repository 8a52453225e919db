"""What a line of each host's usage log says about a model call."""

import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from conductor_md.usage.prices import Tokens

Json = dict[str, Any]

_MAX_TOKENS = 10**12


class Call(NamedTuple):
    """Lines with the same `id` tell of the same call. `day` is in UTC, and empty if the line has none."""

    id: str
    model: str
    day: str
    tokens: Tokens


class Reader(NamedTuple):
    """A line without any of the `marks` is not parsed. `read` may keep notes on the file in its dict."""

    marks: tuple[bytes, ...]
    read: Callable[[Json, Json], Call | None]


def read_calls(reader: Reader, lines: Iterable[bytes], notes: Json) -> list[Call]:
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


def _claude(line: Json, _notes: Json) -> Call | None:
    if line["type"] != "assistant":
        return None
    message, usage = line["message"], line["message"]["usage"]
    counts = _counts(usage, "input_tokens", "output_tokens", "cache_read_input_tokens")
    (written,) = _counts(usage, "cache_creation_input_tokens")
    short, hour = _counts(
        usage.get("cache_creation"), "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens"
    )
    tokens = Tokens._make([*counts, max(written, short + hour), hour])
    return _call(line, message.get("id") or line.get("requestId") or line.get("uuid"), message, tokens)


def _codex(line: Json, notes: Json) -> Call | None:
    payload = line["payload"]
    if line["type"] == "turn_context":
        notes["model"] = str(payload["model"])[:200]
        return None
    if line["type"] == "token_usage_record":
        notes["records"] = True
        id, usage = payload.get("response_id"), payload["usage"]
    elif payload["type"] == "token_count":
        # Older releases write only these. One that is repeated or replayed has the same running total.
        id, usage = f"total {payload['info']['total_token_usage']}", payload["info"]["last_token_usage"]
    else:
        return None
    names = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
    return _call(line, id, notes | payload, _less_cache(*_counts(usage, *names)))


def _gemini(line: Json, _notes: Json) -> Call | None:
    if line["type"] != "gemini":
        return None
    prompt, tool, output, thoughts, cached = _counts(
        line["tokens"], "input", "tool", "output", "thoughts", "cached"
    )
    return _call(line, line.get("id"), line, _less_cache(prompt + tool, output + thoughts, cached, 0))


def _copilot(line: Json, _notes: Json) -> Call | None:
    if line["type"] != "session.usage_record":
        return None
    usage = line["data"]["usage"]
    counts = _counts(usage, "inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
    return _call(line, line.get("id"), usage, _less_cache(*counts))


def _call(line: Json, id: object, about: Json, tokens: Tokens) -> Call:
    day = str(line.get("timestamp"))[:10]
    dated = day[4::3] == "--" and day.replace("-", "").isdigit()
    model = str(about.get("model") or "unknown")[:200].encode(errors="replace").decode()
    return Call(str(id or line), model, day if dated else "", tokens)


def _counts(usage: Json | None, *names: str) -> list[int]:
    values = ((usage or {}).get(name) for name in names)
    return [int(n) if isinstance(n, int | float) and 0 < n < _MAX_TOKENS else 0 for n in values]


def _less_cache(prompt: int, output: int, read: int, written: int) -> Tokens:
    """For the hosts whose input count includes the cache."""
    return Tokens(max(prompt - read - written, 0), output, read, written)


READERS = {
    "claude": Reader((b'"usage"',), _claude),
    "codex": Reader((b"token_usage", b'"turn_context"'), _codex),
    "gemini": Reader((b'"tokens"',), _gemini),
    "copilot": Reader((b"usage_record",), _copilot),
}
