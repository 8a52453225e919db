"""Markdown parsed once and kept as JSON, so that a prompt pays for no parser."""

import json
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from conductor_md import __version__
from conductor_md.project.errors import FileError, Problem
from conductor_md.project.files import stamp, write_atomically
from conductor_md.project.root import Project


class Compiled(NamedTuple):
    """With a `problem`, `value` is the last valid one, or the kit's."""

    value: Any
    problem: Problem | None


def compiled(
    project: Project, name: str, sources: Sequence[Path], build: Callable[[Sequence[Path]], Any]
) -> Compiled:
    """The JSON value of `build(sources)`, built again only when a source has changed.

    *build* raises `FileError` for a file it cannot accept, and imports the parsers itself.
    """
    own = [path for path in sources if path.is_relative_to(project.home)]
    # Without files of its own, every project shares the kit's entry.
    file = project.cache_dir() / f"{name}-{short_key(project.kit, project.root if own else '')}.json"
    stamps = [__version__, stamp(build.__code__.co_filename), *(f"{path} {stamp(path)}" for path in sources)]
    try:
        kept = json.loads(file.read_bytes())
        if kept["stamps"] == stamps:
            return Compiled(kept["value"], kept["problem"] and Problem(*kept["problem"]))
        last_valid = kept["value"] if kept["stamps"][:2] == stamps[:2] else None
    except (OSError, ValueError, LookupError, TypeError):
        last_valid = None
    try:
        value, problem = build(sources), None
    except FileError as error:
        problem = error.problem
        value = build([path for path in sources if path not in own]) if last_valid is None else last_valid
    text = json.dumps({"stamps": stamps, "value": value, "problem": problem})
    with suppress(OSError):  # a cache that cannot be written only costs time
        write_atomically(file, text)
    return Compiled(json.loads(text)["value"], problem)


def short_key(*parts: object) -> str:
    """A file-name-safe key for *parts*."""
    data = "\0".join(map(str, parts)).encode(errors="replace")
    return f"{zlib.crc32(data):08x}{zlib.adler32(data):08x}"
