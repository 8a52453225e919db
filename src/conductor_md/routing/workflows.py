"""Which workflow fits a task, and whether the task asks for that whole procedure."""

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from conductor_md.project.words import terms
from conductor_md.registry.cards import NO_WORKFLOW, PROCEDURE
from conductor_md.registry.features import words
from conductor_md.registry.registry import Member, Registry
from conductor_md.routing import language as phrases
from conductor_md.routing.language import Language
from conductor_md.routing.query import Query, Table, by_rarity, tally, usage
from conductor_md.routing.rules import stemmed_text

WORDING = 0.8  # for a workflow that has no card
LEAST_SCORE = 6.0
OVER_NO_WORKFLOW = 1.15
OVER_ORDINARY_WORK = 0.34
FEWEST_TEXTS = 50
SPELT_OUT = 0.75  # of a request's terms that the workflow's description must have
READS_LIKE = "the task reads like a request for this procedure"


class Fit(NamedTuple):
    workflow: Member
    why: str
    asked: bool = False


class Procedures:
    def __init__(self, registry: Registry, language: Language) -> None:
        self._roster, self._language = registry.workflows, language
        self._entries = registry.cards.entries
        self._cards = Table(registry.cards.shard, PROCEDURE)
        self._count = sum(card.is_workflow for card in self._entries)
        self._none = [card.number for card in self._entries if card.id == NO_WORKFLOW]
        numbered = list(enumerate(self._roster.active))
        self._own_cards = [(n, card.number) for n, workflow in numbered for card in workflow.cards]
        self._cardless = [(n, w) for n, w in numbered if not (w.cards or w.item.has_engine)]
        self._texts = {workflow.library: Table(workflow.library.shard) for _, workflow in self._cardless}
        self._triggers = [
            (w, t, stemmed_text(t)) for w in self._roster.active if not w.cards for t in w.item.triggers
        ]

    def named(self, statements: list[str]) -> Member | None:
        """The workflow in a task that starts `/name`, or says to use `/name`, or a workflow or skill."""
        names = [word[1:] for first in statements[:1] for word in first.split()[:1] if word[0] == "/"]
        names += [name for statement in statements for name in self._called_in(statement)]
        return next((found[0] for name in names if len(found := self._roster.find(name)) == 1), None)

    def fitting(self, query: Query, statements: list[str], ordinary: float) -> Fit | None:
        """The workflow that fits. *ordinary* is how well the task fits any card for a role."""
        stemmed = (
            [stemmed_text(self._language.without_lead_in(text)) for text in statements]
            if self._triggers
            else []
        )
        for workflow, trigger, phrase in self._triggers:
            if phrase.strip() and (holding := [text for text in stemmed if phrase in text]):
                opens = any(text.startswith(phrase) for text in holding)
                return Fit(workflow, f"the task holds its trigger {trigger!r}", asked=opens)
        if not self._roster.active:
            return None
        scores, none = self.score(query)
        best = max(range(len(scores)), key=scores.__getitem__)
        if scores[best] < max(LEAST_SCORE, OVER_NO_WORKFLOW * none, OVER_ORDINARY_WORK * ordinary):
            return None
        workflow = self._roster.active[best]
        asked = not workflow.cards and any(self._spells_out(text, workflow) for text in statements)
        return Fit(workflow, READS_LIKE, asked)

    def score(self, query: Query) -> tuple[list[float], float]:
        """Each workflow's score, and that of wanting none."""
        cards = _scored(self._cards, query, len(self._entries), self._count)
        texts = {
            library: _scored(table, query, len(library.items), len(library.items))
            for library, table in self._texts.items()
        }
        scores = [0.0] * len(self._roster.active)
        for n, card in self._own_cards:
            if cards[card] > scores[n]:
                scores[n] = cards[card]
        for n, workflow in self._cardless:
            scores[n] = WORDING * texts[workflow.library][workflow.number]
        return scores, max((cards[number] for number in self._none), default=0)

    def _called_in(self, statement: str) -> Iterator[str]:
        """The names in *statement* that follow a word such as "use"."""
        parts = statement.lower().replace("`", "").replace("工作流", " 工作流 ").split()
        said = words(" ".join(parts))
        request = len(said) - len(words(self._language.without_lead_in(" ".join(parts))))
        # "Should I use" and "tried to use" only speak of it.
        verb_ends = {
            end
            for start, end in self._language.spans(phrases.INVOKES, said)
            if start == request or (start > request and said[start - 1] not in ("i", "we", "they", "to"))
        }
        words_before = list(accumulate((len(words(part)) for part in parts), initial=0))
        for at in range(1, len(parts)):
            is_name = parts[at][0] == "/" or parts[at + 1 : at + 2] in (["workflow"], ["skill"], ["工作流"])
            if is_name and words_before[at - (parts[at - 1] == "the")] in verb_ends:
                yield parts[at].lstrip("/")

    def _spells_out(self, statement: str, workflow: Member) -> bool:
        """Whether *statement* orders what the workflow's description opens with, and little else."""
        said, about = terms(self._language.without_lead_in(statement)), terms(workflow.item.description)
        known = sum(term in about for term in said)
        return len(said) > 1 and said[:1] == about[:1] and known >= SPELT_OUT * len(said)


def _scored(table: Table, query: Query, size: int, count: int) -> list[float]:
    found = table.get(query)
    return tally(found, by_rarity(query, usage(found), max(count, FEWEST_TEXTS)), size)
