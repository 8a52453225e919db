"""Snapshots of the work tree, kept in a git repository of Conductor's own.

The user's repository is only asked which files count. The private one has line-end conversion and
filters switched off, so a snapshot holds the very bytes that were on disk. A file that must not be
copied (a secrets file, a huge or unreadable one, a nested repository) is entered as a gitlink made
from its size and time: a change to it shows, and there is no content to restore.

Hooks take snapshots, so this module uses plain git processes and not GitPython.
"""

import os
import stat
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from hashlib import sha1
from pathlib import Path
from typing import TYPE_CHECKING

from conductor_md.project.errors import ConductorError
from conductor_md.project.files import write_atomically
from conductor_md.project.root import Project
from conductor_md.project.secrets import Secrets, load_secrets
from conductor_md.verify.policy import CheckPolicy

if TYPE_CHECKING:
    from subprocess import Popen

NOT_COPIED = "160000"
_GONE = f"0 {'0' * 40}"
_SKELETON = {
    "HEAD": "ref: refs/heads/none\n",
    "config": f"[conductor]\nformat = 1\n[core]\nfilemode = {os.name != 'nt'}\nsymlinks = true\n"
    "longpaths = true\ncompression = 1\nhooksPath = /dev/null\n[gc]\nautoDetach = false\npackRefs = false\n",
    "info/attributes": "* -text -filter -ident !eol !diff !working-tree-encoding\n",
    "objects/info/alternates": "",
}
_READ_ONLY = ("--no-optional-locks", "-c", "core.fsmonitor=")
# Git sets these for its own hooks, where they would point every command at the user's index.
_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


class SnapshotError(ConductorError):
    """The tree cannot be recorded or compared."""


class Snapshots:
    def __init__(self, project: Project, policy: CheckPolicy) -> None:
        self.root, self._project, self._policy = project.root, project, policy

    @cached_property
    def folder(self) -> Path:
        self.require_git()
        folder = self._project.local_dir("state") / "snapshots"
        for name, text in _SKELETON.items():
            if not (folder / name).is_file() or (folder / name).read_bytes() != text.encode():
                write_atomically(folder / name, text)
        (folder / "refs").mkdir(exist_ok=True)
        return folder

    @property
    def environment(self) -> dict[str, str]:
        """What points git at the private repository, whatever the user has configured."""
        folder = self.folder
        places = map(str, (folder, self.root, folder / "index", folder, folder / "objects"))
        unconfigured = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        return dict(zip(_LOCATIONS, places, strict=True)) | unconfigured

    def take(self) -> str:
        """Record the tree as it is now and return its id. Equal trees have equal ids."""
        # Each process works on a copy of the kept index, so none waits and a killed one leaves no lock.
        kept, index = self.folder / "index", self.folder / f"index-{os.urandom(6).hex()}"
        try:
            with suppress(FileNotFoundError), kept.open("rb") as source:
                index.write_bytes(source.read())
                written = os.fstat(source.fileno()).st_mtime_ns
                os.utime(index, ns=(written, written))  # git distrusts entries as new as their index
            try:
                tree = self._record(index)
            except SnapshotError:
                if not index.exists():
                    raise
                index.unlink()  # it may be damaged, and it only saves time
                tree = self._record(index)
            with suppress(OSError):
                index.replace(kept)
        finally:
            index.unlink(missing_ok=True)
        return tree

    def ignored(self, tree: str) -> set[str]:
        """The files and folders that were there, but ignored, when *tree* was taken."""
        return self._noted(f"ignored/{tree}")

    def private(self) -> set[str]:
        """The files that only their owner could read when they were copied. Git keeps no such mode."""
        return self._noted("private")

    def touched_since(self, moment: float) -> list[str]:
        """The files written or removed after *moment*, by their times alone: for want of a snapshot."""
        self.require_git()
        touched = []
        for path in sorted(self._files("")[0]):
            place = self.root / path
            while not os.path.lexists(place):
                place = place.parent
            status = place.lstat()
            if max(status.st_mtime, status.st_ctime) > moment and not (self.root / path).is_dir():
                touched.append(path)
        return touched

    def ask(self, *arguments: str) -> str:
        """The answer of the user's repository to a git command that only reads."""
        return os.fsdecode(_finish(_start(self.root, [*_READ_ONLY, *arguments], {})))

    def committed_since(self, moment: float) -> bool:
        """Whether HEAD has moved after *moment*."""
        reflog = (self._project.git_dir or self.root / ".git") / "logs/HEAD"
        return reflog.exists() and reflog.stat().st_mtime > moment

    def prune(self) -> None:
        """Drop the snapshots, and the logs of checks, that are older than the policy's limit."""
        oldest = time.time() - self._policy.keep_days * 86400
        with suppress(OSError, SnapshotError):  # another process may be at it
            old = [ref for ref in (self.folder / "refs/kept").iterdir() if ref.stat().st_mtime < oldest]
            for ref in old:
                ref.unlink()
                (self.folder / "ignored" / ref.name).unlink(missing_ok=True)
            for log in self.folder.parent.glob("checks/*.log"):
                if log.stat().st_mtime < oldest:
                    log.unlink()
            if old:
                _finish(_start(self.root, ["gc", "--quiet", "--auto"], self.environment))

    def require_git(self) -> None:
        if self._project.git_dir is None:
            raise SnapshotError(f"{self.root} is not in a git repository; run `git init` to have checkpoints")

    def _record(self, index: Path) -> str:
        private = self.environment | {"GIT_INDEX_FILE": str(index)}

        def git(*arguments: str, lines: Iterable[str] = ()) -> bytes:
            return _finish(_start(self.root, arguments, private), lines)

        listing = _start(self.root, ["ls-files", "-z", "-t", "--stage", "--modified"], private)
        wanted, ignored = self._files("")
        known, stale = {}, set()
        for line in _split(_finish(listing)):
            entry, _, path = line.partition("\t")
            known[path] = entry[2:-2]
            if entry[0] != "H" or entry[2:].startswith(NOT_COPIED):
                stale.add(path)
        entries = dict.fromkeys(known.keys() - wanted, _GONE)
        entries |= {path: self._entry(path) for path in sorted(wanted - (known.keys() - stale))}
        marks = [f"{e}\t{path}" for path, e in entries.items() if e and e != known.get(path, _GONE)]
        marks += [f"{_GONE}\t{p}" for p, e in entries.items() if not e and known.get(p, "")[:6] == NOT_COPIED]
        if marks:
            git("update-index", "-z", "--index-info", lines=marks)
        if copies := [path for path, entry in entries.items() if not entry]:
            # One pack is far quicker to write than thousands of loose objects.
            packed = ["-c", "core.bigFileThreshold=1"] if len(copies) > 100 else []
            options = ["-q", "--refresh", "--add", "--remove", "--replace", "-z", "--stdin"]
            git(*packed, "update-index", *options, lines=copies)
            self._note("private", {path for path in copies if _is_private(os.path.join(self.root, path))})
        tree = git("write-tree").decode().strip()
        self._note(f"ignored/{tree}", ignored)
        write_atomically(self.folder / "refs/kept" / tree, tree + "\n")
        return tree

    def _files(self, folder: str) -> tuple[set[str], set[str]]:
        """The paths that count and those that are ignored, in *folder* and in its submodules."""
        listings = self._list(folder, "-t", "--stage"), self._list(folder, "--ignored", "--directory")
        lines, hidden = (_split(_finish(listing)) for listing in listings)
        if hidden == ["./"] and not lines and not folder:
            raise SnapshotError(f"git ignores {self.root}; run `git init` there to have checkpoints")
        # Git also names a folder that merely holds nothing but ignored files.
        holders = {parent for path in hidden for parent in parents(path.rstrip("/"))}
        wanted, ignored = set(), {folder + p.rstrip("/") for p in hidden if p.rstrip("/") not in holders}
        for line in lines:
            path = folder + (line[2:].rstrip("/") if line[0] == "?" else line.partition("\t")[2])
            if line[0] == "?" or not line[2:].startswith(NOT_COPIED):
                wanted.add(path)
            elif (self.root / path / ".git").exists() and self.root / path != self._project.kit:
                inner, inner_ignored = self._files(path + "/")
                wanted |= inner
                ignored |= inner_ignored
            else:  # filling a submodule later is not the task's work
                ignored.add(path)
        return wanted, ignored

    def _list(self, folder: str, *options: str) -> "Popen[bytes]":
        litter = [f"--exclude={glob}" for glob in self._policy.ignore]
        command = [*_READ_ONLY, "ls-files", "-z", "--others", "--exclude-standard"]
        return _start(self.root / folder, [*command, *litter, *options], {})

    def _entry(self, path: str) -> str:
        """The index entry that stands for *path*; empty if its content is to be copied."""
        place = os.path.join(self.root, path)
        try:
            status = os.lstat(place)
        except OSError:
            return _GONE
        if any(os.path.islink(os.path.join(self.root, parent)) for parent in parents(path)):
            return _GONE
        if stat.S_ISDIR(status.st_mode):
            return f"{NOT_COPIED} {'1' * 40}" if os.path.exists(os.path.join(place, ".git")) else _GONE
        fits = stat.S_ISREG(status.st_mode) and status.st_size <= self._policy.max_bytes
        readable = stat.S_ISLNK(status.st_mode) or (fits and os.access(place, os.R_OK))
        if readable and not self._secrets.is_secret_file(path):
            return ""
        mark = sha1(f"{status.st_size} {status.st_mtime_ns}".encode(), usedforsecurity=False)
        return f"{NOT_COPIED} {mark.hexdigest()}"

    def _noted(self, name: str) -> set[str]:
        try:
            return set(_split((self.folder / name).read_bytes()))
        except FileNotFoundError:
            return set()

    def _note(self, name: str, paths: set[str]) -> None:
        if not paths <= (known := self._noted(name)):
            write_atomically(self.folder / name, _join(paths | known))

    @cached_property
    def _secrets(self) -> Secrets:
        return load_secrets(self._project)


def parents(path: str) -> list[str]:
    """The folders above a relative path, outermost first."""
    parts = path.split("/")
    return ["/".join(parts[:end]) for end in range(1, len(parts))]


def user_environment() -> dict[str, str]:
    """This process's environment, less whatever ties git to one repository."""
    return {name: value for name, value in os.environ.items() if name not in _LOCATIONS}


def _is_private(path: str) -> bool:
    try:
        return not os.lstat(path).st_mode & 0o077
    except OSError:
        return False


def _start(folder: Path, arguments: Sequence[str], settings: dict[str, str]) -> "Popen[bytes]":
    import subprocess

    pipe, env = subprocess.PIPE, user_environment() | settings
    try:
        return subprocess.Popen(
            ["git", *arguments], cwd=folder, env=env, stdin=pipe, stdout=pipe, stderr=pipe
        )
    except OSError as error:
        raise SnapshotError(f"cannot run git ({error.strerror}); install it to have checkpoints") from None


def _finish(process: "Popen[bytes]", lines: Iterable[str] = ()) -> bytes:
    output, errors = process.communicate(_join(lines))
    if process.returncode:
        raise SnapshotError(f"git cannot record the tree: {errors.decode(errors='replace').strip()[:300]}")
    return output


def _split(data: bytes) -> list[str]:
    return os.fsdecode(data).split("\0")[:-1]


def _join(paths: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))
