"""How well each role fits a query.

Three things speak for a role: its own cards, the cards of its capabilities, and its own wording.
The stronger of the first two leads, so that roles with and without cards compare.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from conductor_md.registry.card_index import CAPABILITIES, MODES, NO_ROLE
from conductor_md.registry.fallbacks import Fallbacks
from conductor_md.registry.model import PROJECT
from conductor_md.registry.registry import Member, Registry
from conductor_md.routing.lookup import Table, by_rarity
from conductor_md.routing.query import Query, respellings

SECOND_OPINION = 0.4  # the weaker of card and capability
WORDING_WITH_CARDS, WORDING_WITH_CAPABILITIES, WORDING_WITH_NEITHER = 0.25, 0.5, 1.3
FAMILY = 0.2  # of its family's score that a capability takes on
MEMBER_OF_FAMILY = 0.8  # how well a role for a whole family covers one member
STANDING_IN = 0.7  # how well the nearest role covers a capability that no role has
PATH = 3.5
OTHER_STACK = 0.8
PREFERRED = 1.25  # a project's own role, or one that the scenario favours
FEWEST_TEXTS = 150  # a smaller library is weighed as if it had this many roles


class Scores(NamedTuple):
    """`total` and `wording` are by role; `cards` by card, whether or not its role is there."""

    total: list[float]
    cards: list[float]
    wording: list[float]

    def best(self, count: int) -> list[int]:
        return sorted(range(len(self.total)), key=self.total.__getitem__, reverse=True)[:count]


class Ranker:
    def __init__(
        self,
        registry: Registry,
        fallbacks: Fallbacks,
        absent: Collection[str] = (),
        favoured: Collection[str] = (),
    ) -> None:
        self.roles = registry.roles.active
        self._index = cards = registry.cards
        self._cards = Table(cards.shard)
        self._card_count = sum(not c.is_workflow and c.deck not in (MODES, NO_ROLE) for c in cards.entries)
        self._libraries = libraries = list(dict.fromkeys(role.library for role in self.roles))
        self._texts = [(Table(library.shard), len(library.items)) for library in libraries]
        self._text_count = max(sum(size for _, size in self._texts), FEWEST_TEXTS)
        starts = {library: sum(size for _, size in self._texts[:n]) for n, library in enumerate(libraries)}
        self._text_numbers = [starts[role.library] + role.number for role in self.roles]
        self._own_cards = [(n, card.number) for n, role in enumerate(self.roles) for card in role.cards]
        self._wording = list(map(_wording_weight, self.roles))
        self._factors = [_factor(role, absent, favoured) for role in self.roles]

        known = cards.capabilities
        self._families = [(c.number, known[c.family].number) for c in known.values() if c.family in known]
        members: dict[str, list[str]] = {}
        for capability in known.values():
            members.setdefault(capability.family, []).append(capability.id)
        self._links = []
        for n, role in enumerate(self.roles):
            covered = {
                m: s * MEMBER_OF_FAMILY for c, s in role.capabilities.items() for m in members.get(c, ())
            }
            for name, strength in (covered | role.capabilities).items():
                if name in known:
                    self._links.append(
                        (
                            n,
                            known[name].number,
                            strength * role.familiarity * (OTHER_STACK if name in absent else 1),
                        )
                    )

        linked, places = (
            {card for _, card, _ in self._links},
            {role.id: n for n, role in enumerate(self.roles)},
        )
        for capability in known.values():
            if capability.number not in linked and (role := fallbacks.nearest(capability.id)):
                self._links.append((places[role.id], capability.number, STANDING_IN * role.familiarity))

    def respelt(self, text: str, query: Query) -> Query:
        """*query* with the likely meaning of each word of *text* that no card and no role has."""
        unknown = query.keys() - self._cards.get(query).keys()
        for table, _ in self._texts:
            unknown -= table.get(query).keys()
        return respellings(text, unknown, self._cards.usage) | query

    def score(self, query: Query, evidenced: Collection[str] = ()) -> Scores:
        """*evidenced* are the capabilities that the task's paths speak for."""
        rare = by_rarity(query, self._cards.usage(query), self._card_count)
        cards = self._cards.tally(rare, len(self._index.entries))
        for name in evidenced:
            if capability := self._index.capabilities.get(name):
                cards[capability.number] += PATH
        for member, family in self._families:
            cards[member] += FAMILY * (cards[family] - cards[member]) if cards[family] > cards[member] else 0
        own, able = [0.0] * len(self.roles), [0.0] * len(self.roles)
        for n, card in self._own_cards:
            if cards[card] > own[n]:
                own[n] = cards[card]
        for n, card, strength in self._links:
            if cards[card] * strength > able[n]:
                able[n] = cards[card] * strength
        rare = self._rare_in_wording(query)
        texts = [score for table, size in self._texts for score in table.tally(rare, size)]
        wording = [texts[number] for number in self._text_numbers]
        total = [
            factor * ((a + SECOND_OPINION * b if a > b else b + SECOND_OPINION * a) + share * text)
            for a, b, text, share, factor in zip(
                own, able, wording, self._wording, self._factors, strict=True
            )
        ]
        return Scores(total, cards, wording)

    def rarity(self, terms: set[str]) -> Query:
        """How telling each term is; most of all one that no card has."""
        usage = dict.fromkeys(terms, 1) | self._cards.usage(terms)
        return by_rarity(dict.fromkeys(terms, 1.0), usage, self._card_count)

    def best_card(self, scores: Scores) -> tuple[str, float]:
        """The card that fits best, whether or not a role here has it."""
        number = max(range(len(scores.cards)), key=scores.cards.__getitem__)
        card = self._index.entries[number]
        return card.id if card.deck == CAPABILITIES else f"{card.deck}/{card.id}", scores.cards[number]

    def capability(self, n: int, scores: Scores) -> str:
        """The capability that does most for role *n*, if any does."""
        mine = ((scores.cards[card] * strength, card) for role, card, strength in self._links if role == n)
        score, card = max(mine, default=(0.0, 0))
        return self._index.entries[card].id if score > 0 else ""

    def evidence(self, n: int, query: Query, capability: str) -> dict[str, float]:
        """How much each term of *query* does for role *n*, most first."""
        role, found = self.roles[n], dict.fromkeys(query, 0.0)
        numbers = [card.number for card in role.cards]
        numbers += [self._index.capabilities[capability].number] if capability else []
        text, _ = self._texts[self._libraries.index(role.library)]
        in_cards = by_rarity(query, self._cards.usage(query), self._card_count)
        sides: Sequence[tuple[Table, Query, list[int], float]] = (
            (self._cards, in_cards, numbers, 1.0),
            (text, self._rare_in_wording(query), [role.number], self._wording[n]),
        )
        for table, rare, mine, share in sides:
            for term, (items, weights) in table.get(rare).items():
                weight = max((weights[items.index(item)] for item in mine if item in items), default=0)
                found[term] += share * rare[term] * weight
        return dict(sorted((pair for pair in found.items() if pair[1]), key=lambda pair: -pair[1]))

    def _rare_in_wording(self, query: Query) -> Query:
        usage: Counter[str] = Counter()
        for table, _ in self._texts:
            usage.update(table.usage(query))
        return by_rarity(query, usage, self._text_count)


def _wording_weight(role: Member) -> float:
    if role.cards:
        return WORDING_WITH_CARDS
    return WORDING_WITH_NEITHER + role.familiarity * (WORDING_WITH_CAPABILITIES - WORDING_WITH_NEITHER)


def _factor(role: Member, absent: Collection[str], favoured: Collection[str]) -> float:
    main = role.main_capability
    preferred = role.library.source.name == PROJECT or any(name in favoured for name in role.capabilities)
    return (PREFERRED if preferred else 1) * (OTHER_STACK if main in absent else 1)
