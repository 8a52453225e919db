"""Some hosts read one instruction file only while another is absent. `init` must not hide the first."""

import os
from pathlib import Path

from conductor_md.hosts import HIDES
from conductor_md.install import changes, host_settings
from conductor_md.project.errors import FileError
from conductor_md.project.files import read_text
from conductor_md.project.paths import inside

#: Follows "@NAME" on a line of the block. Claude Code loads that file, and other agents are told to.
POINTER = " applies too: read it now, unless you have its text already."


def hidden_by(root: Path, file: str, prefix: str) -> list[str]:
    """The user's instructions that a host would read if Conductor had not made *file*.

    *prefix* leads from the top of the worktree to *root*. Hosts look in the folders between, too.
    """
    names = list(HIDES.get(file, ()))
    fallbacks = host_settings.codex_settings(root).get("project_doc_fallback_filenames")
    if file == "AGENTS.md" and isinstance(fallbacks, list):
        names += [name for name in fallbacks if isinstance(name, str) and _is_plain(name)]
    steps = ["../" * depth for depth in range(prefix.count("/") + 1)]
    paths = [step + name for step in steps if not (step and (root / step / file).exists()) for name in names]
    top = root / steps[-1]
    text = _text(top, root / file)
    is_ours = not _has_own_words(text)
    return [
        path
        for path in dict.fromkeys(paths)
        if (is_ours or f"@{path}{POINTER}" in (text or "")) and _has_own_words(_text(top, root / path))
    ]


def _is_plain(name: str) -> bool:
    return name.isprintable() and name == os.path.basename(name)


def _text(top: Path, path: Path) -> str | None:
    """Empty where there is no file, and None where it cannot or may not be read."""
    if not os.path.isfile(path):
        return ""
    try:
        return None if inside(top, path) is None else read_text(path)
    except FileError:
        return None


def _has_own_words(text: str | None) -> bool:
    try:
        return text is None or bool(changes.without_block(text).strip())
    except changes.DamagedBlockError:
        return True
