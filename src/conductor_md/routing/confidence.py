"""Whether a task wants a role at all, one for each of its parts, and how sure that is."""

import math
from collections.abc import Callable, Sequence
from itertools import combinations, pairwise
from operator import add, mul
from typing import NamedTuple

from conductor_md.project.words import is_chinese, token_terms, tokens
from conductor_md.registry.features import task_features
from conductor_md.routing.intent import Intent
from conductor_md.routing.parsing import AND, AND_THING, COMMA, NEW_PART, REQUEST, SENTENCE, Clause, Reading
from conductor_md.routing.query import Query, build_query
from conductor_md.routing.ranking import Ranker, Scores
from conductor_md.routing.selection import Standing
from conductor_md.routing.stacks import Stacks

# Small talk wins when its log odds exceed TALK_SLOPE times the evidence for work, less TALK_LEAN.
TALK_SLOPE, TALK_LEAN = 0.7, 7.0
ONLY_READS = 0.5  # for a reviewer or guide, when the task is an order such as "add a review form"
OFF_TOPIC_LEAN = 1.5  # a short question about the code has few words of its own to show for it
PLAINLY_WORK = 26.0
REQUEST_LEAN = 3.0  # "add a weather widget" is put as an order, whatever its subject
LEAST_SCORE = 2.5
# No role fits when the best one falls this far short of the best card, whose role is not here.
LEAST_SHARE, LEAST_SHARE_IF_WEAK, WEAK, SURE_CARD = 0.3, 0.5, 9.0, 14.0
CONFIDENT = 0.83

Meaning = Callable[[str, Scores], Scores]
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


class Signs(NamedTuple):
    """What tells a right route from a wrong one."""

    bias: float
    margin: float  # the square root of the narrowest lead over a runner-up
    strength: float  # the logarithm of that role's score
    doubt: float  # about the number of roles
    length: float  # the logarithm of the number of features
    coverage: float  # the best role's score over the best card's


# A logistic model of "exactly right"; `benchmarks/calibration.py` fits it and checks it.
COEFFICIENTS = Signs(bias=-3.55, margin=3.45, strength=1.42, doubt=-1.58, length=-0.66, coverage=0.7)


class Part(NamedTuple):
    """`margin` is the share of `score` by which `role` leads the runner-up for this `text`."""

    role: int
    text: str
    score: float
    margin: float


class Judgement(NamedTuple):
    """`parts` is empty unless `kind` is "task". `signs` are what `confidence` is computed from."""

    kind: str
    query: Query
    scores: Scores
    parts: Sequence[Part] = ()
    signs: Signs | None = None

    @property
    def confidence(self) -> float:
        if not self.signs:
            return 0.0 if self.kind == "unmatched" else 1.0
        return 1 / (1 + math.exp(-sum(map(mul, COEFFICIENTS, self.signs))))


class Judge:
    def __init__(
        self, ranker: Ranker, intent: Intent, stacks: Stacks, meaning: Meaning | None = None
    ) -> None:
        self._ranker, self._intent, self._stacks, self._meaning = ranker, intent, stacks, meaning

    def judge(self, reading: Reading, given: Sequence[str]) -> Judgement:
        ranker, wanted = self._ranker, reading.wanted
        query = ranker.respelt(wanted, build_query(wanted, reading.pasted, reading.excluded))
        evidenced = self._stacks.capabilities_of([*given, *reading.paths])
        lexical = ranker.score(query, evidenced)
        leader = ranker.roles[lexical.best(1)[0]].main_capability if ranker.roles else ""
        if leader in self._intent.only_reading and self._intent.orders_change(reading):
            for n, role in enumerate(ranker.roles):
                lexical.total[n] *= ONLY_READS if role.main_capability in self._intent.only_reading else 1
        sentences = f"{wanted if reading.excluded else reading.prose}\n{reading.pasted}"
        scores = self._meaning(sentences, lexical) if self._meaning else lexical
        if not (reading.pasted or given or reading.mode) and (talk := self._small_talk(reading, lexical)):
            return Judgement(talk, query, scores)
        best = scores.best(1)
        top, known = scores.total[best[0]] if best else 0.0, max(lexical.cards)
        share = LEAST_SHARE_IF_WEAK if top < WEAK else LEAST_SHARE
        if top < LEAST_SCORE or (known > SURE_CARD and top < known * share):
            return Judgement("unmatched", query, scores)

        def score(piece: str, roles: Sequence[int]) -> list[float]:
            named = [capability for capability, path in evidenced.items() if path in piece]
            totals = ranker.score_piece(dict.fromkeys(task_features(piece)), lexical, roles, named)
            # Meaning was taken for the whole task, so each piece gets its share of that.
            share = len(piece) / len(wanted)
            return [
                total + share * (scores.total[n] - lexical.total[n])
                for n, total in zip(roles, totals, strict=True)
            ]

        parts, doubt = divide(reading.clauses, scores, score)
        weakest = min(parts, key=lambda part: part.margin)
        signs = Signs(
            bias=1.0,
            margin=math.sqrt(min(max(weakest.margin, 0), 1)),
            strength=math.log(max(weakest.score, 1)),
            doubt=doubt,
            length=math.log(len(query) or 1),
            coverage=min(top / max(known, 1), 2),
        )
        return Judgement("task", query, scores, parts, signs)

    def _small_talk(self, reading: Reading, scores: Scores) -> str | None:
        """The kind of talk that the message is, unless it, or a request inside it, is work."""
        work = max(scores.cards + scores.wording)
        if work > PLAINLY_WORK:
            return None
        needed = TALK_SLOPE * work - TALK_LEAN
        talk, odds = self._intent.small_talk(reading.prose)
        needed += OFF_TOPIC_LEAN if talk == "off-topic" else 0
        requests = (self._intent.small_talk(clause.text)[1] for clause in reading.clauses if clause.asks)
        return talk if odds > needed and all(own > needed + REQUEST_LEAN for own in requests) else None

    def standing(self, role: int, text: str, scores: Scores) -> Standing:
        capability = self._ranker.capability(role, scores)
        evidence = self._ranker.evidence(role, scores, capability)
        written = {t: t if is_chinese(t) else word for word in tokens(text)[::-1] for t in token_terms(word)}
        words = dict.fromkeys(written[t] for t in evidence if t in written)
        return Standing(
            self._ranker.roles[role].id, round(scores.total[role], 1), capability, tuple(words)[:5]
        )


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
