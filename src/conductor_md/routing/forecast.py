"""What the fitted models expect of a prompt, and how sure they must be before a chat acts on it."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from conductor_md.project.root import Project
from conductor_md.registry.cards import CardIndex
from conductor_md.routing import signals
from conductor_md.routing.confidence import Judgement
from conductor_md.routing.intent import Intent
from conductor_md.routing.parsing import Reading
from conductor_md.routing.selection import Current
from conductor_md.routing.signals import Weights

# The chances from which on a chat acts. `training/fit.py` prints what they give in cross-validation.
NEW_TASK = 0.5
NEW_TASK_FOR_ANOTHER_ROLE = 0.4
NEW_TASK_BY_RULE = 0.1
NEW_TASK_AFTER_A_QUESTION = 0.8  # the agent asked for something, so this is most likely the answer
NO_TASK = 0.5
ROLE_FITS, ROLE_STAYS = 0.76, 0.4
ROLE_FITS_ANOTHER_STACK = 0.97
RIVAL_FITS = 0.4  # a rarer role that is this likely makes it a close call, which is the agent's
ONLY_READS, ONLY_READS_IN_MID_TASK = 0.68, 0.8
ASKS_FOR_CHANGE, ASKS_FOR_CHANGE_BY_ORDER = 0.55, 0.3
ASKS_FOR_WORKFLOW, MAY_WANT_WORKFLOW = 0.6, 0.3
GENERAL = "coding"  # the specialty that needs no specialist
READING_MODES = ("ask", "plan", "review")
Turn = Literal["new", "continue", "none"]


class Forecast(NamedTuple):
    """Calibrated chances that a prompt is a `new` task, is `none`, plainly asks for a `change`, `reads`
    rather than changes (in `reading_mode`), and asks for a whole `procedure`; and that `specialty` `fits`."""

    new: float
    none: float
    change: float
    reads: float
    reading_mode: str
    procedure: float
    specialty: str
    fits: float

    @classmethod
    def of(
        cls, odds: Mapping[str, float], names: Sequence[str], rivals: Sequence[Mapping[str, float]]
    ) -> "Forecast":
        """From the log *odds* of the prompt, and those of each specialty in *names* among its *rivals*."""
        new, none, change, reads, procedure = (
            chance(odds[name]) for name in ("new", "none", "change", "reads", "procedure")
        )
        name, best = max(zip(names, rivals, strict=True), key=lambda pair: pair[1]["best"])
        mode = max(READING_MODES, key=odds.__getitem__)
        return cls(new, none, change, reads, mode, procedure, name, chance(best["fits"]))

    def specialist(self, present: str = "") -> str:
        """The specialty, if it is sure and needs a specialist. The *present* one needs less to stay."""
        needed = ROLE_STAYS if self.specialty == present else ROLE_FITS
        return self.specialty if self.specialty != GENERAL and self.fits >= needed else ""

    def asks_for_change(self, reading: Reading) -> bool:
        needed = ASKS_FOR_CHANGE_BY_ORDER if reading.orders else ASKS_FOR_CHANGE
        return bool(reading.requests) and not reading.edits_the_answer and self.change >= needed

    def turn(self, current: Current | None, *, another_role: bool) -> Turn:
        """*another_role* is whether the prompt speaks for a role that the *current* task does not have."""
        if self.none >= NO_TASK and self.none > self.new:
            return "none"
        if current is None:
            return "new"
        needed = NEW_TASK_FOR_ANOTHER_ROLE if another_role else NEW_TASK
        return (
            "new" if self.new >= (NEW_TASK_AFTER_A_QUESTION if current.asked_user else needed) else "continue"
        )

    def sure_mode(self, turn: Turn) -> str:
        """Execute, unless it is sure that nothing is to change."""
        needed = ONLY_READS if turn == "new" else ONLY_READS_IN_MID_TASK
        return self.reading_mode if self.reads >= needed else "execute"


class Forecaster:
    def __init__(self, project: Project, cards: CardIndex, intent: Intent) -> None:
        self._weights, self._intent = Weights(project), intent
        self._names = [name[5:] for name in self._weights.outputs if name.startswith("fits/")]
        self.specialties = signals.Specialties(cards, self._names)

    def forecast(self, reading: Reading, judgement: Judgement, current: Current | None) -> Forecast:
        cards = self.specialties.card_scores(judgement)
        row = signals.of_prompt(reading, judgement, self._intent, cards) | signals.of_chat(reading, current)
        [odds] = self._weights.log_odds([row])
        rivals = self._weights.log_odds(signals.of_specialties(reading, self._names, odds, cards))
        return Forecast.of(odds, self._names, rivals)

    def ranking_fits(self, judgement: Judgement, crowd: int) -> float:
        """The chance that the ranking's first choice fits, whatever kind of work it does."""
        return chance(self._weights.log_odds([signals.of_ranking(judgement, crowd)])[0]["ranking"])


def chance(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))
