"""Mistakes that a user can mend, as opposed to bugs."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

_Name = TypeVar("_Name", bound=str)


class Problem(NamedTuple):
    """Something wrong at one line of one file."""

    path: str
    line: int
    cause: str
    remedy: str = ""
    severity: str = "error"

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.cause}" + (f"; {self.remedy}" if self.remedy else "")


class ConductorError(Exception):
    """The message says what is wrong and what to do next."""


class FileError(ConductorError):
    """An error at a known line of a file."""

    def __init__(self, path: object, line: int, cause: str, remedy: str = "") -> None:
        self.problem = Problem(str(path), line, cause, remedy)
        super().__init__(str(self.problem))


def known_name(kind: str, name: str, known: Sequence[_Name]) -> _Name:
    """*name* as *known* spells it."""
    for each in known:
        if each.lower().replace("_", "-") == "-".join(name.lower().replace("_", " ").split()):
            return each
    raise ConductorError(f"unknown {kind} {name!r}; {suggest(name, known)}")


def suggest(word: str, known: Iterable[str]) -> str:
    """The remedy for an unknown name: the nearest known one, or else the choices."""
    from rapidfuzz import fuzz, process

    choices = sorted(set(known))
    scored = process.extract(word[:200], choices, scorer=fuzz.WRatio, processor=str.casefold, score_cutoff=70)
    if scored:
        nearest = max(scored, key=lambda hit: hit[1] + fuzz.ratio(word[:200], hit[0].rpartition("/")[2]))
        return f"did you mean {nearest[0]!r}?"
    return f"choose from {', '.join(choices)}" if 0 < len(choices) <= 12 else "check the spelling"
