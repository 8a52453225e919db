"""The features by which a task is compared with cards and roles."""

import re
from itertools import pairwise

from conductor_md.project.words import is_chinese, stem, terms, tokens

_CLAUSE_END = re.compile(r"[.,;:!?](?!\S)|[\n。，；：！？]")


def features(text: str) -> list[str]:
    """What *text* is about: its terms, and each pair of neighbouring words."""
    found = terms(text)
    return found + [f"{a} {b}" for a, b in pairwise(found) if not is_chinese(a) and not is_chinese(b)]


def words(text: str) -> list[str]:
    """Every word of *text* in lower case, and every Chinese character."""
    bare = text.lower().replace("'", "").replace("’", "")
    return [word for token in tokens(bare) for word in (token if is_chinese(token) else (token,))]


def stems(text: str) -> list[str]:
    return [stem(word) for word in words(text)]


def phrasing(text: str) -> list[str]:
    """How *text* is put: all its words and pairs, and how the text and each clause begin and end."""
    found: list[str] = []
    for clause in filter(None, map(words, _CLAUSE_END.split(text))):
        if not found:
            found.append(f"^^ {clause[0]}")
        found += [*clause, *map(" ".join, pairwise(["^", *clause, "$"])), f"^ {' '.join(clause[:2])}"]
    if "?" in text or "？" in text:
        found.append("?")
    return list(dict.fromkeys(found))
