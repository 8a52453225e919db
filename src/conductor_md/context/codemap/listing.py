"""The project's files, less those that git ignores."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from conductor_md.context.codemap.kinds import Kinds, fits
from conductor_md.project.errors import ConductorError, FileError
from conductor_md.project.files import read_text
from conductor_md.project.paths import inside
from conductor_md.project.root import Project
from conductor_md.project.secrets import Secrets

MAX_FILES = 500_000


class _Rule(NamedTuple):
    """A line of the .gitignore in the folder whose path has `depth` characters."""

    depth: int
    glob: str
    ignores: bool
    folders_only: bool


def list_files(project: Project, kinds: Kinds) -> list[str]:
    """Every file that git tracks or would track; without git, those that `walk` finds."""
    import subprocess

    command = ["git", "-c", "core.fsmonitor=", "ls-files", "-z", "-co", "--exclude-standard"]
    listed = b""
    with suppress(OSError):
        listed = subprocess.run(
            command, cwd=project.root, stdin=subprocess.DEVNULL, capture_output=True
        ).stdout
    found = os.fsdecode(listed).split("\0")[:-1] or walk(project.root, kinds)
    if len(paths := list(islice(found, MAX_FILES + 1))) > MAX_FILES:
        raise ConductorError(f"{project.root} has over {MAX_FILES:,} files; ignore some in .gitignore")
    return paths


def may_read(project: Project, secrets: Secrets, path: str) -> bool:
    """Whether *path* is no secrets file and is reached through no link."""
    return inside(project.root, path) == path and not secrets.is_secret_file(path)


def walk(
    root: Path, kinds: Kinds, wanted: Callable[[str], bool] = bool, limit: float = float("inf")
) -> Iterator[str]:
    """The files whose name is *wanted*, shallowest first, among the first *limit* entries.

    Starts no process and follows no link.
    """
    skipped = [glob for kind, _, globs in kinds.rows if kind == "skip" for glob in globs]
    queue = deque([("", [_Rule(0, glob, True, True) for glob in (".git", *skipped)])])
    while queue and limit > 0:
        folder, rules = queue.popleft()
        if folder and _ignored(folder[:-1], rules, is_folder=True):
            continue
        try:
            entries = sorted(os.scandir(os.path.join(root, folder)), key=lambda entry: entry.name)
        except OSError:
            continue
        limit -= len(entries) + 10  # opening a folder costs about as much as ten entries
        files = [entry.name for entry in entries if entry.is_file(follow_symlinks=False)]
        if ".gitignore" in files:
            rules = [*rules, *_rules(root, folder)]
        for name in filter(wanted, files):
            if not _ignored(folder + name, rules, is_folder=False):
                yield folder + name
        queue += [(f"{folder}{e.name}/", rules) for e in entries if e.is_dir(follow_symlinks=False)]


def _ignored(path: str, rules: list[_Rule], *, is_folder: bool) -> bool:
    lowered = f"/{path.lower()}"
    for depth, glob, ignores, folders_only in reversed(rules):
        if (is_folder or not folders_only) and fits(lowered[depth:], glob):
            return ignores
    return False


def _rules(root: Path, folder: str) -> Iterator[_Rule]:
    with suppress(FileError):
        for line in map(str.strip, read_text(root / folder / ".gitignore").splitlines()):
            if line and line[0] != "#":
                yield _Rule(len(folder), line.removeprefix("!"), line[0] != "!", line[-1] == "/")
