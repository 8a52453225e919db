"""Reading and writing whole files safely."""

import os
import stat
from pathlib import Path

from conductor_md.project.errors import FileError

MAX_BYTES = 2_000_000


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """The UTF-8 text of *path*, without a byte-order mark and with `\\n` line ends."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise FileError(path, 1, "this is not a regular file", "put a text file there")
        if status.st_size > limit:
            raise FileError(path, 1, f"the file has {status.st_size:,} bytes", f"the limit is {limit:,}")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FileError(path, line, "the file is not UTF-8 text", "save it as UTF-8") from None
    except OSError as error:
        raise FileError(path, 1, f"cannot read it ({error.strerror})", "check the path") from None


def read_start(path: str | Path, chars: int) -> str:
    """The first *chars* characters of one of the user's source files; empty if it cannot be read."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return ""
    with open(path, encoding="utf-8", errors="replace") as file:
        return file.read(chars)


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace *path* in one step, so that a reader sees the old file or the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(f".{path.name}.{os.urandom(6).hex()}.tmp")
    try:
        aside.write_bytes(content.encode() if isinstance(content, str) else content)
        if path.is_file():
            aside.chmod(stat.S_IMODE(path.stat().st_mode))
        aside.replace(path)
    finally:
        aside.unlink(missing_ok=True)


def stamp(path: str | Path) -> str:
    """Changes whenever the file does, and cannot be reproduced by a clone."""
    try:
        status = os.stat(path)
    except OSError:
        return "missing"
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
