"""The indexed files of one library."""

from typing import Any, NamedTuple

from conductor_md.project.cache import short_key
from conductor_md.project.errors import Problem
from conductor_md.project.root import Project
from conductor_md.registry.card_index import CardIndex
from conductor_md.registry.libraries import Source
from conductor_md.registry.model import Part
from conductor_md.registry.shard import Contents, Progress, Recipe, Shard
from conductor_md.registry.walk import walk


class Item(NamedTuple):
    """A role or workflow as its own file describes it. `inferred` are capabilities read from its wording."""

    file: str
    stem: str
    is_workflow: bool
    name: str
    description: str
    hash: str
    division: str
    capabilities: list[str]
    fallback: list[str]
    tools: list[str] | None
    read_only: bool
    generalist: bool
    has_engine: bool
    triggers: list[str]
    inferred: dict[str, float]
    inferred_main: str


class LibraryIndex:
    def __init__(self, project: Project, source: Source, cards: CardIndex, progress: Progress | None) -> None:
        def is_secret(path: str) -> bool:
            from conductor_md.project.secrets import load_secrets

            return load_secrets(project).is_secret_file(path)

        def parse(name: str) -> Any:
            from conductor_md.registry.entries import parse_entry

            return parse_entry(source, name)

        def combine(parsed: dict[str, Any]) -> Contents:
            from conductor_md.registry.library_weights import weigh_library

            return weigh_library(source, parsed, cards.shard.record("titles"))

        files, problems = walk(source, is_secret)
        file = project.cache_dir() / f"library-{short_key(source.name, source.folder, cards.titles_key)}.db"
        self.source = source
        self.shard = Shard(file, Recipe(source.name, files, source, parse, combine), progress)
        self.items = list(map(Item._make, self.shard.record("items")))
        self.problems = problems + [Problem(*fields) for fields in self.shard.record("problems")]

    def parts(self, item: Item) -> list[Part]:
        return [
            Part(title, level, tuple(blocks))
            for title, level, blocks in self.shard.parsed(item.file)["parts"]
        ]

    def line(self, item: Item, key: str) -> int:
        """The line of a frontmatter key."""
        return int(self.shard.parsed(item.file)["lines"].get(key, 1))
