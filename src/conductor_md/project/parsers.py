"""The third-party parsers behind `markdown`: frontmatter and blocks. Importing them is slow.

Frontmatter is read as people write it: every value is text, a list or a mapping, never a guessed type.
"""

import json
import re
from pathlib import Path
from typing import Any

import mistune
import yaml
from frontmatter.default_handlers import YAMLHandler

from conductor_md.project.errors import FileError

MAX_CHARS = 64_000
MAX_DEPTH = 12

_HANDLER = YAMLHandler(fm_boundary=re.compile(r"^-{3,}[ \t]*$", re.M))
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_ENTRY = re.compile(r"^([\w-]+):[ \t]+(\S.*(?:\n\s*[ \t]\S.*)*)", re.M)
_BLOCK = re.compile(r"[|>][-+\d]{0,2}[ \t]*(?:#|$)", re.M)
_QUOTED = re.compile(r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')\s*(?:#.*)?""", re.S)
_PROSE_KEYS = ("name", "description")


def split_frontmatter(text: str, path: Path) -> tuple[dict[str, Any], dict[str, int], str]:
    """The frontmatter with lower-case keys, the line of each key, and the body."""
    opened = text.lstrip()
    if not _HANDLER.detect(opened):
        return {}, {}, text
    first = text.count("\n", 0, len(text) - len(opened)) + 1
    try:
        source, body = _HANDLER.split(opened)
    except ValueError:
        raise FileError(path, first, "the frontmatter is never closed", "end it with a line `---`") from None
    if len(source) > MAX_CHARS:
        raise FileError(path, first, "the frontmatter is too long", f"the limit is {MAX_CHARS:,} characters")
    source = _ENTRY.sub(_quote_prose, source.replace("\xa0", " "))
    try:
        lines = _key_lines(source, path, first)
        meta = _HANDLER.load(source, Loader=_LOADER) or {}
    except yaml.YAMLError as error:
        mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
        cause = f"the frontmatter is not valid YAML ({getattr(error, 'problem', None) or 'bad character'})"
        raise FileError(path, first + getattr(mark, "line", 0), cause, "write `key: value`") from None
    if not isinstance(meta, dict):
        raise FileError(path, first + 1, "the frontmatter has no keys", "write `key: value` lines")
    return {key.lower(): value for key, value in meta.items()}, lines, body


def _quote_prose(entry: re.Match[str]) -> str:
    """Quote a sentence that YAML would cut at ` #` or reject for its `: `."""
    key, value = entry.groups()
    if _BLOCK.match(value) or _QUOTED.fullmatch(value):
        return entry[0]
    if key.lower() in _PROSE_KEYS or (value[0] not in "[{&#\"'" and ": " in value.partition(" #")[0]):
        return f"{key}: {json.dumps(' '.join(value.split()), ensure_ascii=False)}" + "\n" * value.count("\n")
    return entry[0]


def _key_lines(source: str, path: Path, first: int) -> dict[str, int]:
    """Find the top-level keys, refusing what could blow up in size before anything is built."""
    lines: dict[str, int] = {}
    depth = nodes = 0
    is_mapping = False
    for event in yaml.parse(source, Loader=_LOADER):
        line = first + (event.start_mark.line if event.start_mark else 0)
        if isinstance(event, yaml.AliasEvent):
            raise FileError(path, line, "YAML aliases are not supported", "write the value out, or quote it")
        if depth == 0:
            is_mapping = isinstance(event, yaml.MappingStartEvent)
        elif depth == 1 and is_mapping and isinstance(event, yaml.NodeEvent):
            if nodes % 2 == 0:
                key = getattr(event, "value", "").lower()
                if key in lines:
                    raise FileError(path, line, f"`{key}` is also set on line {lines[key]}", "keep one")
                lines[key] = line
            nodes += 1
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise FileError(path, line, "the frontmatter is nested too deeply", f"the limit is {MAX_DEPTH}")
    return lines


def block_spans(body: str) -> list[tuple[int, int, dict[str, Any]]]:
    """The start, end and token of each fence, heading, comment and blank line."""
    parser, state = _Spans(), mistune.BlockState()
    state.process(body)
    parser.parse(state, ["fenced_code", "atx_heading", "comment", "blank_line"])
    return parser.spans


class _Spans(mistune.BlockParser):
    """Records where each block lies, which mistune's own tokens leave out."""

    def __init__(self) -> None:
        super().__init__()
        self.spans: list[tuple[int, int, dict[str, Any]]] = []
        self.register("comment", r"^ {0,3}<!--", _parse_comment)

    def parse_atx_heading(self, m: re.Match[str], state: mistune.BlockState) -> int:
        # mistune trims the closing `#`s with a pattern that takes quadratic time on a run of spaces.
        marks, *words = m[0].split()
        title = " ".join(words if not words or words[-1].strip("#") else words[:-1])
        state.append_token({"type": "heading", "text": title, "attrs": {"level": len(marks)}})
        return m.end() + 1

    def parse_method(self, m: re.Match[str], state: mistune.BlockState) -> int | None:
        end = super().parse_method(m, state)
        if end:
            self.spans.append((m.start(), end, state.tokens[-1]))
        return end


def _parse_comment(_parser: object, match: re.Match[str], state: mistune.BlockState) -> int:
    close = state.src.find("-->", match.end())
    state.append_token({"type": "comment"})
    return state.cursor_max if close < 0 else close + len("-->")
