"""What kind of message a task is, and which mode it wants."""

from conductor_md.registry.cards import MODE, MODES, NO_ROLE, SMALL_TALK, CardIndex
from conductor_md.registry.features import Cues, cue_at, phrasing, spoken, words
from conductor_md.routing.parsing import Reading
from conductor_md.routing.query import Table, tally
from conductor_md.session.state import MODES as MODE_NAMES

EXECUTE_LEAN = 0.3  # most tasks are execute, more so than among the examples
ROLE_LEAN = 0.4  # a strategist is mostly asked to plan, an auditor to review


class Intent:
    def __init__(self, cards: CardIndex) -> None:
        self._cards = cards
        self._modes = Table(cards.shard, MODE)
        self._cues = Cues(*cards.shard.record("cues"))
        self._leanings: dict[str, str] = cards.shard.record("leanings")
        self.only_reading = {name for card in cards.decks[MODES].values() for name in card.capabilities}
        self._talk = Table(cards.shard, SMALL_TALK)
        self._phrased: tuple[str | None, dict[str, float]] = None, {}

    def mode(self, reading: Reading, role: str) -> str:
        """The mode that the user's own words suggest, given the stem of the *role*. Pastes have no say."""
        if not words(reading.prose):
            return "execute"
        scores = self.mode_scores(reading.prose)
        scores["execute"] += EXECUTE_LEAN
        for mode in {self._leanings.get(word, "") for word in role.split("-")} & scores.keys():
            scores[mode] += ROLE_LEAN
        if reading.no_changes:
            del scores["execute"]
        return max(scores, key=scores.__getitem__)

    def mode_scores(self, text: str) -> dict[str, float]:
        """How like the examples of each mode *text* is put."""
        put = self.phrasing(text)
        totals = tally(self._modes.get(put), put, len(self._cards.entries))
        return {name: totals[c.number] for name, c in self._cards.decks[MODES].items() if name in MODE_NAMES}

    def phrasing(self, text: str) -> dict[str, float]:
        if self._phrased[0] != text:
            self._phrased = text, phrasing(text, self._cues)
        return self._phrased[1]

    def opener(self, text: str) -> str:
        """The mode that the first words of *text* are a cue for, if any."""
        return "".join(cue_at(words(text[:100]), 0, self._cues.openers))

    def orders_change(self, reading: Reading) -> bool:
        """Whether the task is an order to change something, and no clause opens as anything else."""
        openers = {cue for cue in self.phrasing(reading.prose) if cue.startswith("<opens")}
        return openers == {"<opens execute"} and (reading.mode or self.mode(reading, "")) == "execute"

    def small_talk(self, text: str) -> tuple[str, float]:
        """The likeliest no-role card, and the log odds that its words rather than work's were used."""
        said = dict.fromkeys(spoken(text), 1.0)
        totals = tally(self._talk.get(said), said, len(self._cards.entries))
        card = max(self._cards.decks[NO_ROLE].values(), key=lambda card: totals[card.number])
        return card.id, totals[card.number]
