"""Reading a task: its clauses, what it rules out, the paths it names, and any mode it asks for."""

import re
from typing import NamedTuple

from conductor_md.project.errors import ConductorError
from conductor_md.project.words import is_chinese
from conductor_md.registry.features import words
from conductor_md.routing import language as phrases
from conductor_md.routing.language import MODES, Language
from conductor_md.routing.pasted import split_pasted

MAX_TASK_CHARS = 1_000_000
READ_CHARS = 3_000  # of a longer text, this much from each end is read
_BREAK = re.compile(
    r"([.;:!?,](?!\S)|[\n。，；：！？、]| (?:[-–—+&]|-+>) | (?=(?:and|then|plus|but|as well as|along with) ))"
)
_LIST_ITEM = r"(?m)^ *(?:[-*•]|\d{1,2}[.)、]) +"
_PATH = re.compile(r"[\w.@~-]*[/\\][\w./\\@-]+|[\w.-]*\.[a-z]\w{0,9}\b|\b[A-Z][a-z]+file\b", re.A)

# How a clause is joined to the one before it.
COMMA, SENTENCE, AND, AND_THING, REQUEST, NEW_PART = range(6)


class Clause(NamedTuple):
    """`asks` is whether it is put as a request."""

    text: str
    opening: int
    asks: bool


class Reading(NamedTuple):
    """`prose` is all the user's own words; `clauses` leave out what is `excluded`."""

    prose: str
    pasted: str
    clauses: tuple[Clause, ...]
    excluded: str
    paths: tuple[str, ...]
    mentions: tuple[str, ...]
    mode: str | None
    no_changes: bool

    @property
    def wanted(self) -> str:
        return "\n".join(clause.text for clause in self.clauses)


def read_task(task: str, language: Language) -> Reading:
    if len(task) > MAX_TASK_CHARS:
        raise ConductorError(
            f"the task is longer than {MAX_TASK_CHARS:,} characters; save long logs to a file and name it"
        )
    if not task.strip():
        raise ConductorError('the task is empty; say what to do, as in "add rate limiting to the login API"')
    prose, pasted = map(_ends, split_pasted(task.replace("\r\n", "\n").lstrip("\ufeff")))
    mentions = [w[1:].rstrip(",.:;，：") for w in prose.split() if w[0] == "@"] if "@" in prose else []
    mode, prose = _mode_prefix(prose.strip(), language)
    clauses, excluded, no_changes = [], [], False
    pieces = _BREAK.split(re.sub(_LIST_ITEM, "•", prose) if "\n" in prose else prose)
    for text, mark in zip(pieces[::2], ["", *pieces[1::2]], strict=True):
        if not (said := words(text)):
            continue
        start, opening = _opening(said, mark, text, language)
        if _bans_changes(said, start, language):
            no_changes = True
            continue
        kept, dropped = _without_excluded(text, said, language, follows=bool(clauses))
        excluded.append(dropped)
        if kept.strip():
            clauses.append(
                Clause(kept.strip(), opening, language.length_at(phrases.REQUEST, said, start) > 0)
            )
    paths = _paths(" ".join(clause.text for clause in clauses))
    ruled_out = "\n".join(filter(None, excluded))
    return Reading(prose, pasted, tuple(clauses), ruled_out, paths, tuple(mentions), mode, no_changes)


def _ends(text: str) -> str:
    return text if len(text) <= 2 * READ_CHARS else f"{text[:READ_CHARS]}\n{text[-READ_CHARS:]}"


def _paths(text: str) -> tuple[str, ...]:
    candidates = (
        word for word in text.split() if (len(word) < 300 and not word.isalpha()) or "file" in word[-6:]
    )
    found = (path for word in candidates if "://" not in word for path in _PATH.findall(word[:300]))
    cleaned = (path.replace("\\", "/").lstrip("@").rstrip(".").removeprefix("./") for path in found)
    return tuple(dict.fromkeys(path for path in cleaned if len(path) > 3))[:50]


def _mode_prefix(prose: str, language: Language) -> tuple[str | None, str]:
    head, colon, rest = prose.replace("：", ":", 1).partition(":")
    if colon and len(head) < 80:
        mentions = [word for word in head.split() if word[0] == "@"]
        said = words(" ".join(word for word in head.split() if word[0] != "@"))
        for mode in MODES:
            if said and language.length_at(f"chooses {mode}", said) == len(said):
                return mode, " ".join([*mentions, rest.strip()])
    return None, prose


def _opening(said: list[str], mark: str, text: str, language: Language) -> tuple[int, int]:
    """Where the clause proper starts, and how it is joined to the one before."""
    at, opening = 0, COMMA if mark.strip() in ("", ",", "，", "、") else SENTENCE
    if text.startswith("•"):
        opening = NEW_PART
    elif mark.strip() in ("+", "&"):
        opening = AND_THING
    while True:
        if length := language.length_at(phrases.NEW_PART, said, at):
            opening = NEW_PART
        elif length := language.length_at(phrases.AND, said, at):
            opening = max(opening, AND_THING if language.length_at(phrases.THING, said, at + length) else AND)
        elif not (length := language.length_at(phrases.OPENING, said, at)):
            break
        at += length
    return at, max(opening, REQUEST) if language.length_at(phrases.REQUEST, said, at) else opening


def _bans_changes(said: list[str], start: int, language: Language) -> bool:
    """Whether the clause is a ban on all changes, and nothing more."""
    bare = said[start : -1 if said[-1] in ("yet", "please") else None]
    if bare and language.length_at(phrases.NO_CHANGES_CLAUSE, bare) == len(bare):
        return True
    spans = language.spans(phrases.NO_CHANGES, said)
    return any(not language.length_at(phrases.LIMITS_BAN, said, end) for _, end in spans)


def _without_excluded(text: str, said: list[str], language: Language, *, follows: bool) -> tuple[str, str]:
    """The part of a clause that is wanted, and the part that is ruled out."""
    if follows and 1 < len(said) <= 3 and language.length_at(phrases.EXCLUDES_BRIEFLY, said) == 1:
        return "", text[_offset(text, said, 1) :]
    for start, end in language.spans(phrases.EXCLUDES_REST, said):
        if end < len(said):
            return text[: _offset(text, said, start)], text[_offset(text, said, end) :]
    for start, end in language.spans(phrases.EXCLUDES_CLAUSE, said):
        if end == len(said) and start <= (8 if is_chinese(said[start]) else 5):
            return "", text[: _offset(text, said, start)]
    return text, ""


def _offset(text: str, said: list[str], number: int) -> int:
    """Where in *text* the word `said[number]` starts."""
    lowered, at = text.lower(), 0
    for word in said[: number + 1]:
        for character in word:
            at = lowered.find(character, at) + 1
    return max(lowered.rfind(said[number][0], 0, at - len(said[number]) + 1), 0)
