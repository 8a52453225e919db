"""The routers that `compare.py` runs. Each is built from a folder and ranks five ids for a task.

    python benchmarks/rivals.py NAME FOLDER TASK      one whole start-up, to be timed from outside

The folder holds roles.json, and the embeddings that semantic-router would otherwise compute on every start.
"""

import json
import math
import re
import sys
from collections import Counter
from pathlib import Path


def roles_in(folder: Path) -> list[dict]:
    return json.loads((folder / "roles.json").read_bytes())


def conductor(folder: Path, semantic: bool = False):
    from conductor_md import Conductor

    loaded = Conductor.load(
        folder, libraries=[(folder / "library").read_text()], builtin=False, semantic=semantic
    )
    return lambda task: loaded.route(task).candidates


def fuzzy(folder: Path):
    from rapidfuzz import fuzz, process, utils

    texts = {role["id"]: role["summary"] for role in roles_in(folder)}
    options = {"scorer": fuzz.token_set_ratio, "processor": utils.default_process, "limit": 5}
    return lambda task: [id for _, _, id in process.extract(task, texts, **options)]


def bm25(folder: Path):
    """Over each role's whole file, with stemming, and Chinese as character pairs."""
    import Stemmer

    stemmer = Stemmer.Stemmer("english")

    def terms(text: str) -> list[str]:
        return stemmer.stemWords(re.findall(r"[a-z0-9]+", text.lower())) + re.findall(
            r"(?=([一-鿿]{2}))", text
        )

    counts = {role["id"]: Counter(terms(role["text"])) for role in roles_in(folder)}
    average = sum(found.total() for found in counts.values()) / len(counts)
    postings: dict[str, dict[str, float]] = {}
    for id, found in counts.items():
        damping = 1.2 * (0.25 + 0.75 * found.total() / average)
        for term, count in found.items():
            postings.setdefault(term, {})[id] = count * 2.2 / (count + damping)

    def rank(task: str) -> list[str]:
        scores: Counter[str] = Counter()
        for weights in (postings[term] for term in dict.fromkeys(terms(task)) if term in postings):
            rarity = math.log(1 + (len(counts) - len(weights) + 0.5) / (len(weights) + 0.5))
            for id, weight in weights.items():
                scores[id] += rarity * weight
        return [id for id, _ in scores.most_common(5)]

    return rank


def semantic_router(folder: Path, examples: bool = False):
    """With all-MiniLM-L6-v2, the model of the `semantic` extra. A route scores its best utterance."""
    import numpy as np
    from semantic_router import IndexedRouter, Route
    from semantic_router.encoders import DenseEncoder

    from conductor_md.project.embedding import load_embedder
    from conductor_md.project.root import Project

    embedder = load_embedder(Project(folder))
    said = {
        role["id"]: [role["summary"], *(role["examples"] if examples else ())] for role in roles_in(folder)
    }
    texts, kept = [text for texts in said.values() for text in texts], folder / f"vectors-{examples}.npy"
    if not kept.exists():
        np.save(kept, embedder.embed(texts))
    known = dict(zip(texts, np.load(kept), strict=True))

    class Encoder(DenseEncoder):
        def __call__(self, docs):
            return [(known[doc] if doc in known else embedder.embed([doc])[0]).tolist() for doc in docs]

    routes = [Route(name=id, utterances=texts) for id, texts in said.items()]
    encoder = Encoder(name="all-MiniLM-L6-v2")
    router = IndexedRouter(encoder, routes, top_k=50, aggregation="max")

    def rank(task: str) -> list[str]:
        found = router(task, limit=5)
        return [choice.name for choice in (found if isinstance(found, list) else [found]) if choice.name]

    return rank


ROUTERS = {
    "rapidfuzz": fuzzy,
    "BM25": bm25,
    "semantic-router, descriptions": semantic_router,
    "semantic-router, our examples": lambda folder: semantic_router(folder, examples=True),
    "conductor-md": conductor,
    "conductor-md --semantic": lambda folder: conductor(folder, semantic=True),
}

if __name__ == "__main__":
    print(ROUTERS[sys.argv[1]](Path(sys.argv[2]))(sys.argv[3]))
