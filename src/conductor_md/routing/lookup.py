"""Adding up a query's weights in the index."""

from bisect import bisect_left
from collections.abc import Collection, Iterable
from math import log

from conductor_md.registry.shard import Posting, Shard
from conductor_md.routing.query import Query

MOST_KEPT = 100_000
COMMON = 0.3  # a term in a larger share of the items costs the most time and tells the least
Postings = dict[str, Posting]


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
