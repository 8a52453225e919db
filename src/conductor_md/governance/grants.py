"""The authority that a role gets for a task."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from conductor_md.governance.protected_paths import fits
from conductor_md.project.errors import ConductorError
from conductor_md.project.paths import inside
from conductor_md.session.state import Grant


def grant_for(mode: str, mode_chosen: bool, read_only_role: bool, role_chosen: bool, earlier: Grant) -> Grant:
    """Read-only is enforced when a person or a workflow chose the mode or role; a guess forbids nothing."""
    reading = mode != "execute"
    enforced = (reading and mode_chosen) or (read_only_role and role_chosen)
    return earlier._replace(read_only=reading or read_only_role, enforced=enforced)


def writable_globs(root: Path, globs: Iterable[str], within: Sequence[str] = ()) -> tuple[str, ...]:
    """*globs* relative to *root*. They must lie in the project and *within* a parent's globs, if any."""
    found = []
    for glob in globs:
        relative = inside(root, glob) if glob.strip() else None
        if relative is None:
            raise ConductorError(f"{glob!r} cannot be granted; name a path inside {root}")
        if relative == ".":
            return tuple(within)
        if within and not fits(relative, within):
            raise ConductorError(f"{glob!r} is beyond the parent task's grant ({', '.join(within)})")
        # Without the dot, `src` would also grant `vendor/src`.
        anchored = "/" in relative or (relative.startswith("*") and not os.path.isabs(glob))
        found.append(relative if anchored else f"./{relative}")
    return tuple(dict.fromkeys(found)) or tuple(within)
