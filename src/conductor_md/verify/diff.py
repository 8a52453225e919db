"""What differs between two snapshots, and so what a task has changed."""

import os
import re
from collections.abc import Callable, Collection
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from conductor_md.session.state import Task
from conductor_md.verify.snapshots import NOT_COPIED, SnapshotError, Snapshots, parents

if TYPE_CHECKING:
    from git import Git

_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
_HUNK = re.compile(r"@@ -\S+ \+(\d+)")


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
        return self.new is not None and self.new.mode.startswith("100")


class Diff:
    """From the snapshot *old* to the snapshot *new*, for the paths that *counts* accepts."""

    def __init__(
        self, snapshots: Snapshots, old: str, new: str, counts: Callable[[str], bool] = bool
    ) -> None:
        self.old, self.new, self._snapshots, self._counts = old, new, snapshots, counts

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
        diff._git.update_environment(GIT_ALTERNATE_OBJECT_DIRECTORIES=str(snapshots.root / objects))
        return diff

    @cached_property
    def changes(self) -> tuple[Change, ...]:
        """A file that only began or ceased to be ignored has not changed."""
        if self.old == self.new:
            return ()
        fields = os.fsdecode(self._run("diff_tree", "-r", "-z", "--no-renames", self.old, self.new)).split(
            "\0"
        )
        before, after = self._snapshots.ignored(self.old), self._snapshots.ignored(self.new)
        changes = []
        for header, path in zip(fields[::2], fields[1::2], strict=False):
            old_mode, new_mode, old_blob, new_blob, kind = header[1:].split()
            old = None if kind == "A" else Entry(old_mode, old_blob)
            new = None if kind == "D" else Entry(new_mode, new_blob)
            hidden = before if old is None else after if new is None else set()
            if self._counts(path) and hidden.isdisjoint([path, *parents(path)]):
                changes.append(Change(path, old, new))
        return tuple(changes)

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

    def mentions(self, text: str) -> bool:
        """Whether any file of the new snapshot holds *text*."""
        return bool(self._run("grep", "-lF", "-e", text, self.new, with_exceptions=False))

    @cached_property
    def _git(self) -> "Git":
        from git import Git  # slow, and an error where git is not installed

        private = Git(self._snapshots.root)
        private.update_environment(**self._snapshots.environment)
        return private

    def _run(self, command: str, *arguments: str, **options: Any) -> bytes:
        from git import GitCommandError

        try:
            output: bytes = getattr(self._git, command)(
                *arguments, stdout_as_string=False, strip_newline_in_stdout=False, **options
            )
        except GitCommandError:
            raise SnapshotError("the checkpoint is gone: it has expired, or its folder was removed") from None
        return output


class Work(NamedTuple):
    """With a `doubt`, the changes are inferred or, without a `diff`, unknown."""

    diff: Diff | None = None
    tree: str = ""
    changed: tuple[str, ...] = ()
    doubt: str = ""


def began(task: Task) -> float:
    return datetime.fromisoformat(task.at).timestamp()


def work_of(
    snapshots: Snapshots, task: Task | None, checkpoint: dict[str, Any] | None, made: Collection[str]
) -> Work:
    """The changes since the task's checkpoint, less files that checks *made*; with no task, since HEAD.

    A hook that puts off the checkpoint until the first change may never have fired, so no checkpoint
    means no change only if the files' times agree.
    """
    try:
        if task is None:
            return _read(Diff.uncommitted(snapshots, snapshots.take()))
        if checkpoint and checkpoint["tree"]:
            return _read(Diff(snapshots, checkpoint["tree"], snapshots.take(), lambda path: path not in made))
        if not (touched := set(snapshots.touched_since(began(task))) - set(made)):
            return Work()
        doubt = "the task has no checkpoint, so its changes cannot be told from the user's"
        return _read(Diff.uncommitted(snapshots, snapshots.take(), touched.__contains__), doubt)
    except SnapshotError as error:
        return Work(doubt=f"what changed is not known: {error}")


def _read(diff: Diff, doubt: str = "") -> Work:
    return Work(diff, diff.new, tuple(change.path for change in diff.changes), doubt)
