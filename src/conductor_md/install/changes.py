"""Changes to the user's files: gathered first, so that they can be shown, and then made.

In a text file, Conductor's part is a marked block, whose seal tells whether anyone has edited it.
"""

import json
import os
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

from conductor_md.project.errors import FileError, Problem
from conductor_md.project.files import MAX_BYTES, write_atomically
from conductor_md.project.paths import inside

Edit = Callable[[str | None], str | None]
Patch = list[tuple[int, int, str]]
MARKDOWN = "<!-- {} -->"
YAML = "# {}"
TOP_BEYOND_BYTES = 24_000  # Codex reads only the first 32 KiB
_FRONT = re.compile(r"\ufeff?(?:---\r?\n.*?\n---\r?\n)?", re.S)


class Change(NamedTuple):
    """`path` is from the project's root, after symbolic links. A text is None where there is no file."""

    path: str
    before: str | None
    after: str | None

    @property
    def action(self) -> str:
        return "create" if self.before is None else "remove" if self.after is None else "change"


class Draft:
    """A file that cannot be edited safely is left as it is, and noted in `problems`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.problems: list[Problem] = []
        self._files: dict[str, Change] = {}

    @property
    def changes(self) -> list[Change]:
        return [change for change in self._files.values() if change.before != change.after]

    def edit(self, name: str, edit: Edit) -> Change | None:
        """Apply *edit*, which raises `ValueError` for a text that it cannot take."""
        try:
            change = self._open(name)
            self._files[change.path] = change._replace(after=edit(change.after))
            return self._files[change.path]
        except json.JSONDecodeError as error:
            problem = Problem(name, error.lineno, f"this is not valid JSON ({error.msg})")
        except (ValueError, OSError) as error:
            problem = Problem(name, 1, getattr(error, "strerror", None) or str(error))
        if (problem := problem._replace(remedy="it was left alone")) not in self.problems:
            self.problems.append(problem)
        return None

    def create(self, name: str, text: str) -> None:
        """Write *text* unless the file exists."""
        if not os.path.lexists(self.root / name):
            self.edit(name, lambda old: text if old is None else old)

    def apply(self, keep_folders: frozenset[str] = frozenset()) -> None:
        """Make the changes, unless a file has changed since it was read. Emptied folders go too."""
        for change in self.changes:
            if _read(self.root / change.path) != change.before:
                raise FileError(
                    change.path, 1, "it changed since the preview, so nothing was done", "try again"
                )
        for change in self.changes:
            if change.after is not None:
                write_atomically(self.root / change.path, change.after.encode(errors="surrogateescape"))
                continue
            (self.root / change.path).unlink()
            with suppress(OSError):
                for folder in Path(change.path).parents[:-1]:
                    if folder.as_posix() not in keep_folders:
                        (self.root / folder).rmdir()

    def _open(self, name: str) -> Change:
        path = inside(self.root, name)
        if path is None or ".git" in path.lower().split("/"):
            raise ValueError("it is a link that leads out of the project")
        if path not in self._files:
            text = _read(self.root / path)
            if text is not None and not os.access(self.root / path, os.W_OK):
                raise ValueError("it is read-only")
            return Change(path, text, text)
        return self._files[path]


def patch_between(old: str, new: str) -> Patch:
    """The few characters that turn *old* into *new*, as start, end and replacement, last first."""
    same = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), 0)
    ours, theirs = (re.findall(r"\w+|\W", text[same:]) for text in (old, new))
    return [
        (same + len("".join(ours[:a])), same + len("".join(ours[:b])), "".join(theirs[c:d]))
        for tag, a, b, c, d in reversed(SequenceMatcher(None, ours, theirs).get_opcodes())
        if tag != "equal"
    ]


def patched(text: str, patch: Patch) -> str:
    for start, end, replacement in patch:
        text = text[:start] + replacement + text[end:]
    return text


def _read(path: Path) -> str | None:
    """The text with its line ends, byte-order mark and stray bytes as they are."""
    try:
        size = path.stat().st_size
    except FileNotFoundError:
        return None
    if not path.is_file() or size > MAX_BYTES:
        raise ValueError(f"it is not a file of at most {MAX_BYTES:,} bytes")
    if b"\0" in (data := path.read_bytes()):
        raise ValueError("it is not UTF-8 text")
    return data.decode(errors="surrogateescape")


class DamagedBlockError(ValueError):
    """Only one of the two marks is left, so the block's extent is unknown."""


def seal(body: str) -> str:
    return f"{zlib.crc32(body.replace(chr(13), '').strip().encode(errors='replace')):08x}"


def with_block(text: str, body: str, comment: str = MARKDOWN) -> str:
    """*text* with the block added, or brought up to date if it is as a release wrote it."""
    newline = "\r\n" if "\r\n" in text else "\n"
    marks = comment.format(f"conductor:begin {seal(body)}"), comment.format("conductor:end")
    block = f"{marks[0]}\n{body.strip()}\n{marks[1]}".replace("\n", newline)
    if found := _find(text, comment):
        is_old = found["seal"] == seal(found["body"]) != seal(body)
        return text[: found.start()] + block + text[found.end() :] if is_old else text
    if len(text.encode(errors="replace")) > TOP_BEYOND_BYTES and (front := _FRONT.match(text)):
        return front[0] + block + newline * 2 + text[front.end() :]
    if not text:
        return block + newline
    return text + (newline + block + newline if text.endswith("\n") else newline * 2 + block)


def without_block(
    text: str, comment: str = MARKDOWN, is_ours: Callable[[str], bool] = lambda _: False
) -> str:
    """The reverse of `with_block`. Text around the block stays, as do an edited block's other lines."""
    while found := _find(text, comment):
        before, after = text[: found.start()], text[found.end() :]
        newline = "\r\n" if "\r\n" in found[0] else "\n"
        if found["seal"] != seal(found["body"]) and (edits := _other_lines(found["body"], is_ours)):
            before += edits
        elif not after:
            before = before.removesuffix(newline * 2)
        elif before.endswith("\n" + newline):
            before, after = before.removesuffix(newline), after.removeprefix(newline)
        else:
            after = after.removeprefix(newline).removeprefix(newline)
        text = before + after
    return text


def _other_lines(body: str, is_ours: Callable[[str], bool]) -> str:
    lines = "\n".join(line for line in body.split("\n") if not (line.strip() and is_ours(line.strip())))
    return lines.strip("\r\n") if lines.strip() else ""


def _find(text: str, comment: str) -> re.Match[str] | None:
    begin = r"(?<![^\n\ufeff])" + comment.format(r"conductor:begin(?: (?P<seal>\w+))?")
    end = r"(?<=\n)" + comment.format("conductor:end")
    found = re.search(f"{begin}(?P<body>.*?){end}", text, re.S)
    if re.search(f"{begin}|{end}", text if found is None else found["body"]):
        raise DamagedBlockError("one of the marks around Conductor's block is missing")
    return found
