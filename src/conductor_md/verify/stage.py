"""The copy of the project in which checks run, so that nothing they do reaches the user's files."""

import os
import shutil
import subprocess  # noqa: TID253 - no prompt or tool waits for this module
import sys
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from conductor_md.project.cache import short_key
from conductor_md.project.files import write_atomically
from conductor_md.project.root import Project, user_dir
from conductor_md.project.scratch import remove_tree, scratch_folder
from conductor_md.verify import process
from conductor_md.verify.diff import Diff
from conductor_md.verify.mirror import Mirror
from conductor_md.verify.policy import CheckPolicy
from conductor_md.verify.restore import put, remove
from conductor_md.verify.snapshots import Snapshots

#: Unlike /tmp, it is on a disk and outlasts a restart.
TEMPORARY = Path("/var/tmp")
_MOUNT = 'mount --rbind "$1" "$2" && shift 2 && exec "$@"'


class Stage:
    """One is kept for each project, and used by one check at a time."""

    def __init__(self, project: Project, policy: CheckPolicy, snapshots: Snapshots) -> None:
        self._project, self._policy, self._snapshots = project, policy, snapshots
        # A project in a repository's subfolder may use the rest of it, unless that is the user's home.
        above = (folder for folder in (project.root, *project.root.parents) if folder != Path.home())
        self._top = next((folder for folder in above if (folder / ".git").exists()), project.root)

    @property
    def root(self) -> Path:
        """The project's root in the copy."""
        return self._folder / self._project.root.relative_to(self._top)

    @property
    def left_out(self) -> list[str]:
        return self._mirror.left_out

    @property
    def prepared_at(self) -> float:
        return self._mirror.prepared_at

    @contextmanager
    def showing(self, tree: str, deadline: float | None) -> Iterator[None]:
        """Make the copy the snapshot *tree*, or without one the files as they are, with all that git ignores.

        Raises `TimeoutError` if that cannot be done by the *deadline*.
        """
        from filelock import FileLock

        with FileLock(self._slot / "lock", max(deadline - time.monotonic(), 0) if deadline else -1):
            self._folder.parent.mkdir(exist_ok=True)
            try:
                self._mirror.update(deadline)
                if tree:
                    self._go_to(tree)
                yield
            finally:
                self._mirror.forget_secrets()

    def run(
        self, command: str | Sequence[str], cwd: Path, env: dict[str, str], seconds: float, log: Path
    ) -> process.Ended:
        """`process.run`. Where Linux allows it, the project's own path leads to the copy too."""
        if self._mounting:
            command = [
                *self._mounting,
                *(["/bin/sh", "-c", command] if isinstance(command, str) else command),
            ]
        return process.run(command, cwd, self._redirected(env), seconds, log)

    def as_project(self, text: str) -> str:
        """*text* with the project's path in place of the copy's."""
        return text.replace(str(self._folder), str(self._top))

    def as_copy(self, text: str) -> str:
        """The reverse: a tool that has followed the project's path has read the copy all the same."""
        return self.as_project(text).replace(str(self._top) + os.sep, str(self._folder) + os.sep)

    def _go_to(self, tree: str) -> None:
        diff = Diff(self._snapshots, self._snapshots.take(), tree)
        changes = [change for change in diff.changes if change.copied or not change.new]
        for path, _, entry in sorted(changes, key=lambda change: change.new is not None):
            if not (self.root / path).parent.resolve().is_relative_to(self._folder):
                continue  # behind a link that leaves the copy
            remove_tree(self.root / path)
            if entry:
                put(self.root / path, entry, diff.content(entry), self._slot / "aside")
            else:
                remove(self.root, path)

    def _redirected(self, env: dict[str, str]) -> dict[str, str]:
        """*env* with nothing in it that leads back to the project."""
        env = {
            name: os.pathsep.join(map(self._in_copy, value.split(os.pathsep))) for name, value in env.items()
        }
        site = str(Path(__file__).with_name("site"))
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [site, env.get("PYTHONPATH")]))
        env |= {"CONDUCTOR_ORIGINAL": str(self._top), "CONDUCTOR_COPY": str(self._folder)}
        env["GIT_CEILING_DIRECTORIES"] = str(self._slot)
        if (self.root / ".venv").exists() or "UV_PROJECT_ENVIRONMENT" in env:
            env["UV_NO_SYNC"] = "1"  # it would install the copy in place of the project
        return self._poetry_environment | env

    def _in_copy(self, text: str) -> str:
        is_inside = (text + os.sep).startswith(str(self._top) + os.sep) and self._top != Path.home()
        return (
            str(self._folder) + text[len(str(self._top)) :]
            if is_inside and not text.startswith(str(self._slot))
            else text
        )

    @cached_property
    def _slot(self) -> Path:
        try:
            _copies().mkdir(0o700, parents=True, exist_ok=True)
            slot = slot_of(self._project)  # asked after that, since anyone may make a folder in /var/tmp
            write_atomically(slot / "project", bytes(self._project.root))
        except OSError:  # an agent's sandbox lets it write only to the project and to temporary folders
            weakref.finalize(self, (stack := ExitStack()).close)
            return stack.enter_context(scratch_folder()).resolve()
        return slot

    @cached_property
    def _folder(self) -> Path:
        return self._slot / "copy" / (self._top.name or "root")

    @cached_property
    def _mirror(self) -> Mirror:
        return Mirror(self._project, self._policy, self._top, self._folder)

    @cached_property
    def _mounting(self) -> list[str]:
        """The words that start a command in a mount namespace of its own; none if there can be none."""
        if (
            sys.platform != "linux"
            or os.environ.get("CONDUCTOR_NO_MOUNT")
            or self._slot.is_relative_to(self._top)
        ):
            return []
        words = ["unshare", "--mount", "/bin/sh", "-c", _MOUNT, "sh", str(self._folder), str(self._top)]
        if os.getuid():  # be root for the mount alone
            words[1:1] = ["--map-root-user"]
            words += ["unshare", f"--map-user={os.getuid()}", f"--map-group={os.getgid()}"]
        return words if _output([*words, "echo", "works"], self._folder) else []

    @cached_property
    def _poetry_environment(self) -> dict[str, str]:
        """Poetry finds an environment by the project's path, and would make a new one for the copy."""
        root, program = self._project.root, shutil.which("poetry")
        if not (program and (root / "poetry.lock").exists()) or (root / ".venv").exists():
            return {}
        place = _output([program, "env", "info", "--path"], root)
        return {"VIRTUAL_ENV": place} if place else {}


def slot_of(project: Project) -> Path:
    """The folder that holds the project's copy."""
    return _copies() / short_key(project.root)


def drop_stages(keep_days: float) -> None:
    """Remove the copies of projects that are gone, and those not used for *keep_days*."""
    with suppress(OSError):  # another process may be at it
        for note in _copies().glob("*/project"):
            is_there = os.path.isdir(note.read_bytes())
            if not is_there or time.time() - note.stat().st_mtime > keep_days * 86400:
                remove_tree(note.with_name("copy"))
                remove_tree(note.parent)


def _copies() -> Path:
    """Not below a hidden folder such as ~/.cache: web frameworks serve no file from there, so tests fail."""
    cache = Path(os.environ.get("CONDUCTOR_CACHE_DIR") or user_dir("cache")).resolve()
    if sys.platform == "win32" or not any(part.startswith(".") for part in cache.parts):
        return cache / "copies"
    folder = TEMPORARY.resolve() / f"conductor-md-{os.getuid()}"
    if os.path.lexists(folder) and (folder.is_symlink() or folder.stat().st_uid != os.getuid()):
        raise PermissionError(f"{folder} is someone else's")
    return folder


def _output(words: Sequence[str], cwd: Path) -> str:
    try:
        return subprocess.run(
            words, cwd=cwd, capture_output=True, text=True, check=True, timeout=30
        ).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return ""
