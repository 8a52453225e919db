"""Whether a task has some of the policy's words, or is an earlier task again."""

import re
from collections.abc import Iterable
from functools import lru_cache

from conductor_md.governance.policy import Rules

MAX_CHARS = 20_000


def mentions(text: str, words: Iterable[str]) -> bool:
    """Whether *text* has one of the policy's *words*, or its plural; `*` is any ending."""
    spaced = _spaced(text)
    return any(needle in spaced for needle in _needles(tuple(words)))


def subject_terms(rules: Rules, text: str) -> frozenset[str]:
    """The terms that say what a task is about, whichever way it is put."""
    return _subject_terms(text[:2000], tuple(rules.words("filler")))


def same_task(rules: Rules, one: str, other: str) -> bool:
    ours, theirs = subject_terms(rules, one), subject_terms(rules, other)
    if not ours or not theirs:
        return one.lower().split() == other.lower().split()
    return 200 * len(ours & theirs) >= rules.limit("same-task") * (len(ours) + len(theirs))


@lru_cache(maxsize=512)
def _subject_terms(text: str, filler: tuple[str, ...]) -> frozenset[str]:
    from conductor_md.project.words import terms

    for word in filler:
        text = text if word.isascii() else text.replace(word, " ")
    return frozenset(terms(text)) - frozenset(terms(" ".join(filler)))


@lru_cache(maxsize=8)
def _spaced(text: str) -> str:
    """Lower-case words between single spaces, with a space too where the script changes."""
    return f" {' '.join(re.findall(r'[a-z0-9]+|[^ -~]+', text[:MAX_CHARS].lower().replace(chr(10), ' ')))} "


@lru_cache(maxsize=64)
def _needles(words: tuple[str, ...]) -> tuple[str, ...]:
    needles: list[str] = []
    for word in words:
        if not word.isascii():
            needles.append(_spaced.__wrapped__(word).strip())
        elif word.endswith("*"):
            needles.append(f" {word[:-1]}")
        else:
            needles += [f" {word} ", f" {word}s "]
    return tuple(needles)
