"""A linear classifier, fitted the same way on every machine."""

from collections import Counter
from math import log
from operator import mul
from zlib import crc32

EPOCHS = 4
STEP_LIMIT = 0.012
COUNTING = 0.07
SMOOTHING = 0.3

Examples = list[tuple[dict[str, float], int]]
Weights = dict[str, dict[int, float]]


def fit_classifier(examples: Examples) -> Weights:
    """Each feature's weight for each label. Counting learns the rare features, correcting the common ones."""
    weights = _by_counting(examples)
    for feature, corrected in _by_correcting(examples).items():
        for label, weight in corrected.items():
            weights[feature][label] += weight
    return weights


def _by_counting(examples: Examples) -> Weights:
    """Naive Bayes."""
    counts: dict[int, Counter[str]] = {label: Counter() for _, label in examples}
    for found, label in examples:
        counts[label].update(found.keys())
    known = set[str]().union(*counts.values())
    sizes = {label: seen.total() + SMOOTHING * len(known) for label, seen in counts.items()}
    return {
        feature: {k: COUNTING * log((seen[feature] + SMOOTHING) / sizes[k]) for k, seen in counts.items()}
        for feature in known
    }


def _by_correcting(examples: Examples) -> Weights:
    """Averaged passive-aggressive updates."""
    labels = sorted({label for _, label in examples})
    if len(labels) < 2:
        return {}
    seen = Counter(feature for found, _ in examples for feature in found)
    number = {feature: n for n, feature in enumerate(f for f, count in seen.items() if count > 1)}
    rows = []
    for found, label in examples:
        kept = {number[feature]: value for feature, value in found.items() if feature in number}
        rows.append((kept, 2 * sum(value * value for value in kept.values()) or 1, label))
    weights = {label: [0.0] * len(number) for label in labels}
    late = {label: [0.0] * len(number) for label in labels}  # each update times the step at which it came
    step = 0
    for epoch in range(EPOCHS):
        for at in sorted(range(len(rows)), key=lambda at: crc32(f"{at * 7919}/{epoch}".encode())):
            step += 1
            present, norm, label = rows[at]
            scores = {
                k: sum(map(mul, map(weights[k].__getitem__, present), present.values())) for k in labels
            }
            own = scores.pop(label)
            rival = max(scores, key=scores.__getitem__)
            change = min(STEP_LIMIT, (1 - own + scores[rival]) / norm)
            for moved, delta in ((label, change), (rival, -change)) if change > 0 else ():
                now, lately = weights[moved], late[moved]
                for n, value in present.items():
                    now[n] += delta * value
                    lately[n] += delta * value * step
    return {f: {k: weights[k][n] - late[k][n] / step for k in labels} for f, n in number.items()}
