"""The training chats, each turn as routing sees it."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from conductor_md import Conductor
from conductor_md.registry.fallbacks import Fallbacks
from conductor_md.routing import signals
from conductor_md.routing.confidence import Judge
from conductor_md.routing.intent import Intent
from conductor_md.routing.language import Language
from conductor_md.routing.parsing import Reading, read_task
from conductor_md.routing.picking import crowd
from conductor_md.routing.ranking import Ranker
from conductor_md.routing.selection import Current
from conductor_md.routing.stacks import Stacks

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
from chats import job, read_chats

WRITTEN = Path(__file__).parent / "chats"


class Example(NamedTuple):
    """`lifelike` marks the chats that are modelled on real ones. `specialties` has the best first."""

    chat: int
    lifelike: bool
    label: dict
    specialties: list[str]
    reading: Reading
    prompt: dict[str, float]
    state: dict[str, float]
    cards: signals.CardScores


class Reader:
    """The parts of routing that come before the fitted models."""

    def __init__(self, *libraries: Path) -> None:
        with tempfile.TemporaryDirectory() as empty:
            conductor = Conductor.load(empty, libraries=libraries)
            self.registry, project = conductor.planner.registry, conductor.workspace.project
            self.language, stacks = Language(project), Stacks(project)
        self.fallbacks, self.intent = Fallbacks(self.registry), Intent(self.registry.cards)
        self.judge = Judge(Ranker(self.registry, self.fallbacks), self.intent, stacks)


def read_examples() -> tuple[list[Example], list[str]]:
    """Every turn, and the names of the specialties: the main capabilities of the built-in roles."""
    reader = Reader()
    specialty = {role.item.stem: role.main_capability for role in reader.registry.roles.active}
    specialties = signals.Specialties(reader.registry.cards, sorted(specialty.values()))
    chats = [(True, chat) for chat in read_chats(part="training")]
    chats += [(False, chat) for path in sorted(WRITTEN.glob("*.jsonl")) for chat in read_chats(path)]
    examples = []
    for number, (lifelike, chat) in enumerate(chats):
        current = None
        for label in chat["turns"]:
            reading = read_task(label["text"], reader.language)
            judgement = reader.judge.judge(reading, [])
            cards = specialties.card_scores(judgement)
            prompt = signals.of_prompt(reading, judgement, reader.intent, cards)
            wanted, state = [specialty[role] for role in label["roles"]], signals.of_chat(reading, current)
            examples.append(Example(number, lifelike, label, wanted, reading, prompt, state, cards))
            if label["turn"] == "new" or (label["turn"] == "continue" and not current):
                current = Current(label["text"], banned=bool(current and current.banned))
            if current:
                bans = reading.no_changes or reading.mode not in (None, "execute")
                banned = bans or (current.banned and label["mode"] != "execute")
                current = current._replace(mode=label["mode"] or current.mode, banned=banned)
    return examples, list(specialties.names)


def first_choices(examples: list[Example], library: Path) -> Iterator[tuple[dict[str, float], bool]]:
    """The signs of the ranking's first choice and whether it fits, with the kit alone and with *library*."""
    for reader in (Reader(), Reader(library)):
        names = {name for example in examples for name in example.specialties}
        for example in examples:
            if example.specialties and (judgement := reader.judge.judge(example.reading, [])).parts:
                role = reader.registry.roles.active[judgement.parts[0].role]
                if not role.item.generalist:
                    fits = job(role.id) in example.label["roles"] + example.label["specialists"]
                    yield signals.of_ranking(judgement, crowd(role, names, reader.fallbacks)), fits
