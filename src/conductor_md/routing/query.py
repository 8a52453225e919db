"""A task as weighted features, with misspelt words put right, and adding those up in the index."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable
from math import log

from conductor_md.project.words import is_chinese, stem, tokens
from conductor_md.registry.features import features, task_features
from conductor_md.registry.shard import Posting, Shard

Query = dict[str, float]

PAIR = 0.8  # two words in a row, on top of each word
SMALL_PAIR = 0.3  # one of them a word such as "the"
OPENING = 0.9
CHINESE = 0.8  # character pairs overlap, so each says less than a word
PASTED_TOTAL = 9.0  # a paste of any length weighs at most this many words
EXCLUDED = -0.5
RESPELT = 0.8
MOST_RESPELT = 3
MOST_KEPT = 100_000
COMMON = 0.3  # a term in a larger share of the items costs the most time and tells the least
Postings = dict[str, Posting]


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


class Table:
    """The postings under one prefix of a shard, each read once."""

    def __init__(self, shard: Shard, prefix: str = "") -> None:
        self._shard, self._prefix = shard, prefix
        self._asked: set[str] = set()
        self._kept: Postings = {}

    def get(self, terms: Collection[str]) -> Postings:
        """The postings of those *terms* that have one, in the order of *terms*."""
        if len(self._asked) > MOST_KEPT:
            self._asked, self._kept = set(), {}
        kept = self._kept
        if missing := set(terms) - self._asked:
            self._asked |= missing
            kept |= self._shard.postings(self._prefix, missing)
        return {term: kept[term] for term in terms if term in kept}


def tally(postings: Postings, query: Query, size: int) -> list[float]:
    """For each of *size* items, the sum of its weights times the query's."""
    totals = [0.0] * size
    for term, factor in query.items():
        if term in postings:
            for number, weight in zip(*postings[term], strict=False):
                totals[number] += factor * weight
    return totals


def usage(*found: Postings) -> dict[str, int]:
    """In how many items each term occurs."""
    counts: dict[str, int] = {}
    for postings in found:
        for term, (numbers, _) in postings.items():
            counts[term] = counts.get(term, 0) + len(numbers)
    return counts


def by_rarity(query: Query, counts: dict[str, int], size: int) -> Query:
    """The known part of *query*, weighed by BM25's inverse document frequency."""
    return {term: query[term] * rarity(n, size) for term, n in counts.items() if n <= COMMON * size}


def rarity(count: int, size: int) -> float:
    return log(1 + (size - count + 0.5) / (count + 0.5))


def weight_of(posting: Posting, items: Iterable[int]) -> float:
    """The largest weight that *posting* gives any of *items*. Its numbers ascend."""
    numbers, weights = posting
    largest = 0.0
    for item in items:
        at = bisect_left(numbers, item)
        if at < len(numbers) and numbers[at] == item and weights[at] > largest:
            largest = weights[at]
    return largest
