"""Routing cards, and their index: the keywords and examples by which a role or workflow is recognised."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from conductor_md.project.cache import short_key
from conductor_md.project.errors import FileError, Problem
from conductor_md.project.files import stamp
from conductor_md.project.markdown import canonical, read_document, split_list
from conductor_md.project.root import Project
from conductor_md.project.words import terms
from conductor_md.registry.classifier import fit_classifier
from conductor_md.registry.features import Cues, cue_table, features, phrasing, spoken, task_features
from conductor_md.registry.shard import Contents, Progress, Recipe, Shard

_FIELDS = ("capabilities", "family", "fallback", "generalist", "titles", "openers", "keywords")
# Cards are grouped in decks: a folder under registry/cards/ for each library, and these.
CAPABILITIES = "<capabilities>"
MODES = "<modes>"
NO_ROLE = "<no-role>"
OWN = "<project>"
NO_WORKFLOW = "no-workflow"

# One shard holds several tables of weights, told apart by a prefix on the term.
SUBJECT = ""
PROCEDURE = "w:"
MODE = "m:"
SMALL_TALK = "n:"
KEYWORD = 1.6  # a keyword counts as this many examples
SATURATION = 1.5  # BM25's k1
LENGTH_NORMALISATION = 0.28  # BM25's b
Postings = dict[str, dict[int, float]]
Parsed = dict[str, Any]


class Card(NamedTuple):
    id: str
    line: int
    capabilities: tuple[str, ...]
    family: str
    fallback: str
    generalist: bool
    titles: tuple[str, ...]
    openers: tuple[str, ...]
    keywords: tuple[str, ...]
    examples: tuple[str, ...]


def read_cards(path: Path) -> list[Card]:
    """One card for each `##` section: `Key: value` lines, and an example task in each bullet."""
    document = read_document(path)
    document.check_format()
    cards = []
    for section in document.sections:
        cells = section.fields(_FIELDS, bulleted=False) if section.level > 1 else {}
        fields = {key: cell.text for key, cell in cells.items()}
        examples = []
        for bullet in section.bullets():
            key, colon, value = bullet.text.replace("**", "").partition(":")
            if colon and key.lower() in _FIELDS and key.lower() not in fields:
                fields[key.lower()] = value
            elif bullet.text:
                examples.append(bullet.text)
        if section.level < 2:
            continue
        card = Card(
            id=canonical(section.title.strip("`")),
            line=section.line,
            capabilities=tuple(map(canonical, split_list(fields.get("capabilities")))),
            family=canonical(fields.get("family", "")),
            fallback=canonical(fields.get("fallback", "")),
            generalist=canonical(fields.get("generalist", "")) in ("yes", "true"),
            titles=split_list(fields.get("titles")),
            openers=split_list(fields.get("openers")),
            keywords=split_list(fields.get("keywords")),
            examples=tuple(examples),
        )
        if not any(card[2:]):
            raise FileError(path, section.line, f"the card {card.id!r} is empty", "add keywords or examples")
        cards.append(card)
    if not cards and any(section.bullets() for section in document.sections):
        raise FileError(path, 1, "the file has examples but no card", "start each card with `## role-id`")
    return cards


class Entry(NamedTuple):
    """A card without its text. `number` is its place in the index."""

    number: int
    deck: str
    id: str
    path: str
    line: int
    is_workflow: bool
    capabilities: list[str]
    family: str
    fallback: str
    generalist: bool
    examples: int


class CardIndex:
    def __init__(self, project: Project, progress: Progress | None) -> None:
        decks = dict(_card_files(project))
        own = any(path.startswith(str(project.home)) for path in decks)
        file = project.cache_dir() / f"cards-{short_key(project.kit, own and project.root)}.db"

        stamps = {path: stamp(path) for path in decks}
        recipe = Recipe("cards", stamps, "", lambda path: parse_cards(Path(path), decks[path]), weigh_cards)
        self.shard = Shard(file, recipe, progress)
        summary = self.shard.record("summary")
        self.entries = [Entry(number, *fields) for number, fields in enumerate(summary["cards"])]
        self.problems = [Problem(*fields) for fields in summary["problems"]]
        self.titles_key: str = summary["titles_key"]
        self.decks: dict[str, dict[str, Entry]] = {CAPABILITIES: {}, MODES: {}, NO_ROLE: {}, OWN: {}}
        for entry in self.entries:
            self.decks.setdefault(entry.deck, {})[entry.id] = entry
        self.capabilities = self.decks[CAPABILITIES]

    def deck_for(self, library: str, stems: set[str]) -> dict[str, Entry]:
        """The kit's cards for a library, known by its name or else by the files that it holds."""
        if library in self.decks:
            return self.decks[library]
        for name, deck in self.decks.items():
            shared = len(stems & deck.keys())
            if name[0] != "<" and shared and 2 * shared >= min(len(stems), len(deck)):
                return deck
        return {}


def _card_files(project: Project) -> Iterable[tuple[str, str]]:
    for name, deck in (("modes.md", MODES), ("cards/no-role.md", NO_ROLE)):
        yield from ((str(path), deck) for path in project.layers(f"registry/{name}"))
    for top, deck in (("capabilities", CAPABILITIES), ("cards", "")):
        kit = sorted(os.walk(project.kit / "registry" / top))
        found = [
            *(
                (os.path.join(at, name), os.path.basename(at))
                for at, _, names in kit
                for name in sorted(names)
            ),
            *((str(path), OWN) for path in project.files(f"registry/{top}")),
        ]
        for path, usual in found:
            name = os.path.basename(path).lower()
            if name.endswith(".md") and name not in ("readme.md", "no-role.md"):
                yield path, deck or usual


def parse_cards(path: Path, deck: str) -> Parsed:
    try:
        cards = read_cards(path)
    except FileError as error:
        return {"problem": error.problem, "cards": []}
    parsed = []
    for card in cards:
        counts: dict[str, float] = defaultdict(float)
        subject = ((card.examples, task_features, 1.0), (card.keywords, features, KEYWORD))
        for texts, read, weight in () if deck in (MODES, NO_ROLE) else subject:
            for feature, count in Counter(f for text in texts for f in dict.fromkeys(read(text))).items():
                counts[feature] += count * weight
        said = Counter(word for text in (*card.examples, *card.keywords) for word in spoken(text))
        place = {"deck": deck, "path": str(path), "is_workflow": path.stem == "workflows"}
        parsed.append({**card._asdict(), **place, "counts": counts, "words": said})
    return {"cards": parsed}


def weigh_cards(files: dict[str, Parsed]) -> Contents:
    cards = _merged([card for file in files.values() for card in file["cards"]])
    numbered = list(enumerate(cards))
    work = [(n, card) for n, card in numbered if card["deck"] not in (MODES, NO_ROLE)]
    modes = [(n, card) for n, card in numbered if card["deck"] == MODES]
    cues = Cues(*(cue_table([(p, c["id"]) for _, c in modes for p in c[key]]) for key in Cues._fields))
    tables = {
        SUBJECT: _saturated([(n, card) for n, card in work if not card["is_workflow"]]),
        PROCEDURE: _saturated([(n, card) for n, card in work if card["is_workflow"]]),
        MODE: fit_classifier([(phrasing(text, cues), n) for n, c in modes for text in c["examples"]]),
        SMALL_TALK: _small_talk(numbered),
    }
    keys = ("deck", "id", "path", "line", "is_workflow", "capabilities", "family", "fallback", "generalist")
    titles = {c["id"]: [terms(t) for t in c["titles"]] for c in cards if c["deck"] == CAPABILITIES}
    leanings = {title: card["id"] for _, card in modes for title in map(canonical, card["titles"])}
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
    talk = {number: card["words"] for number, card in cards if card["deck"] == NO_ROLE}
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
