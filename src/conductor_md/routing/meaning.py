"""One more signal, from the `semantic` extra: how near a task is in meaning to each role's description."""

import re
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Iterable

import numpy as np

from conductor_md.project.cache import short_key
from conductor_md.project.embedding import Embedder, load_embedder, unit
from conductor_md.project.root import Project
from conductor_md.registry.library_index import LibraryIndex
from conductor_md.registry.registry import Member, Registry
from conductor_md.registry.shard import Contents, Progress, Recipe, Shard
from conductor_md.routing.ranking import Scores

# Meaning is a poor guide where cards know the work, and the best one where they do not.
WITH_CARDS, WITH_CAPABILITIES, WITH_NEITHER = 8.0, 20.0, 120.0
_NAME_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[-_]")


class Similarity:
    """The mean of three cosines: of whole texts, and of each side's tokens to their nearest in the other."""

    def __init__(self, project: Project, registry: Registry, progress: Progress | None) -> None:
        self._embedder = load_embedder(project)
        self._roles = roles = registry.roles.active
        shards = {lib: _shard(project, lib, self._embedder, progress) for lib in {r.library for r in roles}}
        kept = [shards[role.library].parsed(role.item.file) for role in roles]
        if not kept:
            return
        tokens = [
            np.frombuffer(b64decode(data), np.float16).reshape(len(ids), -1).astype(np.float32)
            for ids, data in kept
        ]
        self._wholes = unit(np.array([vectors.mean(axis=0) for vectors in tokens]))
        self._tokens = unit(np.vstack(tokens))
        self._starts = np.cumsum([0, *map(len, tokens[:-1])])
        self._usage = Counter(id for ids, _ in kept for id in set(ids))
        self._rarity = np.concatenate([self._rarities(ids) for ids, _ in kept])
        self._weights = np.array(list(map(_weight, roles)))

    def __call__(self, text: str, scores: Scores) -> Scores:
        if not self._roles or 2 * len(text.encode("ascii", "ignore")) < len(text):  # the model reads English
            return scores
        ids, vectors = self._embedder.embed_tokens(text)
        pairs = unit(vectors) @ self._tokens.T
        whole = self._wholes @ unit(vectors.mean(axis=0))
        task_covered = self._rarities(ids) @ np.maximum.reduceat(pairs, self._starts, axis=1)
        role_covered = np.add.reduceat(pairs.max(axis=0) * self._rarity, self._starts)
        # Squared, so that the faint likeness of all texts adds next to nothing.
        gains = self._weights * np.maximum((whole + task_covered + role_covered) / 3, 0) ** 2
        return scores._replace(total=(np.round(gains, 3) + scores.total).tolist())

    def _rarities(self, ids: Iterable[int]) -> "np.typing.NDArray[np.float64]":
        rarities = np.log1p(len(self._roles) / (np.array([self._usage[id] for id in ids]) + 1.0))
        rarities[[0, -1]] = 1e-6  # the model's own marks for start and end
        return np.asarray(rarities / rarities.sum())


def _weight(role: Member) -> float:
    return WITH_CARDS if role.cards else WITH_NEITHER + role.familiarity * (WITH_CAPABILITIES - WITH_NEITHER)


def _shard(project: Project, library: LibraryIndex, embedder: Embedder, progress: Progress | None) -> Shard:
    items = {item.file: item for item in library.items if not item.is_workflow}

    def parse(file: str) -> tuple[list[int], str]:
        item = items[file]
        ids, vectors = embedder.embed_tokens(f"{_NAME_BREAK.sub(' ', item.name)}: {item.description}")
        return ids, b64encode(vectors.astype(np.float16).tobytes()).decode()

    files = {file: item.hash for file, item in items.items()}
    recipe = Recipe(
        f"{library.source.name} by meaning", files, embedder.name, parse, lambda _: Contents({}, {})
    )
    return Shard(project.cache_dir() / f"meaning-{short_key(library.source.folder)}.db", recipe, progress)
