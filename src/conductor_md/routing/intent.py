"""What kind of message a task is, and which mode it wants."""

from conductor_md.registry.card_index import MODE, MODES, NO_ROLE, SMALL_TALK, CardIndex
from conductor_md.registry.features import phrasing, words
from conductor_md.routing.language import MODES as MODE_NAMES
from conductor_md.routing.lookup import Table
from conductor_md.routing.reading import Reading

EXECUTE_LEAN = 0.15  # most tasks are execute, more so than among the examples


class Intent:
    def __init__(self, cards: CardIndex) -> None:
        self._cards = cards
        self._modes = Table(cards.shard, MODE)
        self._talk = Table(cards.shard, SMALL_TALK)

    def mode(self, reading: Reading) -> str:
        """The mode that the user's own words suggest; pasted text has no say."""
        if not words(reading.prose):
            return "execute"
        totals = self._modes.tally(
            dict.fromkeys(["", *phrasing(reading.prose)], 1.0), len(self._cards.entries)
        )
        scores = {
            name: totals[c.number] for name, c in self._cards.decks[MODES].items() if name in MODE_NAMES
        }
        scores["execute"] += EXECUTE_LEAN
        if reading.no_changes:
            del scores["execute"]
        return max(scores, key=scores.__getitem__)

    def small_talk(self, reading: Reading) -> tuple[str, float]:
        """The likeliest no-role card, and the log odds that its words rather than work's were used."""
        said = dict.fromkeys(words(reading.prose), 1.0)
        totals = self._talk.tally(said, len(self._cards.entries))
        card = max(self._cards.decks[NO_ROLE].values(), key=lambda card: totals[card.number])
        return card.id, totals[card.number]
