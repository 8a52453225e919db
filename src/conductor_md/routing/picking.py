"""Picking roles: by ROUTING.md, then by what was taught, then by what was learned, and last by a hint."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from conductor_md.registry.fallbacks import Fallbacks
from conductor_md.registry.model import PROJECT
from conductor_md.registry.registry import Member, Registry, Roster
from conductor_md.routing.confidence import CONFIDENT, Judge, Judgement
from conductor_md.routing.forecast import (
    GENERAL,
    RIVAL_FITS,
    ROLE_FITS,
    ROLE_FITS_ANOTHER_STACK,
    Forecast,
    Forecaster,
)
from conductor_md.routing.lessons import Lesson, nearest
from conductor_md.routing.overrides import Pick, named, named_in, ruled
from conductor_md.routing.parsing import Reading
from conductor_md.routing.ranking import Ranker
from conductor_md.routing.rules import Rule

WEAK_GUESS = 0.5  # below this confidence, the ranking gives way to a sure specialist in a dry run too


class Evidence(NamedTuple):
    """`paths` are named, `files` are guessed by the code map, and `present` are the roles in force."""

    reading: Reading
    judgement: Judgement
    forecast: Forecast
    paths: Sequence[str]
    files: Sequence[str]
    present: Sequence[str]


class Specialists:
    def __init__(
        self, registry: Registry, fallbacks: Fallbacks, forecaster: Forecaster, absent: Collection[str]
    ) -> None:
        """*absent* are the capabilities for stacks that the project does not have."""
        self._roles, self._fallbacks, self._forecaster = registry.roles.active, fallbacks, forecaster
        self._specialties, self._absent = forecaster.specialties, absent

    def sure(self, forecast: Forecast, judgement: Judgement, present: Collection[str]) -> int | None:
        """The number of the specialist that is sure to fit. *present* are the ids of the roles in force."""
        wanted = forecast.specialist(next((self.specialty(r) for r in self._roles if r.id in present), ""))
        if wanted in self._absent and forecast.fits < ROLE_FITS_ANOTHER_STACK:
            wanted = ""
        for part in judgement.parts[:1]:
            first = self._roles[part.role]
            agrees = bool(wanted) and self.specialty(first) == wanted
            # The forecast knows each specialty's leading role. For any other, the ranking must vouch.
            among = crowd(first, self._specialties.names, self._fallbacks)
            is_other = (among > 1 or _is_own(first)) and not first.item.generalist
            fits = self._forecaster.ranking_fits(judgement, among) if is_other else 0
            if fits >= ROLE_FITS or (agrees and _is_own(first)):
                return part.role
            if fits >= RIVAL_FITS and not agrees:
                return None
        able = [n for n, role in enumerate(self._roles) if wanted and self.specialty(role) == wanted]
        lead = self._fallbacks.nearest(wanted)
        return max(able, key=lambda n: (self._roles[n] is lead, judgement.scores.total[n]), default=None)

    def specialty(self, role: Member) -> str:
        return self._specialties.of(role.main_capability) if role.familiarity > 0.5 else ""

    def leaders(self) -> list[Member]:
        """The project's own roles, then the leading role of each specialty."""
        leads = (self._fallbacks.nearest(name) for name in self._specialties.names if name != GENERAL)
        found = [
            *filter(_is_own, self._roles),
            *(lead for lead in leads if lead and not lead.item.generalist),
        ]
        return list({role.id: role for role in found}.values())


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


def crowd(role: Member, specialties: Collection[str], fallbacks: Fallbacks) -> int:
    """Among how many roles *role* had to stand out: one if it leads a specialty, else all of its library."""
    leads = role.main_capability in specialties and fallbacks.nearest(role.main_capability) is role
    return 1 if leads else len(role.library.items)


def _is_own(role: Member) -> bool:
    return role.library.source.name == PROJECT
