"""The project's files, less those that git ignores, and how business/CODE_MAP.md has the map treat each."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from conductor_md.project.cache import compiled
from conductor_md.project.errors import ConductorError, FileError, Problem, suggest
from conductor_md.project.files import read_text
from conductor_md.project.markdown import read_layers
from conductor_md.project.paths import inside, matches
from conductor_md.project.root import Project
from conductor_md.project.secrets import Secrets
from conductor_md.project.tables import read_rows

FILE = "business/CODE_MAP.md"
KINDS = ("code", "test", "text", "name", "skip")
MAX_FILES = 500_000


class Kinds(NamedTuple):
    rows: list[tuple[str, float, list[str]]]
    problem: Problem | None

    def of(self, path: str) -> tuple[str, float]:
        """The kind and weight of the first row that fits *path*."""
        for kind, weight, globs in self.rows:
            if matches(path, globs):
                return kind, weight
        return "skip", 0


class _Rule(NamedTuple):
    """A line of the .gitignore in the folder whose path has `depth` characters."""

    depth: int
    glob: str
    ignores: bool
    folders_only: bool


def load_kinds(project: Project) -> Kinds:
    return Kinds(*compiled(project, "code-kinds", project.layers(FILE), _parse))


def _parse(sources: Sequence[Path]) -> list[tuple[str, float, tuple[str, ...]]]:
    rows = []
    for document in read_layers(reversed(sources)):
        for row in read_rows(document.sections, ["kind", "files"], ["weight"]):
            kind, weight = row.text("kind").lower(), row.text("weight") or "1"
            if kind not in KINDS:
                raise row.error(f"unknown kind {kind!r}", suggest(kind, KINDS))
            if not re.fullmatch(r"\d{0,3}\.?\d+", weight):
                raise row.error(f"the weight {weight!r} is not a number", "write one such as 0.5")
            rows.append((kind, float(weight), row.items("files")))
    return rows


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
    for depth, glob, ignores, folders_only in reversed(rules):
        if (is_folder or not folders_only) and matches(path[depth:], [glob]):
            return ignores
    return False


def _rules(root: Path, folder: str) -> Iterator[_Rule]:
    with suppress(FileError):
        for line in map(str.rstrip, read_text(root / folder / ".gitignore").splitlines()):
            if line and line[0] != "#":
                yield _Rule(len(folder), line.removeprefix("!"), line[0] != "!", line[-1] == "/")
