"""A task as weighted features, with misspelt words put right."""

from collections.abc import Callable, Collection, Iterable

from conductor_md.project.words import is_chinese, stem, tokens
from conductor_md.registry.features import features, task_features

Query = dict[str, float]

PAIR = 0.8  # two words in a row, on top of each word
SMALL_PAIR = 0.3  # one of them a word such as "the"
OPENING = 0.9
CHINESE = 0.8  # character pairs overlap, so each says less than a word
PASTED_TOTAL = 9.0  # a paste of any length weighs at most this many words
EXCLUDED = -0.5
RESPELT = 0.8
MOST_RESPELT = 3


def build_query(wanted: str, pasted: str = "", excluded: str = "") -> Query:
    query = {feature: _weight(feature) for feature in task_features(wanted)}
    if pasted:
        evidence = {f: _weight(f) for f in features(pasted) if f not in query and not f[0].isdigit()}
        share = min(1.0, PASTED_TOTAL / (sum(evidence.values()) or 1)) ** 0.5
        query |= {feature: weight * share for feature, weight in evidence.items()}
    for feature in features(excluded):
        query.setdefault(feature, EXCLUDED * _weight(feature))
    return query


def respellings(text: str, unknown: Collection[str], usage: Callable[[set[str]], dict[str, int]]) -> Query:
    """For words of *text* whose terms are *unknown*: the commonest known term one slip away."""
    words = (word for word in tokens(text) if 5 <= len(word) <= 16 and word.isalpha() and word.islower())
    found: Query = {}
    for word in [word for word in words if word.isascii() and stem(word) in unknown][:MOST_RESPELT]:
        used = usage(set(map(stem, _slips(word))))
        if used and used[best := max(sorted(used), key=used.__getitem__)] > 1:
            found[best] = RESPELT
    return found


def _slips(word: str) -> Iterable[str]:
    """What *word* may have been before two letters were swapped, or one was added or left out."""
    for at in range(1, len(word)):
        head, tail = word[:at], word[at:]
        yield head + tail[1:2] + tail[0] + tail[2:]
        if len(word) > 5:
            yield head + tail[1:]
        yield from (head + letter + tail for letter in "aeiou" + head[-1])


def _weight(feature: str) -> float:
    if " " in feature:
        return OPENING if feature[0] == "^" else SMALL_PAIR if " _" in feature else PAIR
    return CHINESE if is_chinese(feature) else 1.0
