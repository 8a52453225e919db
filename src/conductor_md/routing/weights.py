"""The fitted weights in registry/weights.tsv, which `training/fit.py` writes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from conductor_md.project.cache import short_key
from conductor_md.project.files import read_text, stamp
from conductor_md.project.root import Project
from conductor_md.registry.shard import Contents, Recipe, Shard
from conductor_md.routing.lookup import Table, tally

FILE = "registry/weights.tsv"
MAX_BYTES = 10_000_000
Features = dict[str, float]


class Weights:
    """Logistic regressions that share one table of features, each known by the name of its output."""

    def __init__(self, project: Project) -> None:
        path = project.kit / FILE
        recipe = Recipe("weights", {str(path): stamp(path)}, stamp(__file__), lambda _: None, _contents)
        shard = Shard(project.cache_dir() / f"weights-{short_key(project.kit)}.db", recipe)
        self._table = Table(shard)
        self.outputs: list[str] = shard.record("outputs")

    def log_odds(self, rows: Sequence[Features]) -> list[dict[str, float]]:
        """For each row, what each output makes of it."""
        postings = self._table.get({feature for row in rows for feature in row})
        return [dict(zip(self.outputs, tally(postings, row, len(self.outputs)), strict=True)) for row in rows]


def _contents(files: dict[str, Any]) -> Contents:
    """A line that names the outputs, then for each feature its `output number:hundredths` pairs."""
    lines = read_text(Path(next(iter(files))), MAX_BYTES).split("\n")
    (_, outputs), *rows = (line.split("\t") for line in lines if "\t" in line)
    postings = {
        feature: {int(number): int(weight) / 100 for number, weight in (p.split(":") for p in pairs.split())}
        for feature, pairs in rows
    }
    return Contents({"outputs": outputs.split()}, postings)
