"""One role or workflow file, parsed into what the index keeps of it."""

import re
from collections import Counter
from hashlib import sha256
from pathlib import Path
from typing import Any

from conductor_md.project.errors import FileError, Problem
from conductor_md.project.files import read_text
from conductor_md.project.markdown import Document, parse_document, split_list
from conductor_md.project.root import KIT
from conductor_md.project.schema import violations
from conductor_md.project.words import terms
from conductor_md.registry.adapt import adapted_parts
from conductor_md.registry.features import features
from conductor_md.registry.libraries import Source
from conductor_md.registry.model import PROJECT, Part, slug
from conductor_md.registry.walk import SKILL, is_wanted

_WRITING_TOOLS = ("write", "edit", "multiedit", "notebookedit", "*")
_TOOL = re.compile(r"[^\s,;，、；`()]+(?:\([^()]*\))?")
_BODY_TERMS = 150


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
    stem = slug(place.name or source.folder.name)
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
        "division": slug(meta.get("division") or (folders[0] if folders else "general")),
        "capabilities": [slug(item) for item in split_list(meta.get("capabilities"))],
        "fallback": split_list(meta.get("fallback")),
        "tools": tools,
        "read_only": tools is not None
        and not any(t.lower().partition("(")[0] in _WRITING_TOOLS for t in tools),
        "generalist": meta.get("generalist", "").lower() in ("true", "yes"),
        "has_engine": "extends" in meta or str(meta.get("steps")).lower() in ("true", "yes"),
        "triggers": triggers,
        "lines": document.meta_lines,
        "parts": parts,
        "title_terms": terms(title if slug(title) == stem else f"{title}, {stem}"),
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
