"""What a file is found by, and how strongly: BM25 over its text, its symbols and its path."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from conductor_md.project.words import terms

# Fitted with benchmarks/codemap.py. Lengths are constants, so one file's weights never depend on another's.
_FOLDER, _NAME, _DEFINITION = 0.9, 1.1, 0.4
_SATURATION, _LENGTH_SHARE, _USUAL_LENGTH = 2.0, 0.3, 1000


def file_weights(path: str, text: str, symbols: Sequence[str]) -> dict[str, float]:
    folder, _, name = path.rpartition("/")
    counts = _count(text)
    damping = _SATURATION * (1 - _LENGTH_SHARE + _LENGTH_SHARE * counts.total() / _USUAL_LENGTH)
    weights = {term: count / (count + damping) for term, count in counts.items()}
    own_names = [symbol.rpartition(".")[2] for symbol in symbols]
    fields: list[tuple[float, Iterable[str]]] = [
        (_FOLDER, terms(folder)),
        (_NAME, terms(name.rpartition(".")[0] or name)),
        (_DEFINITION, map(definition, [*symbols, *own_names])),
    ]
    for weight, found in fields:
        for term in set(found):
            weights[term] = weights.get(term, 0) + weight
    return weights


@lru_cache(maxsize=1 << 16)
def word_terms(word: str) -> list[str]:
    """The terms of a word or identifier; `bulk_create` is also one term, as `bulkCreate` is."""
    return terms(f"{word} {word.replace('_', '').lower()}" if "_" in word.strip("_") else word)


def definition(symbol: str) -> str:
    """The term of the files that define *symbol*."""
    return "=" + symbol.replace("_", "").lower()


def _count(text: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for word, count in Counter(re.findall(r"\w+", text)).items():
        if len(word) <= 80 or not word.isascii():
            for term in word_terms(word):
                counts[term] += count
    return counts
