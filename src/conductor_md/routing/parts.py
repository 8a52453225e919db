"""Splitting a task where its parts need different specialists, and nowhere else.

Each way of cutting the task into runs of clauses earns the scores of the runs' best roles and pays for
its cuts. A cut is cheap where the wording announces new work, and dear elsewhere.
"""

from collections.abc import Callable, Sequence
from itertools import combinations, pairwise
from operator import add
from typing import NamedTuple

from conductor_md.routing.ranking import Scores
from conductor_md.routing.reading import AND, AND_THING, COMMA, NEW_PART, REQUEST, SENTENCE, Clause

MOST_ROLES = 3
MOST_PIECES = 7
CANDIDATES = 8
CUT_COST = {NEW_PART: -3.0, REQUEST: 2.0, AND_THING: 7.0, COMMA: 12.0, AND: 12.0, SENTENCE: 14.0}
STATEMENT_COST = 3.0  # for an opening run that asks for nothing, and may only set the scene
WEAK_BELOW, WEAK_COST = 19.0, 0.6  # a run that scores little is mostly filler; it pays for each point short
NOISE = 0.02  # of the whole task's score that each cut must also win back
CONTEXT = 0.05  # of a role's score for the whole task that it brings to each run
AFFORDABLE = 0.7  # a cut that costs more than this share of the runner-up's score cannot pay
PLAIN = 6.0  # a lead this large leaves no doubt about the number of roles


class Part(NamedTuple):
    """`margin` is the share of `score` by which `role` leads the runner-up for this `text`."""

    role: int
    text: str
    score: float
    margin: float


class Division(NamedTuple):
    """`doubt` is 0 when the number of roles is plain, and 1 when it could as well be another."""

    parts: list[Part]
    doubt: float


def divide(
    clauses: Sequence[Clause], whole: Scores, score: Callable[[str, Sequence[int]], list[float]]
) -> Division:
    """The fewest roles that cover the task, in the order in which the task mentions their work."""
    roles = whole.best(CANDIDATES)
    undivided = [_part(roles, [whole.total[role] for role in roles], clauses)]
    pieces = _pieces(clauses, AFFORDABLE * undivided[0].score * (1 - undivided[0].margin))
    if len(pieces) < 2:
        return Division(undivided, 0.0)
    scored = [score(piece.text, roles) for piece in pieces]
    context = [CONTEXT * (whole.total[role] - undivided[0].score) for role in roles]
    runs = {}
    for start in range(len(pieces)):
        totals = context
        for end in range(start, len(pieces)):
            totals = list(map(add, totals, scored[end]))
            runs[start, end + 1] = _part(roles, totals, pieces[start : end + 1])

    options = [(runs[0, len(pieces)].score, undivided)]
    for count in range(1, MOST_ROLES):
        ways = []
        for cuts in combinations(range(1, len(pieces)), count):
            parts = [runs[span] for span in pairwise([0, *cuts, len(pieces)])]
            if len({part.role for part in parts}) == len(parts):
                cost = sum(CUT_COST[pieces[cut].opening] + NOISE * undivided[0].score for cut in cuts)
                cost += 0 if any(piece.asks for piece in pieces[: cuts[0]]) else STATEMENT_COST
                cost += WEAK_COST * sum(max(WEAK_BELOW - part.score, 0) for part in parts)
                ways.append((sum(part.score for part in parts) - cost, parts))
        options += [max(ways)] if ways else []
    (best, parts), *others = sorted(options, key=lambda option: -option[0])
    return Division(parts, max(0.0, 1 - (best - others[0][0]) / PLAIN) if others else 0.0)


def _part(roles: list[int], totals: list[float], clauses: Sequence[Clause]) -> Part:
    first, second = (*sorted(totals, reverse=True), 0.0)[:2]
    text = "\n".join(clause.text for clause in clauses)
    return Part(roles[totals.index(first)], text, first, (first - second) / max(first, 1.0))


def _pieces(clauses: Sequence[Clause], dearest: float) -> list[Clause]:
    """Clauses joined up at their dearest cuts until few are left."""
    affordable = (n for n in range(1, len(clauses)) if CUT_COST[clauses[n].opening] < dearest)
    cuts = sorted(affordable, key=lambda n: CUT_COST[clauses[n].opening])[: MOST_PIECES - 1]
    runs = (clauses[start:end] for start, end in pairwise([0, *sorted(cuts), len(clauses)]))
    return [
        Clause("\n".join(c.text for c in run), run[0].opening, any(c.asks for c in run))
        for run in runs
        if run
    ]
