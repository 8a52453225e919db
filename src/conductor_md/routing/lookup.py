"""Adding up a query's weights in the index."""

import math
from collections.abc import Iterable

from conductor_md.registry.shard import Posting, Shard
from conductor_md.routing.query import Query

MOST_KEPT = 50_000


class Table:
    """The postings under one prefix of a shard, each read once."""

    def __init__(self, shard: Shard, prefix: str = "") -> None:
        self._shard, self._prefix = shard, prefix
        self._kept: dict[str, Posting | None] = {}

    def get(self, terms: Iterable[str]) -> dict[str, Posting]:
        """The postings of those *terms* that have one, in the order of *terms*."""
        if len(self._kept) > MOST_KEPT:
            self._kept.clear()
        kept, prefix, terms = self._kept, self._prefix, list(terms)
        if missing := [term for term in terms if term not in kept]:
            found = self._shard.postings([prefix + term for term in missing])
            kept.update((term, found.get(prefix + term)) for term in missing)
        return {term: posting for term in terms if (posting := kept[term])}

    def usage(self, terms: Iterable[str]) -> dict[str, int]:
        return {term: len(numbers) for term, (numbers, _) in self.get(terms).items()}

    def tally(self, query: Query, size: int) -> list[float]:
        """For each of *size* items, the sum of its weights times the query's."""
        totals = [0.0] * size
        for term, (numbers, weights) in self.get(query).items():
            factor = query[term]
            for number, weight in zip(numbers, weights, strict=True):
                totals[number] += factor * weight
        return totals


def by_rarity(query: Query, usage: dict[str, int], size: int) -> Query:
    """The known part of *query*, weighed by BM25's inverse document frequency."""
    return {term: query[term] * math.log(1 + (size - n + 0.5) / (n + 0.5)) for term, n in usage.items()}
