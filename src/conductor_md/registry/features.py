"""The features by which a task is compared with cards: what it is about, and how it is put."""

import re
from itertools import pairwise
from typing import NamedTuple

from conductor_md.project.words import STOP_WORDS, is_chinese, stem, terms, tokens

CUE = 2.0  # a cue stands for hundreds of phrases, so it may move the result further than one word
LONGEST_CUE = 6
_CLAUSE_END = re.compile(r"[.,;:!?](?!\S)|[\n。，；：！？]| (?:and|then|so|but|-+>?) ")
_LEAD_IN = frozenset(
    ("also", "and", "but", "first", "just", "now", "ok", "please", "pls", "so", "then", "先", "请")
)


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


class Cues(NamedTuple):
    """The mode that each phrase suggests, when it opens a clause and when it stands anywhere."""

    openers: dict[str, str]
    keywords: dict[str, str]


def phrasing(text: str, cues: Cues) -> dict[str, float]:
    """Every word and pair, how the text and each clause begin and end, and the cues among them."""
    plain, opened, said = ["", "?"] if "?" in text or "？" in text else [""], [], []
    for number, clause in enumerate(filter(None, map(words, _CLAUSE_END.split(text)))):
        while len(clause) > 1 and clause[0] in _LEAD_IN:
            del clause[0]
        plain += [*clause, *map(" ".join, pairwise(["^", *clause, "$"])), f"^ {' '.join(clause[:2])}"]
        plain += [] if number else [f"^^ {clause[0]}"]
        opened += cue_at(clause, 0, cues.openers)
        said += [mode for at in range(len(clause)) for mode in cue_at(clause, at, cues.keywords)]
    found = [f"<opens {mode}" for mode in opened] + [f"<says {mode}" for mode in said]
    found += [f"<says again {mode}" for mode in said if said.count(mode) > 1]
    found += [f"<first {opened[0]}", f"<last {opened[-1]}"] if opened else ["<no opener"]
    found.append(f"<all {sorted(set(opened))} {sorted(set(said))}")
    return dict.fromkeys(plain, 1.0) | dict.fromkeys(found, CUE)


def cue_at(clause: list[str], at: int, cues: dict[str, str]) -> list[str]:
    """The mode of the longest cue that starts at `clause[at]`. A cue's beginnings map to no mode."""
    phrase = ""
    found: list[str] = []
    for word in clause[at : at + LONGEST_CUE]:
        phrase = f"{phrase} {word}".lstrip()
        if phrase not in cues:
            break
        found = [cues[phrase]] if cues[phrase] else found
    return found


def cue_table(phrases: list[tuple[str, str]]) -> dict[str, str]:
    """From pairs of a phrase and its mode to what `Cues` holds."""
    split = [(words(phrase), mode) for phrase, mode in phrases]
    beginnings = {" ".join(said[:length]): "" for said, _ in split for length in range(1, len(said))}
    return beginnings | {" ".join(said): mode for said, mode in split}
