"""Splitting a task where its parts need different specialists, and nowhere else."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from conductor_md.routing.ranking import Scores
from conductor_md.routing.reading import CONTINUES, NEW_PART, NEW_REQUEST, NEW_SENTENCE, Clause

MOST_ROLES = 3
MOST_PIECES = 6
# How much better than the roles chosen so far a further one must fit its piece, by how the piece opens.
NEEDED_GAIN = {NEW_PART: 5.0, NEW_REQUEST: 9.0, NEW_SENTENCE: 22.0}


class Part(NamedTuple):
    role: int
    text: str
    scores: Scores


class Division(NamedTuple):
    """`doubt` is 0 when the number of roles is plain, and 1 when it could as well be another."""

    parts: list[Part]
    doubt: float


def divide(clauses: Sequence[Clause], whole: Part, score: Callable[[str], Scores]) -> Division:
    """The fewest roles that cover the task, in the order in which the task mentions their work."""
    pieces = _pieces(clauses)
    if len(pieces) < 2:
        return Division([whole], 0.0)
    scored = [Part(scores.best(1)[0], text, scores) for text, _ in pieces for scores in [score(text)]]
    anchor = max(range(len(scored)), key=lambda n: scored[n].scores.total[whole.role])
    chosen = {anchor: whole.role}
    doubt = 0.0
    while len(chosen) < MOST_ROLES:
        claims = {}
        for n, piece in enumerate(scored):
            if n not in chosen:
                total = piece.scores.total
                gain = total[piece.role] - max(total[role] for role in chosen.values())
                claims[n] = gain / NEEDED_GAIN[pieces[n][1] if n else pieces[min(chosen)][1]]
        if not claims:
            break
        n = max(claims, key=claims.__getitem__)
        doubt = max(doubt, 1 - abs(claims[n] - 1))
        if claims[n] < 1:
            break
        chosen[n] = scored[n].role
    if len(chosen) == 1:
        return Division([whole], doubt)
    # Alone, the anchor piece may name its specialist better than the whole task did.
    parts = {scored[n].role: scored[n] for n in sorted(chosen)}
    return Division(list(parts.values()) if len(parts) > 1 else [whole], doubt)


def _pieces(clauses: Sequence[Clause]) -> list[Clause]:
    """Clauses joined up at their weakest openings until few are left."""
    breaks = [n for n, clause in enumerate(clauses) if n and clause.opening != CONTINUES]
    starts = [0, *sorted(sorted(breaks, key=lambda n: -clauses[n].opening)[: MOST_PIECES - 1])]
    return [
        Clause("\n".join(clause.text for clause in clauses[start:end]), clauses[start].opening)
        for start, end in zip(starts, [*starts[1:], len(clauses)], strict=True)
        if start < end
    ]
