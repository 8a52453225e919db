"""Fit the confidence model on the tuning half, and check the shipped one on the held-out half.

python benchmarks/calibration.py LIBRARIES
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from labelled import CASES, is_exact, read_cases
from routing import relabelled

from conductor_md import Conductor
from conductor_md.routing.confidence import COEFFICIENTS, Signs
from conductor_md.routing.parsing import read_task

BANDS = (0, 0.5, 0.7, 0.83, 0.93, 1)


def observations(libraries: Path, half: str) -> tuple[np.ndarray, np.ndarray]:
    """The signs of each routed task, and whether its route was exactly right."""
    own = read_cases(CASES / "own-roles.jsonl", half)
    set_ups = [
        (read_cases(CASES / "agency.jsonl", half) + own, [libraries / "agency-agents"]),
        (read_cases(CASES / "voltagent.jsonl", half), [libraries / "voltagent"]),
        (relabelled(own, built_in=True, library=False), []),
    ]
    signs, right = [], []
    for cases, folders in set_ups:
        with tempfile.TemporaryDirectory() as empty:
            conductor = Conductor.load(empty, libraries=folders, builtin=not folders)
            router = conductor.planner.router()
            for case in cases:
                if found := router.judge.judge(read_task(case["task"], router.language), []).signs:
                    signs.append(found)
                    right.append(is_exact(case, conductor.route(case["task"])))
    return np.array(signs), np.array(right, dtype=float)


def chance(signs: np.ndarray, coefficients) -> np.ndarray:
    return 1 / (1 + np.exp(-signs @ np.array(coefficients)))


def main(libraries: Path) -> None:
    signs, right = observations(libraries, "tuning")
    fitted = np.zeros(signs.shape[1])
    for _ in range(25):  # Newton's method
        p = chance(signs, fitted)
        fitted += np.linalg.solve((signs.T * p * (1 - p)) @ signs, signs.T @ (right - p))
    print("fitted: ", Signs(*fitted.round(2).tolist()), "\nshipped:", COEFFICIENTS)
    signs, right = observations(libraries, "held-out")
    stated = chance(signs, COEFFICIENTS)
    bands = np.digitize(stated, BANDS)
    for band in np.unique(bands):
        among = bands == band
        figures = f"stated {stated[among].mean():.2f}, right {right[among].mean():.2f}, of {among.sum()}"
        print(f"confidence {BANDS[band - 1]:.2f} to {BANDS[band]:.2f}: {figures}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
