"""What differs between two snapshots, down to the lines."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from conductor_md.verify.git import Change, Entry, SnapshotError, split
from conductor_md.verify.snapshots import GONE, Snapshots

if TYPE_CHECKING:
    from git import Git

_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
_HUNK = re.compile(r"@@ -\S+ \+(\d+)")


class Diff:
    """From the snapshot *old* to the snapshot *new*, for the paths that *counts* accepts."""

    def __init__(
        self, snapshots: Snapshots, old: str, new: str, counts: Callable[[str], bool] = bool
    ) -> None:
        self.old, self.new, self._snapshots, self._counts = old, new, snapshots, counts
        self._settings: dict[str, str] = {}

    @classmethod
    def since(cls, snapshots: Snapshots, old: str) -> "Diff":
        """From the snapshot *old* to the present."""
        return cls(snapshots, old, snapshots.take())

    @classmethod
    def uncommitted(cls, snapshots: Snapshots, new: str, counts: Callable[[str], bool] = bool) -> "Diff":
        """From the user's last commit to *new*, for the files that `git status` lists."""
        prefix, objects = snapshots.ask("rev-parse", "--show-prefix", "--git-path", "objects").split("\n")[:2]
        status = snapshots.ask("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", ".")
        listed = {line[3:].removeprefix(prefix) for line in status.split("\0")}
        try:
            old = snapshots.ask("rev-parse", "--verify", f"HEAD:{prefix}").strip()
        except SnapshotError:
            old = _EMPTY_TREE
        diff = cls(snapshots, old, new, lambda path: path in listed and counts(path))
        diff._settings["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = str(snapshots.root / objects)
        return diff

    @cached_property
    def changes(self) -> tuple[Change, ...]:
        changes = self._snapshots.between(self.old, self.new, self._settings)
        return tuple(change for change in changes if self._counts(change.path))

    def content(self, entry: Entry) -> bytes:
        try:
            return self._git.get_object_data(entry.blob)[3]
        except ValueError:
            raise SnapshotError("the checkpoint is damaged: a file is missing from it") from None

    def added_lines(self, change: Change) -> dict[int, str]:
        """The text lines that *change* adds, by their number in the new file."""
        if not (change.new and change.is_file) or b"\0" in (data := self.content(change.new))[:8000]:
            return {}
        lines = [line.removesuffix("\r") for line in data.decode(errors="replace").split("\n")]
        if not (change.old and change.copied):
            return dict(enumerate(lines, 1))
        options = ("-U0", "--text", "--no-color", "--no-ext-diff", "--ignore-cr-at-eol")
        added, number = {}, 0
        patch = self._run("diff", *options, change.old.blob, change.new.blob)
        for line in patch.decode(errors="replace").split("\n"):
            if hunk := _HUNK.match(line):
                number = int(hunk[1])
            elif number and line.startswith("+"):
                added[number] = lines[number - 1]
                number += 1
        return added

    def patch(self) -> str:
        """The changes as a unified diff, less secrets files and huge ones."""
        paths = [f":(literal){change.path}" for change in self.changes if change.copied]
        batches = (paths[start : start + 100] for start in range(0, len(paths), 100))
        options = ("--no-color", "--no-ext-diff", self.old, self.new, "--")
        return b"".join(self._run("diff", *options, *batch) for batch in batches).decode(errors="replace")

    def renames(self) -> dict[str, str]:
        """The former path of each file that was moved, with or without edits."""
        options = ("-r", "-z", "-M", "--name-status", "--diff-filter=R")
        fields = split(self._run("diff_tree", *options, self.old, self.new))
        return dict(zip(fields[2::3], fields[1::3], strict=True))

    def mentions(self, text: str) -> bool:
        """Whether any file of the new snapshot holds *text*."""
        return bool(self._run("grep", "-lF", "-e", text, self.new, with_exceptions=False))

    @cached_property
    def _git(self) -> "Git":
        from git import Git  # slow, and an error where git is not installed

        private = Git(self._snapshots.root)
        private.update_environment(**self._snapshots.environment, **self._settings)
        return private

    def _run(self, command: str, *arguments: str, **options: Any) -> bytes:
        from git import GitCommandError

        try:
            output: bytes = getattr(self._git, command)(
                *arguments, stdout_as_string=False, strip_newline_in_stdout=False, **options
            )
        except GitCommandError:
            raise SnapshotError(GONE) from None
        return output
