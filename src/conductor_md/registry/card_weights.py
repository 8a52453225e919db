"""From the text of cards to the weights that routing adds up."""

import math
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from conductor_md.project.cache import short_key
from conductor_md.project.errors import FileError
from conductor_md.project.words import terms
from conductor_md.registry import card_index as index
from conductor_md.registry.cards import read_cards
from conductor_md.registry.features import features, spoken, task_features
from conductor_md.registry.learning import fit_classifier
from conductor_md.registry.model import slug
from conductor_md.registry.phrasing import Cues, cue_table, phrasing
from conductor_md.registry.shard import Contents

KEYWORD = 1.6  # a keyword counts as this many examples
SATURATION = 1.5  # BM25's k1
LENGTH_NORMALISATION = 0.28  # BM25's b
Postings = dict[str, dict[int, float]]
Parsed = dict[str, Any]


def parse_cards(path: Path, deck: str) -> Parsed:
    try:
        cards = read_cards(path)
    except FileError as error:
        return {"problem": error.problem, "cards": []}
    parsed = []
    for card in cards:
        counts: dict[str, float] = defaultdict(float)
        subject = ((card.examples, task_features, 1.0), (card.keywords, features, KEYWORD))
        for texts, read, weight in () if deck in (index.MODES, index.NO_ROLE) else subject:
            for feature, count in Counter(f for text in texts for f in dict.fromkeys(read(text))).items():
                counts[feature] += count * weight
        said = Counter(word for text in (*card.examples, *card.keywords) for word in spoken(text))
        place = {"deck": deck, "path": str(path), "is_workflow": path.stem == "workflows"}
        parsed.append({**card._asdict(), **place, "counts": counts, "words": said})
    return {"cards": parsed}


def weigh_cards(files: dict[str, Parsed]) -> Contents:
    cards = _merged([card for file in files.values() for card in file["cards"]])
    numbered = list(enumerate(cards))
    work = [(n, card) for n, card in numbered if card["deck"] not in (index.MODES, index.NO_ROLE)]
    modes = [(n, card) for n, card in numbered if card["deck"] == index.MODES]
    cues = Cues(*(cue_table([(p, c["id"]) for _, c in modes for p in c[key]]) for key in Cues._fields))
    tables = {
        index.SUBJECT: _saturated([(n, card) for n, card in work if not card["is_workflow"]]),
        index.PROCEDURE: _saturated([(n, card) for n, card in work if card["is_workflow"]]),
        index.MODE: fit_classifier([(phrasing(text, cues), n) for n, c in modes for text in c["examples"]]),
        index.SMALL_TALK: _small_talk(numbered),
    }
    keys = ("deck", "id", "path", "line", "is_workflow", "capabilities", "family", "fallback", "generalist")
    titles = {c["id"]: [terms(t) for t in c["titles"]] for c in cards if c["deck"] == index.CAPABILITIES}
    leanings = {title: card["id"] for _, card in modes for title in map(slug, card["titles"])}
    summary = {
        "cards": [[*(card[key] for key in keys), len(card["examples"])] for card in cards],
        "problems": [file["problem"] for file in files.values() if "problem" in file],
        "titles_key": short_key(titles),
    }
    postings = {prefix + term: weights for prefix, table in tables.items() for term, weights in table.items()}
    return Contents({"summary": summary, "titles": titles, "cues": cues, "leanings": leanings}, postings)


def _merged(cards: list[Parsed]) -> list[Parsed]:
    """Cards of one deck with one id are one card, so a project can add to a capability or a mode."""
    merged: dict[tuple[str, str], Parsed] = {}
    for card in cards:
        first = merged.setdefault((card["deck"], card["id"]), card)
        if first is not card:
            for key in ("capabilities", "titles", "openers", "keywords", "examples"):
                first[key] += card[key]
            for key in ("counts", "words"):
                first[key] = Counter(first[key]) + Counter(card[key])
    return list(merged.values())


def _saturated(cards: list[tuple[int, Parsed]]) -> Postings:
    """BM25's term weights, less the rarity, which routing takes from the length of a posting."""
    lengths = [sum(card["counts"].values()) for _, card in cards]
    average = sum(lengths) / max(len(lengths), 1) or 1
    postings: Postings = defaultdict(dict)
    for (number, card), length in zip(cards, lengths, strict=True):
        damping = SATURATION * (1 - LENGTH_NORMALISATION + LENGTH_NORMALISATION * length / average)
        for feature, count in card["counts"].items():
            postings[feature][number] = count * (SATURATION + 1) / (count + damping)
    return postings


def _small_talk(cards: list[tuple[int, Parsed]]) -> Postings:
    """For each word, how much likelier each no-role card makes it than work does, as a logarithm."""
    work: Counter[str] = Counter()
    talk = {number: card["words"] for number, card in cards if card["deck"] == index.NO_ROLE}
    for number, card in cards:
        if number not in talk:
            work.update(card["words"])
    postings: Postings = defaultdict(dict)
    vocabulary = {word for word, count in work.items() if count > 1 or " " not in word}.union(*talk.values())
    work_size = work.total()
    for number, said in talk.items():
        size = sum(said.values()) or 1
        for word in vocabulary:
            # The cards are small, so each is mixed with work's own frequencies. Pairs repeat their words.
            likelier = 0.75 * said.get(word, 0) / size / ((work[word] + 0.5) / work_size) + 0.25
            postings[word][number] = math.log(likelier) / (2 if " " in word else 1)
    return postings
