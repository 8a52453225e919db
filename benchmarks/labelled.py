"""The labelled routing cases, their split, and the marks that an answer earns."""

import json
import math
from collections import defaultdict
from hashlib import sha256
from pathlib import Path

CASES = Path(__file__).parent / "cases"


def read_cases(path: Path, half: str = "held-out") -> list[dict]:
    """The "tuning" half, the "held-out" half or "all". A hash of the task decides, so a case never moves."""
    cases = [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]
    wanted = {"tuning": (0,), "held-out": (1,), "all": (0, 1)}[half]
    return [case for case in cases if sha256(case["task"].encode()).digest()[0] % 2 in wanted]


def stem(id: str) -> str:
    return id.rpartition("/")[2]


def is_exact(case: dict, route) -> bool:
    """One acceptable role for each slot, and no other."""
    chosen = {stem(role.id) for role in route.roles}
    return len(chosen) == len(case["roles"]) and all(chosen.intersection(slot) for slot in case["roles"])


def rank_marks(case: dict, candidates) -> dict[str, float]:
    if len(case["roles"]) != 1:
        return {}
    places = [n for n, id in enumerate(candidates[:5]) if stem(id) in case["roles"][0]]
    marks = {
        "top1": places[:1] == [0],
        "top5": bool(places),
        "ndcg5": bool(places) and 1 / math.log2(places[0] + 2),
    }
    return {f"{case['kind']}.{name}": mark for name, mark in marks.items()}


def marks(case: dict, route) -> dict[str, float]:
    if "workflows" in case:
        right = stem(route.workflow) in case["workflows"] if route.workflow else not case["workflows"]
        return {"all.exact": right, f"{case['kind']}.exact": right}
    exact = is_exact(case, route)
    found = {"all.exact": exact, f"{case['kind']}.exact": exact, **rank_marks(case, route.candidates)}
    if "mode" in case:
        found["all.mode"] = route.mode == case["mode"]
    if case["roles"]:
        found["confident.share"] = route.confident
    if route.confident and (route.roles or case["roles"]):
        found["confident.exact"] = exact
    return found


def means(rows) -> dict[str, tuple[float, int]]:
    """The mean of each mark, and the number of cases behind it."""
    gathered = defaultdict(list)
    for row in rows:
        for name, mark in row.items():
            gathered[name].append(mark)
    return {name: (sum(found) / len(found), len(found)) for name, found in sorted(gathered.items())}
