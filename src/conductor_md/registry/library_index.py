"""The index of one library: weights from its own wording, and the capabilities that the wording implies."""

from collections import defaultdict
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from conductor_md.project.cache import short_key
from conductor_md.project.errors import Problem
from conductor_md.project.markdown import canonical
from conductor_md.project.root import Project
from conductor_md.project.secrets import load_secrets
from conductor_md.project.words import terms
from conductor_md.registry.cards import CardIndex
from conductor_md.registry.entries import parse_entry
from conductor_md.registry.libraries import Source, walk
from conductor_md.registry.model import Part
from conductor_md.registry.shard import Contents, Progress, Recipe, Shard

TITLE, SUMMARY, BODY = 3.0, 1.5, 0.25  # BM25F's field weights
SUMMARY_LENGTH, BODY_LENGTH = 40, 1000  # typical lengths: fixed, so that libraries of any size compare
SATURATION = 1.5
SURE = 0.8  # an inferred capability this strong counts as a declared one
WEAKEST_CAPABILITY = 0.35
Titles = dict[str, list[list[str]]]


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
        def combine(parsed: dict[str, Any]) -> Contents:
            return weigh_library(source, parsed, cards.shard.record("titles"))

        files, problems = walk(source, lambda path: load_secrets(project).is_secret_file(path))
        file = project.cache_dir() / f"library-{short_key(source.name, source.folder, cards.titles_key)}.db"
        self.source = source
        recipe = Recipe(source.name, files, source, lambda name: parse_entry(source, name), combine)
        self.shard = Shard(file, recipe, progress)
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


def weigh_library(source: Source, files: dict[str, dict[str, Any]], titles: Titles) -> Contents:
    problems = [entry["problem"] for entry in files.values() if "problem" in entry]
    items: list[Item] = []
    postings: dict[str, dict[int, float]] = defaultdict(dict)
    taken: set[tuple[bool, str]] = set()
    phrases = _by_first_term(titles)
    for file, entry in files.items():
        if "stem" not in entry:
            continue
        if (entry["is_workflow"], entry["stem"]) in taken:
            stem = canonical("-".join(PurePosixPath(file).with_suffix("").parts))
            while (entry["is_workflow"], stem) in taken:
                stem += "-2"
            cause = f"another file is also called {entry['stem']}, so this one is {source.name}/{stem}"
            problems.append(Problem(str(source.folder / file), 1, cause, "rename one", "warning"))
            entry["stem"] = stem
        taken.add((entry["is_workflow"], entry["stem"]))
        for term, weight in _weights(entry).items():
            postings[term][len(items)] = weight
        inferred = {} if entry["is_workflow"] else _inferred(entry, phrases)
        main = next((name for name, strength in inferred.items() if strength >= SURE), "")
        entry.update(file=file, inferred=inferred, inferred_main=main)
        items.append(Item._make(entry[field] for field in Item._fields))
    return Contents({"items": items, "problems": problems}, postings)


def _weights(entry: dict[str, Any]) -> dict[str, float]:
    counts: dict[str, float] = defaultdict(float, dict.fromkeys(entry["title_terms"], TITLE))
    for field, weight, typical in (("summary", SUMMARY, SUMMARY_LENGTH), ("body", BODY, BODY_LENGTH)):
        scale = weight / (0.5 + 0.5 * sum(entry[field].values()) / typical)
        for term, count in entry[field].items():
            counts[term] += count * scale
    return {term: count * (SATURATION + 1) / (count + SATURATION) for term, count in counts.items()}


def _by_first_term(titles: Titles) -> dict[str, list[tuple[list[str], str, int]]]:
    phrases = defaultdict(list)
    for capability, listed in titles.items():
        for rank, phrase in enumerate(filter(None, listed)):
            phrases[phrase[0]].append((phrase, capability, rank))
    return phrases


def _inferred(
    entry: dict[str, Any], phrases: dict[str, list[tuple[list[str], str, int]]]
) -> dict[str, float]:
    """How surely the role has each capability, from 0 to 1, strongest first.

    A capability's title in the role's name nearly settles it, the more so the less else the name
    says. Titles in the description add up to less.
    """
    name = list(dict.fromkeys(entry["title_terms"]))
    named: dict[str, float] = defaultdict(float)
    described: dict[str, dict[int, float]] = defaultdict(dict)
    for text in (entry["title_terms"], terms(entry["description"])):
        for at, term in enumerate(text):
            for phrase, capability, rank in phrases.get(term, ()):
                if text[at : at + len(phrase)] != phrase:
                    continue
                telling = 1 / (1 + 0.06 * rank)
                if text is entry["title_terms"]:
                    share = min(1, len(phrase) / max(len(name) - 1, 1))
                    named[capability] = max(named[capability], telling * (0.6 + 0.2 * share))
                else:
                    described[capability][rank] = telling * (0.4 if len(phrase) == 1 else 0.5)
    strengths = {}
    for capability in sorted({*named, *described}):
        doubt = 1 - named[capability]
        for place, strength in enumerate(sorted(described[capability].values(), reverse=True)):
            doubt *= 1 - strength / (1 + place)
        strengths[capability] = round(1 - doubt, 3)
    strongest = sorted(strengths.items(), key=lambda pair: -pair[1])[:6]
    return {capability: strength for capability, strength in strongest if strength >= WEAKEST_CAPABILITY}
