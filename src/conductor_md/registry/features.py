"""The features by which a task is compared with cards and roles."""

from itertools import pairwise

from conductor_md.project.words import STOP_WORDS, is_chinese, stem, terms, tokens


def features(text: str) -> list[str]:
    """What *text* is about: its terms, and each pair of neighbouring words."""
    found = terms(text)
    return found + [f"{a} {b}" for a, b in pairwise(found) if a.isascii() and b.isascii()]


def task_features(text: str) -> list[str]:
    """The features of a whole task: also how it opens, and the pairs of words that `features` drops."""
    said = words(text)
    opening = [f"^ {' '.join(said[:length])}" for length in (1, 2) if len(said) >= length]
    small = [f"{a} _{b}" for a, b in pairwise(said) if a in STOP_WORDS or b in STOP_WORDS]
    return features(text) + opening + small


def words(text: str) -> list[str]:
    """Every word of *text* in lower case, and every Chinese character."""
    bare = text.lower().replace("'", "").replace("’", "")
    if bare.isascii():
        return tokens(bare)
    return [word for token in tokens(bare) for word in (token if is_chinese(token) else (token,))]


def spoken(text: str) -> list[str]:
    """Each word of *text* and each pair, once, by which small talk is told from work."""
    said = words(text)
    return list(dict.fromkeys([*said, *map(" ".join, pairwise(["^", *said]))]))


def stems(text: str) -> list[str]:
    return [stem(word) for word in words(text)]
