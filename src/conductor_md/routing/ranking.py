"""How well each role fits a query.

Three things speak for a role: its own cards, the cards of its capabilities, and its own wording.
The stronger of the first two leads, so that roles with and without cards compare.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from conductor_md.registry.cards import CAPABILITIES, MODES, NO_ROLE, Entry
from conductor_md.registry.fallbacks import Fallbacks
from conductor_md.registry.model import PROJECT
from conductor_md.registry.registry import Member, Registry
from conductor_md.routing.query import (
    Postings,
    Query,
    Table,
    by_rarity,
    rarity,
    respellings,
    tally,
    usage,
    weight_of,
)

SECOND_OPINION = 0.4  # the weaker of card and capability
WORDING_WITH_CARDS, WORDING_WITH_CAPABILITIES, WORDING_WITH_NEITHER = 0.25, 0.5, 1.3
FAMILY = 0.2  # of its family's score that a capability takes on
MEMBER_OF_FAMILY = 0.8  # how well a role for a whole family covers one member
STANDING_IN = 0.7  # how well the nearest role covers a capability that no role has
NEGLIGIBLE = 0.3
PATH = 7.0
GENERALIST = 5.5  # its least score, so that it takes what no specialist has a claim to
OTHER_STACK = 0.8
PREFERRED = 1.25  # a project's own role, or one that the scenario favours
FEWEST_TEXTS = 150  # a smaller library is weighed as if it had this many roles


class Found(NamedTuple):
    """What the index holds on a query's terms, and the query weighed by their rarity there."""

    cards: Postings
    rare_in_cards: Query
    texts: list[Postings]
    rare_in_texts: Query


class Scores(NamedTuple):
    """`total` and `wording` are by role; `cards` by card, whether or not its role is there."""

    total: list[float]
    cards: list[float]
    wording: list[float]
    found: Found

    def best(self, count: int) -> list[int]:
        if count == 1 and self.total:
            return [self.total.index(max(self.total))]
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
        self._lacking_cards = {role.library for role in self.roles if not role.cards}
        self._generalists = [n for n, role in enumerate(self.roles) if role.item.generalist]
        self._wording = list(map(_wording_weight, self.roles))
        favoured = frozenset(favoured)
        self._factors = [_factor(role, absent, favoured) for role in self.roles]

        known = cards.capabilities
        self._families = [(c.number, known[c.family].number) for c in known.values() if c.family in known]
        self._holders = _holders(self.roles, known, fallbacks, absent)
        self._held_by: dict[int, list[tuple[int, float]]] = {}

    def respelt(self, text: str, query: Query) -> Query:
        """*query* with the likely meaning of each word of *text* that no card and no role has."""
        known = self._cards.get(query)
        unknown = {term for term in query if term not in known and term.isalpha() and term.isascii()}
        for table, _ in self._texts if unknown else ():
            unknown -= table.get([term for term in query if " " not in term]).keys()
        return (
            respellings(text, unknown, lambda terms: usage(self._cards.get(terms))) | query
            if unknown
            else query
        )

    def score(self, query: Query, evidenced: Collection[str] = ()) -> Scores:
        """*evidenced* are the capabilities that the task's paths speak for."""
        # No role's text has openings or pairs with small words.
        plain = [term for term in query if term[0] != "^" and " _" not in term]
        single = [term for term in plain if " " not in term]  # enough for a library whose cards lead
        in_cards = self._cards.get(query)
        in_texts = [
            table.get(plain if library in self._lacking_cards else single)
            for library, (table, _) in zip(self._libraries, self._texts, strict=True)
        ]
        found = Found(
            in_cards,
            by_rarity(query, usage(in_cards), self._card_count),
            in_texts,
            by_rarity(query, usage(*in_texts), self._text_count),
        )
        cards = self._card_scores(found.cards, found.rare_in_cards, evidenced)
        own, able = [0.0] * len(self.roles), [0.0] * len(self.roles)
        for n, card in self._own_cards:
            if cards[card] > own[n]:
                own[n] = cards[card]
        floor = NEGLIGIBLE * max(cards)  # further below the best card, a capability changes no shortlist
        for card, holders in self._holders.items():
            if (score := cards[card]) > floor:
                for n, strength in holders.items():
                    if score * strength > able[n]:
                        able[n] = score * strength
        texts: list[float] = []
        for postings, (_, size) in zip(found.texts, self._texts, strict=True):
            texts += tally(postings, found.rare_in_texts, size)
        wording = [texts[number] for number in self._text_numbers]
        total = list(map(_blend, own, able, wording, self._wording, self._factors))
        for n in self._generalists:
            total[n] = max(total[n], GENERALIST)
        return Scores(total, cards, wording, found)

    def score_piece(
        self, terms: Collection[str], whole: Scores, roles: Sequence[int], evidenced: Collection[str]
    ) -> list[float]:
        """The totals of a few *roles* for the piece of a task that holds *terms*."""
        found = whole.found
        in_cards = {term: found.rare_in_cards[term] for term in terms if term in found.rare_in_cards}
        in_texts = {term: found.rare_in_texts[term] for term in terms if term in found.rare_in_texts}
        cards = self._card_scores(found.cards, in_cards, evidenced)
        totals, share = [], len(in_texts) / (len(found.rare_in_texts) or 1)
        for n in roles:
            own = max([cards[card.number] for card in self.roles[n].cards], default=0.0)
            able = max([cards[card] * strength for card, strength in self._held(n)], default=0.0)
            # Where a card leads, an even share of the wording's score is near enough, and far cheaper.
            text = (
                whole.wording[n] * share
                if self.roles[n].cards
                else sum(self._by_term(n, found, in_texts).values())
            )
            totals.append(_blend(own, able, text, self._wording[n], self._factors[n]))
        return totals

    def rarity(self, terms: set[str]) -> Query:
        """How telling each term is; most of all one that no card has."""
        counts = usage(self._cards.get(terms))
        return {term: rarity(counts.get(term, 1), self._card_count) for term in terms}

    def best_card(self, scores: Scores) -> tuple[str, float]:
        """The card that fits best, whether or not a role here has it."""
        number = max(range(len(scores.cards)), key=scores.cards.__getitem__)
        card = self._index.entries[number]
        return card.id if card.deck == CAPABILITIES else f"{card.deck}/{card.id}", scores.cards[number]

    def capability(self, n: int, scores: Scores) -> str:
        """The capability that does most for role *n*, if any does."""
        mine = ((scores.cards[card] * strength, card) for card, strength in self._held(n))
        score, card = max(mine, default=(0.0, 0))
        return self._index.entries[card].id if score > 0 else ""

    def evidence(self, n: int, scores: Scores, capability: str) -> list[str]:
        """The single terms that speak for role *n*, the most telling first."""
        role, found = self.roles[n], scores.found
        numbers = [card.number for card in role.cards]
        numbers += [self._index.capabilities[capability].number] if capability else []
        single = {term: weight for term, weight in found.rare_in_cards.items() if " " not in term}
        worth = {term: weight * weight_of(found.cards[term], numbers) for term, weight in single.items()}
        for term, weight in self._by_term(n, found, found.rare_in_texts).items():
            worth[term] = worth.get(term, 0) + self._wording[n] * weight
        return sorted((term for term in worth if worth[term] > 0), key=lambda term: -worth[term])

    def _by_term(self, n: int, found: Found, query: Query) -> Query:
        """What each term of *query* adds to the score of role *n*'s wording."""
        role = self.roles[n]
        text = found.texts[self._libraries.index(role.library)]
        return {
            term: weight * weight_of(text[term], [role.number])
            for term, weight in query.items()
            if term in text
        }

    def _card_scores(self, postings: Postings, query: Query, evidenced: Collection[str]) -> list[float]:
        cards = tally(postings, query, len(self._index.entries))
        for name in evidenced:
            if capability := self._index.capabilities.get(name):
                cards[capability.number] += PATH
        for member, family in self._families:
            if cards[family] > cards[member]:
                cards[member] += FAMILY * (cards[family] - cards[member])
        return cards

    def _held(self, n: int) -> list[tuple[int, float]]:
        """The capability cards that role *n* covers, and how well."""
        if n not in self._held_by:
            self._held_by[n] = [(card, held[n]) for card, held in self._holders.items() if n in held]
        return self._held_by[n]


def _blend(own: float, able: float, text: float, share: float, factor: float) -> float:
    cards = own + SECOND_OPINION * able if own > able else able + SECOND_OPINION * own
    return factor * (cards + share * text)


def _holders(
    roles: list[Member], known: dict[str, Entry], fallbacks: Fallbacks, absent: Collection[str]
) -> dict[int, dict[int, float]]:
    """For the number of each capability's card, how well each role covers it."""
    direct: dict[str, dict[int, float]] = {name: {} for name in known}
    for n, role in enumerate(roles):
        for name, strength in role.capabilities.items():
            if name in direct:
                direct[name][n] = strength * role.familiarity
    places, holders = {role.id: n for n, role in enumerate(roles)}, {}
    for name, card in known.items():
        family = direct.get(card.family, {})
        held = {n: strength * MEMBER_OF_FAMILY for n, strength in family.items()} | direct[name]
        if not held and (nearest := fallbacks.nearest(name)):
            held = {places[nearest.id]: STANDING_IN * nearest.familiarity}
        holders[card.number] = {n: s * OTHER_STACK for n, s in held.items()} if name in absent else held
    return holders


def _wording_weight(role: Member) -> float:
    if role.cards:
        return WORDING_WITH_CARDS
    return WORDING_WITH_NEITHER + role.familiarity * (WORDING_WITH_CAPABILITIES - WORDING_WITH_NEITHER)


def _factor(role: Member, absent: Collection[str], favoured: frozenset[str]) -> float:
    preferred = role.library.source.name == PROJECT or not favoured.isdisjoint(role.capabilities)
    return (PREFERRED if preferred else 1) * (OTHER_STACK if role.main_capability in absent else 1)
