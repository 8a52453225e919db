"""Fitting a library's text to Conductor, by the rules in its section of libraries.md."""

import re
from collections.abc import Iterable, Iterator

from conductor_md.project.markdown import Block, Section
from conductor_md.registry.libraries import Library
from conductor_md.registry.model import Part

SUGGESTION = "Suggestion only, needs the user's approval: "
_LEAD = re.compile(r"\s*(?:[-*+>]\s+|\d+[.)]\s+)*")


def adapted_parts(sections: Iterable[Section], library: Library) -> list[Part]:
    """The sections less comments, shared preamble and telemetry. What widens scope is a suggestion."""
    preamble = tuple(title.lower() for title in library.preamble)
    parts, dropping = [], False
    for section in sections:
        if section.level <= 2:
            dropping = section.level == 2 and section.title.lower().startswith(preamble)
        blocks = tuple(text for block in section.blocks if (text := _adapted(block, library)))
        if not dropping and (blocks or section.level):
            parts.append(Part(section.title, section.level, blocks))
    return parts


def _adapted(block: Block, library: Library) -> str:
    if block.kind == "comment" or not block.text.strip("-*_ "):
        return ""
    lines = block.text.split("\n")
    if block.kind == "fence":
        code = [line for line in lines[1:-1] if not any(mark in line for mark in library.telemetry)]
        return "\n".join([lines[0], *code, lines[-1]]) if code else ""
    return "\n".join(_suggested(lines, library)) if library.widens_scope else block.text


def _suggested(lines: list[str], library: Library) -> Iterator[str]:
    """Mark each paragraph or list item that holds a scope-widening phrase, at its start."""
    starts = [n for n, line in enumerate(lines) if n == 0 or _lead(line).strip()]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        item, lead = "\n".join(lines[start:end]), _lead(lines[start])
        flat = " ".join(item.lower().split())
        widens = any(phrase in flat for phrase in library.widens_scope) and not item.lstrip().startswith("|")
        yield f"{lead}{SUGGESTION}{item[len(lead) :]}" if widens else item


def _lead(line: str) -> str:
    match = _LEAD.match(line)
    return match[0] if match else ""
