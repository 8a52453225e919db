"""Fit registry/weights.tsv to the training chats, and print what cross-validation gives.

    python training/fit.py AGENCY_AGENTS_FOLDER

The held-out quarter of benchmarks/cases/conversations.jsonl is never read.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from examples import Example, first_choices, read_examples
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from conductor_md.project.root import KIT
from conductor_md.routing import signals
from conductor_md.routing.forecast import GENERAL, READING_MODES, Forecast
from conductor_md.routing.selection import Current
from conductor_md.routing.signals import FILE

FOLDS = 5
LEAST_USES = 3
LEAST_WEIGHT = 0.03
STRENGTH = 0.2  # the inverse of the penalty on large weights
LIFELIKE, LIFELIKE_IN_CALIBRATION = 3.0, 8.0  # a turn modelled on a real one counts as this many others
BIAS = "= bias"
Weights = dict[str, float]
# What each output answers. None leaves a turn out.
QUESTIONS: dict[str, Callable[[dict], bool | None]] = {
    "new": lambda label: label["turn"] == "new",
    "none": lambda label: label["turn"] == "none",
    "reads": lambda label: label["mode"] and label["mode"] != "execute",
    "procedure": lambda label: label["workflow"],
    **{
        mode: lambda label, mode=mode: label["mode"] == mode if label["mode"] in READING_MODES else None
        for mode in READING_MODES
    },
}


class Design:
    """Rows of features as a matrix, and regressions over it."""

    def __init__(self, rows: list[dict[str, float]], examples: list[Example]) -> None:
        uses = Counter(feature for row in rows for feature in row)
        vectorizer = DictVectorizer()
        matrix = vectorizer.fit_transform(
            [{f: v for f, v in row.items() if uses[f] >= LEAST_USES} for row in rows]
        )
        self.matrix = sparse.csr_matrix((matrix.data, matrix.indices.astype("i"), matrix.indptr.astype("i")))
        self.names = vectorizer.feature_names_
        self.is_word = np.array([not name.startswith("= ") for name in self.names])
        self.folds = np.array([example.chat % FOLDS for example in examples])
        self.lifelike = np.array([example.lifelike for example in examples])

    def fit(
        self, answers: list[bool | None], favoured: np.ndarray | None = None
    ) -> tuple[Weights, np.ndarray]:
        """Calibrated weights, and each row's log odds by a model that has not seen its chat.

        The *favoured* rows count most. By default they are the lifelike ones.
        """
        favoured = self.lifelike if favoured is None else favoured
        known, truth = np.array([a is not None for a in answers]), np.array([bool(a) for a in answers])
        odds = np.zeros(len(truth))
        for fold in range(FOLDS):
            out = self.folds == fold
            odds[out] = self.matrix[out] @ self._regress(known & ~out, truth, favoured)
        counts = np.where(favoured, LIFELIKE_IN_CALIBRATION, 1)
        scaling = LogisticRegression().fit(odds[known, None], truth[known], counts[known])
        slope, shift = scaling.coef_[0, 0], scaling.intercept_[0]
        weights = dict(zip(self.names, slope * self._regress(known, truth, favoured), strict=True))
        return weights | {BIAS: weights[BIAS] + shift}, slope * odds + shift

    def _regress(self, rows: np.ndarray, truth: np.ndarray, favoured: np.ndarray) -> np.ndarray:
        """A word that is much commoner on one side is penalised less, which helps most with little data."""
        yes, no = (1 + np.asarray((self.matrix[rows & side] > 0).sum(0)).ravel() for side in (truth, ~truth))
        scale = 0.2 + 0.8 * np.abs(np.log(yes / yes.sum() / (no / no.sum())))
        scale = np.where(self.is_word, scale, 1.0)
        model = LogisticRegression(C=STRENGTH, solver="liblinear", random_state=0)
        model.fit(self.matrix[rows] @ sparse.diags(scale), truth[rows], np.where(favoured, LIFELIKE, 1)[rows])
        weights = model.coef_[0] * scale
        weights[self.names.index(BIAS)] += model.intercept_[0]
        return weights


def fit_small(rows: list[dict[str, float]], truth: list[bool], counts: list[float] | None = None) -> Weights:
    """A regression over a few dozen features, among them a bias."""
    vectorizer = DictVectorizer(sparse=False)
    model = LogisticRegression(solver="newton-cholesky", fit_intercept=False)
    model.fit(vectorizer.fit_transform(rows), truth, counts)
    return dict(zip(vectorizer.feature_names_, model.coef_[0], strict=True))


def fit(examples: list[Example], names: list[str]) -> tuple[dict[str, Weights], list[Forecast]]:
    """The weights of each output, and a cross-validated forecast for each example."""
    models, odds = {}, {}
    in_chat = Design([example.prompt | example.state for example in examples], examples)
    for output, question in QUESTIONS.items():
        models[output], odds[output] = in_chat.fit([question(example.label) for example in examples])
    alone = Design([example.prompt for example in examples], examples)
    # This one ends a ban, so the turns that count most are those that follow a question, a plan or a review.
    after_reading = np.array(
        ["= after execute" not in e.state and "= first" not in e.state for e in examples]
    )
    models["change"], odds["change"] = alone.fit(
        [e.label["mode"] == "execute" for e in examples], after_reading
    )
    for name in names:
        for model, among in (("fits", slice(None)), ("best", slice(1))):
            answers = [name in e.specialties[among] if e.specialties else None for e in examples]
            models[f"{model}/{name}"], odds[f"{model}/{name}"] = alone.fit(answers)

    each = [{output: values[n] for output, values in odds.items()} for n in range(len(examples))]
    rivals = [
        signals.of_specialties(e.reading, names, own, e.cards) for e, own in zip(examples, each, strict=True)
    ]
    pairs = [
        (example, name, row)
        for example, rows in zip(examples, rivals, strict=True)
        for name, row in zip(names, rows, strict=True)
        if example.specialties
    ]
    counts = [LIFELIKE_IN_CALIBRATION if example.lifelike else 1 for example, _, _ in pairs]
    for model, among in (("fits", slice(None)), ("best", slice(1))):
        truth = [name in example.specialties[among] for example, name, _ in pairs]
        models[model] = fit_small([row for _, _, row in pairs], truth, counts)

    def second_stage(row: dict[str, float]) -> dict[str, float]:
        return {
            model: sum(models[model][f] * value for f, value in row.items()) for model in ("fits", "best")
        }

    return models, [
        Forecast.of(own, names, [*map(second_stage, rows)]) for own, rows in zip(each, rivals, strict=True)
    ]


def marks(examples: list[Example], forecasts: list[Forecast]) -> Iterator[tuple[str, bool]]:
    """How a chat that acts on *forecasts* fares on the lifelike examples."""
    chat, current, role = -1, None, GENERAL
    for example, forecast in zip(examples, forecasts, strict=True):
        if not example.lifelike:
            continue
        if example.chat != chat:
            chat, current, role = example.chat, None, GENERAL
        turn = forecast.turn(current, another_role=forecast.specialist(role) not in ("", role))
        before, mode, label = role, forecast.sure_mode(turn), example.label
        if turn == "new":
            current, role = Current(label["text"]), forecast.specialist(role) or GENERAL
        yield "turn.right", turn == label["turn"]
        if example.specialties:
            yield "role.best", role == example.specialties[0]
            if turn == "new" and role not in (GENERAL, before):
                yield "role.precise", role in example.specialties
            if label["mode"]:
                yield "mode.right", mode == label["mode"]
        else:
            yield "follow-up.keeps-role", role in (before, GENERAL)
        if label["mode"] == "execute":
            yield "mode.unhindered", mode == "execute"


def report(examples: list[Example], forecasts: list[Forecast]) -> None:
    found = defaultdict(list)
    for name, mark in marks(examples, forecasts):
        found[name].append(mark)
    for name, values in sorted(found.items()):
        print(f"{name:22}{np.mean(values):.3f}  of {len(values)}")
    banned = [(e, f) for e, f in zip(examples, forecasts, strict=True) if e.state.get("= banned")]
    for name, modes, lifts in (("ban.ends", ["execute"], True), ("ban.holds", ["ask"], False)):
        values = [f.asks_for_change(e.reading) == lifts for e, f in banned if e.label["mode"] in modes]
        print(f"{name:22}{np.mean(values):.3f}  of {len(values)}, in all training chats")
    stated = [
        (f.fits, f.specialty in e.specialties)
        for e, f in zip(examples, forecasts, strict=True)
        if e.lifelike and e.specialties
    ]
    for low, high in ((0, 0.5), (0.5, 0.7), (0.7, 0.85), (0.85, 1)):
        band = np.array([pair for pair in stated if low <= pair[0] < high])
        print(f"a role fits: stated {band[:, 0].mean():.2f}, right {band[:, 1].mean():.2f}, of {len(band)}")


def write(models: dict[str, Weights]) -> None:
    rows = defaultdict(list)
    for number, weights in enumerate(models.values()):
        for feature, weight in weights.items():
            if abs(weight) >= (0.005 if feature[:2] in ("= ", "? ", "! ") else LEAST_WEIGHT):
                rows[feature].append(f"{number}:{round(100 * weight)}")
    lines = ["# Written by training/fit.py from model-written, model-labelled chats. Do not edit."]
    lines += [f"outputs\t{' '.join(models)}", *(f"{name}\t{' '.join(rows[name])}" for name in sorted(rows))]
    (KIT / FILE).write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")


def main(library: Path) -> None:
    examples, names = read_examples()
    models, forecasts = fit(examples, names)
    rows, truth = zip(*first_choices(examples, library), strict=True)
    write(models | {"ranking": fit_small(list(rows), list(truth))})
    report(examples, forecasts)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve())
