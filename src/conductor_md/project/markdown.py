"""A Markdown file as frontmatter, sections, fields and bullets, each with its line."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from conductor_md.project.errors import FileError, suggest
from conductor_md.project.files import read_text

_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f]"
_BULLET = r"\s*(?:[-*+•]|\d+[.)])\s+(?:\[[ xX]\]\s+)?(.*)"
_FIELD = r"\s*(?:[-*+]\s+)?\**([A-Za-z][A-Za-z _-]{0,30}?)\**\s*[:：](?:\*\*)?\s*(.*)"
_LIST_ITEM = r"(?:`[^`]*`|\{[^{}]*\}|[^,，、;；])+"


class Block(NamedTuple):
    """A "heading", "fence", "comment" or "text" (lines with no blank one between), as written."""

    kind: str
    line: int
    text: str
    level: int = 0


class Cell(NamedTuple):
    text: str
    line: int


class Section(NamedTuple):
    """A heading and the blocks up to the next heading. Text before the first heading has level 0."""

    path: Path
    title: str
    level: int
    line: int
    blocks: tuple[Block, ...]

    def lines(self) -> Iterator[Cell]:
        """The lines outside fences and comments."""
        for block in self.blocks:
            if block.kind == "text":
                for offset, text in enumerate(block.text.split("\n")):
                    yield Cell(text, block.line + offset)

    def bullets(self) -> list[Cell]:
        return [Cell(m[1].strip(), line) for text, line in self.lines() if (m := re.match(_BULLET, text))]

    def fields(self, known: Collection[str], *, bulleted: bool = True) -> dict[str, Cell]:
        """The `Key: value` lines, by lower-case key. A key that is not *known*, or repeats, is an error."""
        found: dict[str, Cell] = {}
        for text, line in self.lines():
            if not (match := re.match(_FIELD, text)) or (not bulleted and re.match(_BULLET, text)):
                continue
            key = " ".join(match[1].lower().split())
            if key not in known:
                raise FileError(self.path, line, f"unknown field {match[1]!r}", suggest(key, known))
            if key in found:
                raise FileError(self.path, line, f"{key!r} is also set on line {found[key].line}", "keep one")
            found[key] = Cell(match[2].strip(), line)
        return found


class Document(NamedTuple):
    path: Path
    meta: dict[str, Any]
    meta_lines: dict[str, int]
    sections: tuple[Section, ...]

    def error(self, key: str, cause: str, remedy: str = "") -> FileError:
        """An error at the line of a frontmatter key."""
        return FileError(self.path, self.meta_lines.get(key, 1), cause, remedy)

    def check_format(self, newest: int = 1) -> None:
        """Refuse a file that a later release wrote. A file without `format:` has format 1."""
        found = str(self.meta.get("format", "1"))
        if found not in map(str, range(1, newest + 1)):
            raise self.error("format", f"format {found} is unknown to this release", "upgrade conductor-md")


def read_document(path: Path) -> Document:
    return parse_document(read_text(path), path)


def read_layers(paths: Iterable[Path]) -> Iterator[Document]:
    """Files in one of Conductor's own formats, in turn. One that a later release wrote is refused."""
    for document in map(read_document, paths):
        document.check_format()
        yield document


def parse_document(text: str, path: Path) -> Document:
    """Parse *text*; *path* names it in errors."""
    from conductor_md.project.parsers import split_frontmatter

    if text.count("\0") * 20 > len(text):
        raise FileError(path, 1, "the file is binary, not text", "remove it, or save it as UTF-8")
    text = re.sub(_CONTROL, "", text.replace("\r\n", "\n"))
    meta, meta_lines, body = split_frontmatter(text, path)
    first = text.count("\n") - body.count("\n") + 1
    groups: list[tuple[Block, list[Block]]] = [(Block("heading", first, ""), [])]
    for block in parse_blocks(body, first):
        if block.kind == "heading":
            groups.append((block, []))
        else:
            groups[-1][1].append(block)
    sections = (Section(path, head.text, head.level, head.line, tuple(rest)) for head, rest in groups)
    return Document(path, meta, meta_lines, tuple(s for s in sections if s.level or s.blocks))


def parse_blocks(body: str, line: int = 1) -> list[Block]:
    """Split *body* into blocks. A fence that is never closed is closed at the end."""
    from conductor_md.project.parsers import block_spans

    body += "\n"
    blocks, cursor = [], 0
    for start, end, token in [*block_spans(body), (len(body), len(body), {"type": "blank_line"})]:
        if text := body[cursor:start].rstrip():
            blocks.append(Block("text", line, text))
        line += body.count("\n", cursor, start)
        raw = body[start:end].rstrip()
        if token["type"] == "heading":
            blocks.append(Block("heading", line, token["text"], token["attrs"]["level"]))
        elif token["type"] == "block_code":
            marker = token["marker"]
            closed = re.search(rf"\n {{0,3}}{marker}+\Z", raw)
            blocks.append(Block("fence", line, raw if closed else f"{raw}\n{marker}"))
        elif token["type"] == "comment":
            blocks.append(Block("comment", line, raw))
        line += body.count("\n", start, end)
        cursor = end
    return blocks


def canonical(name: str) -> str:
    """A name as it is compared: any letter case, and spaces or underscores for hyphens."""
    return "-".join(name.replace("_", " ").lower().split())


def split_list(value: object) -> tuple[str, ...]:
    """The items of a frontmatter list or of comma-separated text. Backticks keep an item whole."""
    items = value if isinstance(value, list) else re.findall(_LIST_ITEM, str(value or ""))
    return tuple(text for item in items if (text := str(item).strip().strip("`").strip()))
