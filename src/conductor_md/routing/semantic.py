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
from conductor_md.registry.registry import Registry
from conductor_md.registry.shard import Contents, Progress, Recipe, Shard
from conductor_md.routing.ranking import Scores

# Meaning is a poor guide where cards know the work, and the best one where they do not.
WITH_CARDS, WITH_CAPABILITIES, WITH_NEITHER = 1.0, 3.0, 42.0
WELL_KNOWN = 6.0
SHORT_TASK = 5.0
UNRELATED = 0.08  # any two texts are this alike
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
        self._tokens = unit(
            np.vstack([vectors[1:-1] for vectors in tokens])
        )  # less the marks for start and end
        self._starts = np.cumsum([0, *(len(vectors) - 2 for vectors in tokens[:-1])])
        self._usage = Counter(id for ids, _ in kept for id in set(ids))
        self._rarity = np.concatenate([self._rarities(ids[1:-1]) for ids, _ in kept])
        self._known = np.array([1.0 if role.cards else role.familiarity for role in roles])
        self._weights = np.array([WITH_CARDS if role.cards else WITH_CAPABILITIES for role in roles])

    def __call__(self, text: str, scores: Scores) -> Scores:
        if not self._roles or 2 * len(text.encode("ascii", "ignore")) < len(text):  # the model reads English
            return scores
        ids, vectors = self._embedder.embed_tokens(text)
        if len(ids) < 3:
            return scores
        pairs = unit(vectors[1:-1]) @ self._tokens.T
        whole = self._wholes @ unit(vectors.mean(axis=0))
        task_covered = self._rarities(ids[1:-1]) @ np.maximum.reduceat(pairs, self._starts, axis=1)
        role_covered = np.add.reduceat(pairs.max(axis=0) * self._rarity, self._starts)
        # The better the cards know this task, the less a stranger may gain on them.
        stranger = WITH_NEITHER / (1 + (max(self._known * scores.total) / WELL_KNOWN) ** 2)
        weights = self._known * self._weights + (1 - self._known) * stranger
        gains = weights * np.maximum((whole + task_covered + role_covered) / 3 - UNRELATED, 0) ** 2
        gains *= max(scores.wording) + SHORT_TASK  # word scores grow with a task's length, and these keep up
        return scores._replace(total=(np.round(gains, 3) + scores.total).tolist())

    def _rarities(self, ids: Iterable[int]) -> "np.typing.NDArray[np.float64]":
        rarities = np.log1p(len(self._roles) / (np.array([self._usage[id] for id in ids]) + 1.0))
        return np.asarray(rarities / rarities.sum())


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
