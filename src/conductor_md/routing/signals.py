"""What the fitted models see of a prompt, and their weights in registry/weights.tsv.

After any change to the signals, run `training/fit.py`.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from conductor_md.project.cache import short_key
from conductor_md.project.files import read_text, stamp
from conductor_md.project.root import Project
from conductor_md.project.words import terms
from conductor_md.registry.cards import CAPABILITIES, CardIndex
from conductor_md.registry.features import words
from conductor_md.registry.shard import Contents, Recipe, Shard
from conductor_md.routing.confidence import Judgement
from conductor_md.routing.intent import Intent
from conductor_md.routing.parsing import Reading
from conductor_md.routing.pasted import ends
from conductor_md.routing.query import Table, tally
from conductor_md.routing.selection import Current

READ_CHARS = 300  # of a long prompt, the request is at one end or the other
PASTED_TERMS = 30
STEM_CHARS = 4  # a word's start survives most typing slips, and the endings of other languages
CardScores = dict[str, dict[str, float]]
FILE = "registry/weights.tsv"
MAX_BYTES = 10_000_000
Features = dict[str, float]


class Specialties:
    """The kinds of work that the models tell apart. Each is a capability with all of its family.

    The models know no role's id, so any role that has such a capability can be chosen.
    """

    def __init__(self, cards: CardIndex, names: Collection[str]) -> None:
        self.names = names
        self._of = {name: card.family for name, card in cards.capabilities.items() if card.family in names}
        self._of |= {name: name for name in names}
        self._cards = {
            "capability": [(card.number, self.of(name)) for name, card in cards.capabilities.items()],
            "role": [
                (card.number, self.of(card.capabilities[0]))
                for card in cards.entries
                if card.capabilities and not card.is_workflow and card.deck[0] != CAPABILITIES[0]
            ],
        }

    def of(self, capability: str) -> str:
        """The specialty that *capability* belongs to; empty if there is none."""
        return self._of.get(capability, "")

    def card_scores(self, judgement: Judgement) -> CardScores:
        """By the cards of capabilities and by those of roles, the best score of each specialty."""
        found: CardScores = {}
        for source, cards in self._cards.items():
            best = found[source] = {}
            for number, specialty in cards:
                if specialty and (score := judgement.scores.cards[number]) > best.get(specialty, 0):
                    best[specialty] = score
        return found


def of_prompt(reading: Reading, judgement: Judgement, intent: Intent, cards: CardScores) -> Features:
    """The words of a prompt, its shape, and what the cards make of it."""
    prose = ends(reading.prose, READ_CHARS)
    modes = intent.mode_scores(prose)
    talk, odds = intent.small_talk(prose)
    openers = " ".join(sorted(set(map(intent.opener, reading.requests))))
    shape = {
        f"= length {int(2 * math.log2(len(words(reading.prose[:2000])) + 1))}": True,
        "= pasted": bool(reading.pasted),
        "= paths": bool(reading.paths),
        "= lines": "\n" in prose,
        "= question": prose.endswith(("?", "？")),
        "= bias": True,
        "= only negates": reading.negates and not reading.requests,
        f"= polite {reading.polite} opens {openers}".strip(): True,
        "= polite question": reading.polite and prose.endswith(("?", "？")),
    }
    found = _wording(reading, intent.phrasing(prose)) | {name: 1.0 for name, holds in shape.items() if holds}
    found |= {f"= {mode}": _capped(score - modes["execute"], 3) for mode, score in modes.items()}
    found |= {
        f"= talk {talk}": _capped(odds / 8, 2),
        "= work": math.log(1 + max(0, *judgement.scores.cards)) - 2.5,
        "= long": _length(reading),
    }
    for source, scores in cards.items():
        top = max(scores.values(), default=0)
        found |= {f"= {source} {name}": score / (top + 4) for name, score in scores.items()}
    return found


def of_chat(reading: Reading, current: Current | None) -> Features:
    """How a prompt stands to the task before it."""
    if current is None:
        return {"= first": 2.0}
    ours, theirs = (set(terms(ends(text, READ_CHARS))) for text in (reading.subject, current.text))
    shared = len(ours & theirs)
    return {
        f"= after {current.mode}": 1.0,
        "= banned": float(current.banned),
        f"= shares {min(shared, 4)}": 1.0,
        "= shared": 3 * shared / (len(ours) + 1),
        "= fresh": math.log(1 + len(ours - theirs)) - 2,
    }


def of_specialties(
    reading: Reading, names: Collection[str], odds: Mapping[str, float], cards: CardScores
) -> list[Features]:
    """What speaks for each specialty beside its rivals, given the log *odds* that the prompt gave each."""
    rows = [{"? bias": 1.0, f"? is {name}": 1.0} for name in names]
    for model in ("fits", "best"):
        total = sum(math.exp(odds[f"{model}/{name}"]) for name in names)
        for name, row in zip(names, rows, strict=True):
            own = odds[f"{model}/{name}"]
            row |= {f"? {model}": own, f"? {model} share": math.exp(own) / total}
    length = _length(reading)
    for source, scores in cards.items():
        top, second = (*sorted(scores.values(), reverse=True), 0.0, 0.0)[:2]
        for name, row in zip(names, rows, strict=True):
            own = scores.get(name, 0.0)
            row |= {
                f"? {source} share": own / (top + 3),
                f"? {source} share by length": length * own / (top + 3),
                f"? {source} lead": max(own - second, 0) / (own + 5),
                f"? {source} score": math.log(1 + own) / 2,
            }
    return rows


def of_ranking(judgement: Judgement, crowd: int) -> Features:
    """What speaks for the ranking's first choice, whatever it is for. It is one of a *crowd* of roles."""
    signs = judgement.signs._asdict() if judgement.signs else {}
    return {f"! {name}": value for name, value in signs.items()} | {"! crowd": math.log(crowd)}


def _wording(reading: Reading, phrasing: Collection[str]) -> Features:
    """Scaled, so that a long prompt weighs little more than a short one."""
    said = terms(ends(reading.wanted, READ_CHARS))
    found = dict.fromkeys(phrasing, 1.0) | {f"+t {term}": 1.0 for term in said}
    found |= {f"+s {term[:STEM_CHARS]}": 0.6 for term in said if len(term) >= STEM_CHARS}
    found |= {f"+r {word}": 1.5 for request in reading.requests[:2] for word in words(request[:40])[:1]}
    found |= {f"+p {term}": 0.5 for term in terms(reading.pasted[:600])[:PASTED_TERMS] if term.isalpha()}
    found |= {f"+x {path.rpartition('.')[2].lower()}": 1.0 for path in reading.paths[:5] if "." in path}
    scale = 1.5 / sum(value * value for value in found.values()) ** 0.25
    return {feature: value * scale for feature, value in found.items()}


def _length(reading: Reading) -> float:
    return math.log(1 + len(reading.prose.encode(errors="replace"))) - 4


def _capped(value: float, most: float) -> float:
    return max(-most, min(value, most))


class Weights:
    """Logistic regressions that share one table of features, each known by the name of its output."""

    def __init__(self, project: Project) -> None:
        path = project.kit / FILE
        recipe = Recipe("weights", {str(path): stamp(path)}, stamp(__file__), lambda _: None, _contents)
        shard = Shard(project.cache_dir() / f"weights-{short_key(project.kit)}.db", recipe)
        self._table = Table(shard)
        self.outputs: list[str] = shard.record("outputs")

    def log_odds(self, rows: Sequence[Features]) -> list[dict[str, float]]:
        """For each row, what each output makes of it."""
        postings = self._table.get({feature for row in rows for feature in row})
        return [dict(zip(self.outputs, tally(postings, row, len(self.outputs)), strict=True)) for row in rows]


def _contents(files: dict[str, Any]) -> Contents:
    """A line that names the outputs, then for each feature its `output number:hundredths` pairs."""
    lines = read_text(Path(next(iter(files))), MAX_BYTES).split("\n")
    (_, outputs), *rows = (line.split("\t") for line in lines if "\t" in line)
    postings = {
        feature: {int(number): int(weight) / 100 for number, weight in (p.split(":") for p in pairs.split())}
        for feature, pairs in rows
    }
    return Contents({"outputs": outputs.split()}, postings)
