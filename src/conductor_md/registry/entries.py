"""One role or workflow file, parsed and adapted by its library's rules into what the index keeps."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any

from conductor_md.project.errors import FileError, Problem
from conductor_md.project.files import read_text
from conductor_md.project.markdown import Block, Document, Section, canonical, parse_document, split_list
from conductor_md.project.root import KIT
from conductor_md.project.values import violations
from conductor_md.project.words import terms
from conductor_md.registry.features import features
from conductor_md.registry.libraries import SKILL, Library, Source, is_wanted
from conductor_md.registry.model import PROJECT, Part

_WRITING_TOOLS = ("write", "edit", "multiedit", "notebookedit", "*")
_TOOL = re.compile(r"[^\s,;，、；`()]+(?:\([^()]*\))?")
_BODY_TERMS = 150
SUGGESTION = "Suggestion only, needs the user's approval: "
_LEAD = re.compile(r"\s*(?:[-*+>]\s+|\d+[.)]\s+)*")


def parse_entry(source: Source, name: str) -> dict[str, Any]:
    """`{"problem": ...}` for a broken file, `{}` for one that is mere documentation."""
    try:
        return _entry(source, name) if is_wanted(source, name) else {}
    except FileError as error:
        return {"problem": error.problem}


def _entry(source: Source, name: str) -> dict[str, Any]:
    path = source.folder / name
    text = read_text(path)
    document = parse_document(text, path)
    meta = document.meta
    if "name" not in meta and "description" not in meta:
        # In a library such a file is documentation; among a project's own roles it is a mistake.
        if path.stem.lower() == "readme" or (source.name != PROJECT and not _fence_is_misplaced(document)):
            return {}
        remedy = "start the file with `---`, `name: ...`, `description: ...` and `---`"
        return {"problem": Problem(str(path), 1, "the file has no name or description", remedy)}
    for violation in violations(meta, KIT / "registry/schemas/role.json"):
        raise document.error(*violation)

    place = Path(name).parent if path.name == SKILL else Path(name).with_suffix("")
    stem = canonical(place.name or source.folder.name)
    folders = [part.lstrip("0123456789-_") or part for part in place.parts[:-1] if part != "categories"]
    parts = adapted_parts(document.sections, source.library)
    title = _line(meta.get("name"), 80) or stem
    description = _line(meta.get("description"), 1500)
    triggers = split_list(meta.get("triggers"))
    tools = _tools(meta.get("tools", meta.get("allowed-tools")))
    return {
        "is_workflow": source.only_workflows or path.name == SKILL,
        "stem": stem,
        "name": title,
        "description": description,
        "hash": sha256(text.encode()).hexdigest(),
        "division": canonical(meta.get("division") or (folders[0] if folders else "general")),
        "capabilities": [canonical(item) for item in split_list(meta.get("capabilities"))],
        "fallback": split_list(meta.get("fallback")),
        "tools": tools,
        "read_only": tools is not None
        and not any(t.lower().partition("(")[0] in _WRITING_TOOLS for t in tools),
        "generalist": meta.get("generalist", "").lower() in ("true", "yes"),
        "has_engine": "extends" in meta or str(meta.get("steps")).lower() in ("true", "yes"),
        "triggers": triggers,
        "lines": document.meta_lines,
        "parts": parts,
        "title_terms": terms(title if canonical(title) == stem else f"{title}, {stem}"),
        "summary": Counter(f for item in (description, *triggers, _when(parts)) for f in features(item)),
        "body": dict(Counter(terms("\n".join(part.text for part in parts))).most_common(_BODY_TERMS)),
    }


def _fence_is_misplaced(document: Document) -> bool:
    """Whether the file opens with `name:` but without the `---` above it."""
    opening = next((cell.text for section in document.sections[:1] for cell in section.lines()), "")
    return opening.lower().startswith(("name:", "description:"))


def _line(value: str | None, limit: int) -> str:
    return " ".join((value or "").split())[:limit]


def _tools(value: Any) -> tuple[str, ...] | None:
    if isinstance(value, dict):
        return tuple(tool for tool, allowed in value.items() if str(allowed).lower() != "false")
    if isinstance(value, str):
        return tuple(_TOOL.findall(value))
    return None if value is None else split_list(value)


def _when(parts: list[Part]) -> str:
    return "\n".join(
        block for part in parts if part.title.lower().startswith("when to") for block in part.blocks
    )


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
