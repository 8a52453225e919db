"""A finding, and the project's files and lines that a tool's output points to."""

import os
import re
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from conductor_md.project.files import MAX_BYTES, read_start

_PLACE = re.compile(
    r"(?<![^\s(\[\"'])(?P<file>(?:[A-Za-z]:)?[^\s:(\"']+)"
    r"(?::|\((?=\d+,)|\"?,? line )(?P<line>\d+)(?:[:,]\d+)*\)?:?"
)
_LEADING_PLACE = re.compile(r" *(?P<file>[^\s:][^:(]*)[:(](?P<line>\d+)(?:[:,]\d+)*\)?:(?!\d+ )")


class Finding(NamedTuple):
    """A failed `test`, or else a complaint about `file`. `source` and `above` are its line there and the one
    before, by which it is known again when lines move."""

    test: str
    file: str
    line: int
    cause: str
    source: str = ""
    above: str = ""

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.file else f"line {self.line}"
        test = self.test.removeprefix(self.file).lstrip(":> ") if self.line else self.test
        return ": ".join(filter(None, [place if self.line else "", test, self.cause]))[:300]

    def is_named_in(self, text: str) -> bool:
        name = re.split(r"::| [>›] ", re.sub(r"\[.*| \(.*", "", self.test))[-1]
        # A test may be called "login", which a task can say by chance.
        return bool(re.search(r"[_ ]|[a-z][A-Z]", name) and re.search(rf"\b{re.escape(name)}\b", text))

    @property
    def is_warning(self) -> bool:
        is_quoted = self.cause == self.source  # as by grep
        return not (self.test or is_quoted) and bool(re.match(r"(?:warning|note|information)\b", self.cause))


class _Place(NamedTuple):
    """`before` and `after` are the rest of the line that names it."""

    file: str
    line: int
    before: str
    after: str


class Files:
    """The project's own files, by the names that a tool gives them."""

    def __init__(self, root: Path, folder: str) -> None:
        self._root, self._folder = root, folder
        self._paths: dict[str, str] = {}
        self._texts: dict[str, list[str]] = {}

    def path(self, name: str) -> str:
        if name not in self._paths:
            paths = (os.path.normpath(os.path.join(base, name)) for base in (self._folder, ""))
            own = (path for path in paths if _is_own(path) and os.path.isfile(os.path.join(self._root, path)))
            self._paths[name] = next(own, "").replace(os.sep, "/")
        return self._paths[name]

    def lines(self, name: str) -> list[str]:
        if (path := self.path(name)) not in self._texts:
            self._texts[path] = read_start(self._root / path, MAX_BYTES).split("\n")
        return self._texts[path]

    def place(self, text: str) -> _Place | None:
        leading = _LEADING_PLACE.match(text)
        for match in filter(None, [leading, *islice(_PLACE.finditer(text), 3)]):
            name = match["file"]
            # A tool that ran in another folder names files that cannot be found from here.
            is_file = match is leading and re.fullmatch(r"[\w./-]+\.[a-z]+", name) and _is_own(name)
            if (file := self.path(name) or (name if is_file else "")) and (row := int(match["line"])):
                return _Place(file, row, text[: match.start()].strip(), text[match.end() :].strip())
        return None

    def finding(self, file: str, row: int, cause: str, test: str = "") -> Finding:
        cause = " ".join(cause.strip(" -").split())
        if "reformatted" in cause:  # a formatter names just the first line that differs
            return Finding(test, file, row, cause)
        *above, source = [" ".join(line.split()) for line in self.lines(file)[max(row - 6, 0) : row]] or [""]
        return Finding(test, file, row, cause, source, next(filter(None, reversed(above)), ""))


def _is_own(path: str) -> bool:
    return not re.search(r"^(?:\.\.|[/\\]|\w:)|node_modules|site-packages", path)
