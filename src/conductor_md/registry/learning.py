"""A linear classifier, fitted the same way on every machine."""

from collections import Counter
from zlib import crc32

EPOCHS = 6
STEP_LIMIT = 0.05


def fit_classifier(examples: list[tuple[list[str], int]]) -> dict[str, dict[int, float]]:
    """Each feature's weight for each label, by averaged passive-aggressive updates. "" is the bias."""
    labels = sorted({label for _, label in examples})
    if len(labels) < 2:
        return {}
    seen = Counter(feature for found, _ in examples for feature in found)
    number = {feature: n for n, feature in enumerate(["", *(f for f, count in seen.items() if count > 1)])}
    rows = [([0, *(number[f] for f in found if f in number)], label) for found, label in examples]
    weights = {label: [0.0] * len(number) for label in labels}
    late = {label: [0.0] * len(number) for label in labels}  # each update times the step at which it came
    step = 0
    for epoch in range(EPOCHS):
        for at in sorted(range(len(rows)), key=lambda at: crc32(f"{at * 7919}/{epoch}".encode())):
            step += 1
            present, label = rows[at]
            scores = {other: sum(map(weights[other].__getitem__, present)) for other in labels}
            own = scores.pop(label)
            rival = max(scores, key=scores.__getitem__)
            change = min(STEP_LIMIT, (1 - own + scores[rival]) / (2 * len(present)))
            if change > 0:
                for moved, delta in ((label, change), (rival, -change)):
                    for n in present:
                        weights[moved][n] += delta
                        late[moved][n] += delta * step
    return {
        f: {label: weights[label][n] - late[label][n] / step for label in labels} for f, n in number.items()
    }
