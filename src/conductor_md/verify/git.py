"""Plain git processes. Hooks take snapshots, and have no time to import GitPython."""

import os
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from conductor_md.project.errors import ConductorError

if TYPE_CHECKING:
    from subprocess import Popen

#: Git sets these for its own hooks, where they would point every command at the user's index.
LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
READ_ONLY = ("--no-optional-locks", "-c", "core.fsmonitor=")


class SnapshotError(ConductorError):
    """The tree cannot be recorded or compared."""


class TooSlowError(SnapshotError):
    """Git was stopped at the deadline."""


class Entry(NamedTuple):
    """A file in a snapshot: git's mode, and the id of its content."""

    mode: str
    blob: str


class Change(NamedTuple):
    path: str
    old: Entry | None
    new: Entry | None

    @property
    def copied(self) -> bool:
        """Whether the snapshots hold the content of both sides."""
        return all(entry.mode != NOT_COPIED for entry in (self.old, self.new) if entry)

    @property
    def is_file(self) -> bool:
        """Whether it ends as a regular file whose content is held."""
        return is_file(self.new)


NOT_COPIED = "160000"
DIFF_TREE = ("diff-tree", "-r", "-z", "--no-renames", "--relative")


def is_file(entry: Entry | None) -> bool:
    return entry is not None and entry.mode.startswith("100")


def changes_in(output: bytes) -> list[Change]:
    """What `DIFF_TREE` printed."""
    fields, changes = split(output), []
    for header, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_blob, new_blob, kind = header[1:].split()
        old = None if kind == "A" else Entry(old_mode, old_blob)
        changes.append(Change(path, old, None if kind == "D" else Entry(new_mode, new_blob)))
    return changes


def user_environment() -> dict[str, str]:
    """This process's environment, less whatever ties git to one repository."""
    return {name: value for name, value in os.environ.items() if name not in LOCATIONS}


def start(folder: Path, arguments: Sequence[str], settings: dict[str, str]) -> "Popen[bytes]":
    import subprocess

    pipe, env = subprocess.PIPE, user_environment() | settings
    try:
        return subprocess.Popen(
            ["git", *arguments], cwd=folder, env=env, stdin=pipe, stdout=pipe, stderr=pipe
        )
    except OSError as error:
        raise SnapshotError(f"cannot run git ({error.strerror}); install it to have checkpoints") from None


def finish(process: "Popen[bytes]", lines: Iterable[str] = (), deadline: float | None = None) -> bytes:
    """The output of *process*, which is fed *lines* and is stopped when `time.monotonic` is at *deadline*."""
    import subprocess

    try:
        output, errors = process.communicate(join(lines), deadline and deadline - time.monotonic())
    except subprocess.TimeoutExpired:
        with process:
            process.kill()
        raise TooSlowError("git took longer to record the files than a hook may wait") from None
    if process.returncode:
        raise SnapshotError(f"git cannot record the tree: {errors.decode(errors='replace').strip()[:300]}")
    return output


def split(data: bytes) -> list[str]:
    return os.fsdecode(data).split("\0")[:-1]


def join(paths: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))
