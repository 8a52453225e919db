"""Noticing that a file may be the last copy of one that no snapshot holds, such as a moved `.env`.

Such files are known by a checksum of their first line, which survives a move, a copy and most edits.
"""

import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from conductor_md.project.files import read_start
from conductor_md.project.paths import matches

# A hook waits for the survey. A file that it misses is still known by its age, if it was moved.
FILES_SURVEYED, FILES_A_FOLDER = 500, 100
LINE_CHARS = 200


def survey(root: Path, places: Iterable[str], litter: Sequence[str]) -> dict[str, int]:
    """The mark of each file in *places*, shallow ones first. What fits *litter* can be made again."""
    wanted = (place for place in places if not matches(place, [*litter, ".conductor"]))
    ordered = sorted(wanted, key=lambda place: ((root / place).is_dir(), place.count("/"), place))
    paths = (path for place in ordered for path in islice(_files(root, place), FILES_A_FOLDER))
    return {path: mark for path in islice(paths, FILES_SURVEYED) if (mark := mark_of(root / path))}


def mark_of(file: Path) -> int:
    return first_mark(read_start(file, 10 * LINE_CHARS))


def first_mark(text: str) -> int:
    """0 for no text."""
    return next(marks(text), 0)


def marks(text: str) -> Iterator[int]:
    lines = (line.strip()[:LINE_CHARS] for line in text.replace("\r", "\n").split("\n"))
    return (zlib.crc32(line.encode()) for line in lines if line)


def _files(root: Path, place: str) -> Iterator[str]:
    if not (root / place).is_dir():
        yield place
    elif not (root / place).is_symlink():
        for folder, _, names in os.walk(root / place):
            yield from (Path(folder, name).relative_to(root).as_posix() for name in names)
