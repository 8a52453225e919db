"""Choosing a workflow, when the task asks for that whole procedure."""

from conductor_md.registry.card_index import NO_WORKFLOW, PROCEDURE
from conductor_md.registry.registry import Member, Registry
from conductor_md.routing.lookup import Table, by_rarity, tally, usage
from conductor_md.routing.query import Query
from conductor_md.routing.rules import stemmed_text

WORDING = 0.8  # for a workflow that has no card
LEAST_SCORE = 6.0
OVER_NO_WORKFLOW = 1.15
OVER_ORDINARY_WORK = 0.34
FEWEST_TEXTS = 50


class Procedures:
    def __init__(self, registry: Registry) -> None:
        self._roster = registry.workflows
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

    def named(self, prose: str) -> Member | None:
        """The workflow in a task that starts `/name`, or says `name workflow`."""
        said = prose.split()
        names = [word[1:] for word in said[:1] if word[0] == "/"]
        for at in range(2, len(said) - 1):
            if said[at + 1].rstrip(",.:").lower() == "workflow" and said[at - 2].lower() in (
                "use",
                "run",
                "with",
            ):
                names.append(said[at])
        return next((found[0] for name in names if len(found := self._roster.find(name)) == 1), None)

    def choose(self, query: Query, stemmed: str, ordinary: float) -> tuple[Member, str] | None:
        """The workflow that fits and why. *ordinary* is how well the task fits any card for a role."""
        for workflow, trigger, phrase in self._triggers:
            if phrase.strip() and phrase in stemmed:
                return workflow, f"the task holds its trigger {trigger!r}"
        if not self._roster.active:
            return None
        scores, none = self.score(query)
        best = max(range(len(scores)), key=scores.__getitem__)
        if scores[best] < max(LEAST_SCORE, OVER_NO_WORKFLOW * none, OVER_ORDINARY_WORK * ordinary):
            return None
        return self._roster.active[best], "the task reads like a request for this procedure"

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


def _scored(table: Table, query: Query, size: int, count: int) -> list[float]:
    found = table.get(query)
    return tally(found, by_rarity(query, usage(found), max(count, FEWEST_TEXTS)), size)
