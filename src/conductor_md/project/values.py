"""Values as callers give them and as JSON, and checking them against the kit's JSON Schemas."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from conductor_md.project.errors import ConductorError, suggest

Several = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def several(given: Several) -> list[str]:
    """An argument that takes a list. A lone string or path is one item, not an item for each letter."""
    try:
        if isinstance(given, str | bytes | os.PathLike):
            return [os.fsdecode(given)] if given else []
        return [os.fsdecode(item) for item in given or ()]
    except TypeError:
        raise ConductorError(f"expected a string, a path or a list of them, not {given!r:.80}") from None


def plain(value: object) -> Any:
    """*value* as JSON holds it: a named tuple is an object, another tuple a list, a path text."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def violations(value: Any, schema_file: Path) -> Iterator[tuple[str, str, str]]:
    """The top-level key, the cause and a remedy for each way in which *value* breaks the schema."""
    from jsonschema import Draft202012Validator

    schema = json.loads(schema_file.read_bytes())
    for error in Draft202012Validator(schema).iter_errors(value):
        key = str(error.path[0]) if error.path else ""
        part: Any = error.schema
        if error.validator == "additionalProperties":
            for name in sorted(set(error.instance) - set(part["properties"])):
                yield key or name, f"unknown key {name!r}", suggest(name, part["properties"])
        elif error.validator == "enum":
            yield (
                key,
                f"{key} cannot be {error.instance!r}",
                suggest(str(error.instance), map(str, part["enum"])),
            )
        else:
            yield key, f"{key}: {error.message[:200]}".removeprefix(": "), part.get("description", "")
