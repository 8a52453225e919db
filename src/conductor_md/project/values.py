"""Immutable values as JSON."""

import os
from typing import Any


def plain(value: object) -> Any:
    """*value* as JSON holds it: a named tuple is an object, another tuple a list, a path text."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
