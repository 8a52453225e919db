"""The indexed cards of the kit and the project."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from conductor_md.project.cache import short_key
from conductor_md.project.errors import Problem
from conductor_md.project.files import stamp
from conductor_md.project.root import Project
from conductor_md.registry.shard import Contents, Progress, Recipe, Shard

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

        def parse(path: str) -> Any:
            from conductor_md.registry.card_weights import parse_cards

            return parse_cards(Path(path), decks[path])

        def combine(parsed: dict[str, Any]) -> Contents:
            from conductor_md.registry.card_weights import weigh_cards

            return weigh_cards(parsed)

        self.shard = Shard(file, Recipe("cards", {p: stamp(p) for p in decks}, "", parse, combine), progress)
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
    for layer in (project.kit, project.home):
        registry = os.path.join(layer, "registry")
        for name, deck in (("modes.md", MODES), (os.path.join("cards", "no-role.md"), NO_ROLE)):
            if os.path.isfile(path := os.path.join(registry, name)):
                yield path, deck
        for top, deck in (("capabilities", CAPABILITIES), ("cards", OWN if layer == project.home else "")):
            for folder, _, names in sorted(os.walk(os.path.join(registry, top))):
                for name in sorted(names):
                    if name.lower().endswith(".md") and name.lower() not in ("readme.md", "no-role.md"):
                        yield os.path.join(folder, name), deck or os.path.basename(folder)
