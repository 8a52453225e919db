"""Telling "don't change anything" from the same words as a limit, a quotation or a description."""

import re
from typing import Literal, NamedTuple

from conductor_md.project.words import is_chinese
from conductor_md.registry.features import words
from conductor_md.routing import language as phrases
from conductor_md.routing.language import Language

_QUOTED = r"""["“「`][^"”」`\n]{1,200}["”」`]|(?<!\w)['‘].{1,200}?['’](?!\w)"""


class Ban(NamedTuple):
    """The words of a clause from `start` to `end`, and what they put out of bounds."""

    start: int
    end: int
    covers: Literal["everything", "code", "less"]


def find_ban(said: list[str], start: int, mark: str, prose: str, language: Language) -> Ban | None:
    """The ban in a clause of *prose* that follows the punctuation *mark* and starts properly at *start*."""
    bare = said[start : -1 if said[-1] in ("yet", "please") else None]
    if bare and language.length_at(phrases.NO_CHANGES_CLAUSE, bare) == len(bare):
        ban = Ban(start, len(said), "less" if mark in (":", "：") else "everything")
    elif spans := language.spans(phrases.NO_CHANGES, said):
        ban = Ban(*spans[0], "everything")
    elif spans := language.spans(phrases.NO_CODE_CHANGES, said):
        ban = Ban(*spans[0], "code")
    else:
        return None
    if language.length_at(phrases.LIMITS_BAN, said, ban.end):
        return Ban(ban.start, len(said), "less")
    # "Rename it without changing anything" says how to make a change.
    ordered = ban.start > start and language.length_at(phrases.ORDER, said, start) and said[-1] != "yet"
    phrase = " ".join(said[ban.start : ban.end])
    quoted = any(phrase in " ".join(words(quote)) for quote in re.findall(_QUOTED, prose))
    return ban._replace(covers="less") if ordered or quoted or describes(said, ban.start, language) else ban


def describes(said: list[str], at: int, language: Language) -> bool:
    """Whether the negation at `said[at]` has a subject, as in "users who don't change anything"."""
    return language.ends_at(phrases.SUBJECT, said, at)


def orders_other_than_code(clause: str, language: Language) -> bool:
    """Whether *clause* orders work, such as tests or docs, that a ban on code leaves free."""
    said = words(clause)
    starts = (at for at, _ in language.spans(phrases.ORDER, said))
    ordered = any(at < 2 or is_chinese(said[at]) for at in starts)
    return ordered and bool(language.spans(phrases.NOT_CODE, said))
