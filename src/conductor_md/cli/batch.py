"""Reading `--batch` input: one JSON object a line."""

import json
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

from conductor_md.project.errors import FileError


def read_batch(name: str, key: str) -> Iterator[dict[str, Any]]:
    """Each object in the file *name* (`-` for standard input); every one has text under *key*."""
    with (
        nullcontext(sys.stdin) if name == "-" else open(name, encoding="utf-8-sig", errors="replace") as lines
    ):
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                entry = json.loads(line)
            except (ValueError, RecursionError):
                entry = None
            if not isinstance(entry, dict) or not isinstance(entry.get(key), str):
                where = "<stdin>" if name == "-" else name
                raise FileError(where, number, f"no {key} on this line", f'write {{"{key}": "..."}}')
            yield entry
