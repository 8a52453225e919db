"""Picking roles: by ROUTING.md, then by what was taught, then by what was learned, and last by a hint."""

from collections.abc import Sequence
from typing import NamedTuple

from conductor_md.registry.registry import Roster
from conductor_md.routing.forecast import Forecast
from conductor_md.routing.judging import CONFIDENT, Judge, Judgement
from conductor_md.routing.lessons import Lesson, nearest
from conductor_md.routing.overrules import Pick, named, named_in, ruled
from conductor_md.routing.ranking import Ranker
from conductor_md.routing.reading import Reading
from conductor_md.routing.rules import Rule
from conductor_md.routing.specialists import Specialists

WEAK_GUESS = 0.5  # below this confidence, the ranking gives way to a sure specialist in a dry run too


class Evidence(NamedTuple):
    """`paths` are named, `files` are guessed by the code map, and `present` are the roles in force."""

    reading: Reading
    judgement: Judgement
    forecast: Forecast
    paths: Sequence[str]
    files: Sequence[str]
    present: Sequence[str]


class Picker:
    def __init__(self, roster: Roster, ranker: Ranker, judge: Judge, specialists: Specialists) -> None:
        self._roster, self._ranker, self._judge, self._specialists = roster, ranker, judge, specialists

    def pick(
        self, evidence: Evidence, rules: Sequence[Rule], lessons: Sequence[Lesson]
    ) -> tuple[list[Pick], list[Pick]]:
        """The best guess, marked if a chat may act on it, and else the specialist that it takes instead."""
        reading, judgement, forecast, paths, files, present = evidence
        firm, hints = ([rule for rule in rules if rule.hint == hint] for hint in (False, True))
        picks = self._by_part(reading, judgement, firm, paths)
        if any(pick.settled for pick in picks):
            return picks, []
        is_clear = judgement.confidence >= CONFIDENT
        # A file that the code map only guessed does not overrule a ranking that is sure.
        likely = files[:1] if not (paths or is_clear) and len(picks) < 2 else ()
        by_guess = ruled(self._roster, firm, reading.wanted, likely, "likely file") if likely else []
        if settled := self._taught(reading, lessons) or by_guess:
            return settled, []
        number = self._specialists.sure(forecast, judgement, present)
        if number is not None and judgement.kind in ("task", "unmatched"):
            sure = self._ranked(number, reading.subject, judgement)._replace(sure=True)
            if picks and picks[0].role is sure.role and (is_clear or len(picks) == 1):
                return [pick._replace(sure=True) for pick in picks], []
            return ([sure], []) if judgement.confidence < WEAK_GUESS and len(picks) == 1 else (picks, [sure])
        hinted = ruled(
            self._roster, hints, reading.wanted, paths or likely, "path" if paths else "likely file"
        )
        return self._with_hints(picks, hinted, evidence), []

    def _with_hints(self, picks: list[Pick], hints: list[Pick], evidence: Evidence) -> list[Pick]:
        """A hint replaces an unclear guess. A chat acts on it if the ranking or the forecast agrees."""
        first = picks[0].role if picks else None
        is_clear = first and not first.item.generalist and evidence.judgement.confidence >= CONFIDENT
        if not hints or (is_clear and first not in [hint.role for hint in hints]):
            return picks
        agreeing = [
            hint
            for hint in hints
            if hint.role
            and (hint.role is first or self._specialists.specialty(hint.role) == evidence.forecast.specialty)
        ]
        return [hint._replace(settled=False, sure=bool(agreeing)) for hint in agreeing or hints]

    def _by_part(
        self, reading: Reading, judgement: Judgement, rules: Sequence[Rule], paths: Sequence[str]
    ) -> list[Pick]:
        """For each part of the task, the first rule that applies to it, else the ranking's choice."""
        roster, parts = self._roster, judgement.parts
        if len(parts) < 2:
            by_rule = ruled(roster, rules, reading.wanted, paths)
            return by_rule or [self._ranked(part.role, reading.subject, judgement) for part in parts]
        picks = []
        for part in parts:
            by_rule = ruled(
                roster, rules, part.text, named_in(part.text, paths), whole=(reading.wanted, paths)
            )
            picks += by_rule or [self._ranked(part.role, part.text, judgement)]
        unnamed = [path for path in paths if path not in named_in(reading.wanted, paths)]
        return picks + ruled(roster, rules, "", unnamed, whole=(reading.wanted, paths))

    def _taught(self, reading: Reading, lessons: Sequence[Lesson]) -> list[Pick]:
        for text in (reading.wanted, reading.subject) if lessons else ():
            if lesson := nearest(lessons, text, self._ranker.rarity):
                why = f"taught.md line {lesson.line}: like {lesson.task[:80]!r}"
                return [Pick(named(self._roster, name), why) for name in lesson.roles]
        return []

    def _ranked(self, number: int, text: str, judgement: Judgement) -> Pick:
        standing = self._judge.standing(number, text, judgement.scores)
        why = f"fits {', '.join(standing.words) or 'the task'}"
        why += f" ({standing.capability})" if standing.capability else ""
        return Pick(self._ranker.roles[number], why, settled=False, sure=False)
