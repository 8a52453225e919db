"""Adding to and removing from a JSON text while every other byte, comments included, stays."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

_TOKEN = re.compile(r'[\s\ufeff]+|//[^\r\n]*|/\*.*?\*/|(?P<token>"(?:[^"\\]|\\.)*"|[\w.+-]+|.)', re.S)
Route = Sequence[str | int]


class Node(NamedTuple):
    """A value at `start:end`. As a member it begins at `first`, and `comma` is where one follows it."""

    value: Any
    start: int
    end: int
    first: int
    members: "dict[str | int, Node]"
    comma: int | None = None

    def at(self, route: Route) -> "Node | None":
        node = self.members.get(route[0]) if route else self
        return node.at(route[1:]) if route and node else node


def parse(text: str, *, trailing_commas: bool = False) -> Node:
    """Raises `json.JSONDecodeError`, also for a key that appears twice."""
    tokens = (match for match in _TOKEN.finditer(text) if match["token"])
    try:
        root = _value(next(tokens), tokens, trailing_commas)
    except (StopIteration, RecursionError):
        raise json.JSONDecodeError("it ends too early or nests too deep", text, len(text)) from None
    if extra := next(tokens, None):
        raise _unexpected(extra)
    return root


def add(text: str, route: Route, key: str | None, value: object) -> str:
    """*text* with *value* as the last member of the object (under *key*) or array at *route*."""
    root = parse(text, trailing_commas=True)
    holder = root.at(route)
    assert holder is not None
    newline = "\r\n" if "\r\n" in text else "\n"
    members = list(holder.members.values())
    unit = next((_indent(text, member.first) for member in root.members.values()), "") or "  "
    outer = _indent(text, holder.start)
    label = "" if key is None else f"{json.dumps(key)}: "
    inside = text[: holder.end - 1].rstrip()
    if root.members and "\n" not in text[root.start : root.end]:
        added = label + json.dumps(value)
    else:
        inner = _indent(text, members[-1].first) if members else outer
        inner = outer + unit if inner == outer else inner
        added = f"\n{label}{json.dumps(value, indent=unit)}".replace("\n", newline + inner)
        added += "" if members or "\n" in text[len(inside) : holder.end] else newline + outer
    if members and members[-1].comma is not None:
        return f"{inside}{added},{text[len(inside) :]}"
    cut = members[-1].end if members else len(inside)
    return inside[:cut] + "," * bool(members) + inside[cut:] + added + text[len(inside) :]


def remove(text: str, route: Route) -> str:
    """*text* without the member at *route*: the reverse of `add`. Comments within the member stay."""
    holder = parse(text, trailing_commas=True).at(route[:-1])
    assert holder is not None
    member, members = holder.members[route[-1]], list(holder.members.values())
    comma = member.comma if member.comma is not None or len(members) == 1 else members[-2].comma
    start = len(text[: member.first].rstrip())
    # The line end after a comment must stay, unless another follows.
    if "//" in text[:start].rpartition("\n")[2] and not text[member.end :].lstrip(", \t").startswith(
        ("\r", "\n")
    ):
        start = member.first
    tokens = (match[0] for match in _TOKEN.finditer(text, member.first, member.end))
    line = ("\r\n" if "\r\n" in text else "\n") + _indent(text, member.first)
    kept = "".join(line + token for token in tokens if token.startswith(("//", "/*")))
    kept += line * bool(kept and not text[member.end :].lstrip(", \t").startswith(("\r", "\n")))
    spans = [(start, member.end, kept), *([] if comma is None else [(comma, comma + 1, "")])]
    for begin, end, left in sorted(spans, reverse=True):
        text = text[:begin] + left + text[end:]
    return text


def replace(text: str, route: Route, value: str) -> str:
    node = parse(text, trailing_commas=True).at(route)
    assert node is not None
    return text[: node.start] + json.dumps(value, ensure_ascii=False) + text[node.end :]


def _value(token: re.Match[str], tokens: Iterator[re.Match[str]], lenient: bool) -> Node:
    if token[0] not in ("{", "["):
        try:
            return Node(json.loads(token[0]), token.start(), token.end(), token.start(), {})
        except ValueError:
            raise _unexpected(token) from None
    is_object, closer = token[0] == "{", "}" if token[0] == "{" else "]"
    members: dict[str | int, Node] = {}
    following = next(tokens)
    while following[0] != closer:
        first, key = following, len(members)
        if is_object:
            key, colon = _value(first, tokens, lenient).value, next(tokens)
            if not isinstance(key, str) or key in members or colon[0] != ":":
                raise _unexpected(first)
            following = next(tokens)
        members[key] = _value(following, tokens, lenient)._replace(first=first.start())
        if (following := next(tokens))[0] == ",":
            members[key] = members[key]._replace(comma=following.start())
            if (following := next(tokens))[0] == closer and not lenient:
                raise _unexpected(following)
        elif following[0] != closer:
            raise _unexpected(following)
    values = {key: member.value for key, member in members.items()}
    return Node(
        values if is_object else list(values.values()), token.start(), following.end(), token.start(), members
    )


def _unexpected(token: re.Match[str]) -> json.JSONDecodeError:
    return json.JSONDecodeError(f"unexpected {token[0][:30]}", token.string, token.start())


def _indent(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]
