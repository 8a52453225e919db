"""Precedence: the user's explicit choice, then ROUTING.md, then what was taught, then the ranking."""

import os
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from conductor_md.project.errors import ConductorError, suggest
from conductor_md.project.paths import inside
from conductor_md.project.root import Project
from conductor_md.registry.fallbacks import Fallbacks
from conductor_md.registry.model import BUILT_IN
from conductor_md.registry.registry import Member, Registry
from conductor_md.routing.intent import Intent
from conductor_md.routing.judging import CONFIDENT, Judge, Judgement, Meaning
from conductor_md.routing.language import MODES, Language
from conductor_md.routing.lessons import Lesson, nearest
from conductor_md.routing.parts import MOST_ROLES, Part
from conductor_md.routing.procedures import Procedures
from conductor_md.routing.query import build_query
from conductor_md.routing.ranking import Ranker
from conductor_md.routing.reading import Reading, read_task
from conductor_md.routing.rules import Rule, stemmed_text
from conductor_md.routing.selection import Choice, Request, Selection, Standing
from conductor_md.routing.stacks import Stacks

SHORTLIST = 5
LikelyFiles = Callable[[str, Sequence[str]], tuple[str, ...]]


class Pick(NamedTuple):
    role: Member
    why: str
    fallback: Sequence[str] = ()
    ranked: bool = False


class Router:
    def __init__(
        self,
        project: Project,
        registry: Registry,
        rules: Sequence[Rule],
        lessons: Sequence[Lesson],
        favoured: Collection[str] = (),
        meaning: Meaning | None = None,
    ) -> None:
        self._project, self._registry, self._rules, self._lessons = project, registry, rules, lessons
        self._language, stacks = Language(project), Stacks(project)
        self.problems = [problem for problem in (self._language.problem, stacks.problem) if problem]
        self._fallbacks = Fallbacks(registry)
        self._ranker = Ranker(registry, self._fallbacks, stacks.absent, favoured)
        self._intent = Intent(registry.cards)
        self._judge = Judge(self._ranker, self._intent, stacks, meaning)
        self._procedures = Procedures(registry)

    def select(self, request: Request, likely_files: LikelyFiles) -> Selection:
        reading = read_task(request.task, self._language)
        given = [self._relative(path) for path in request.paths]
        paths = tuple(dict.fromkeys([*given, *map(self._relative, reading.paths)]))
        judgement = self._judge.judge(reading, given)
        is_work = judgement.kind in ("task", "unmatched")
        files = likely_files(request.task, paths) if is_work else ()
        stemmed = stemmed_text(reading.wanted)
        rules = [r for r in self._rules if r.keyword_in(stemmed) or any(map(r.covers, paths or files[:1]))]
        explicit, notes = self._explicit(request, reading)
        picks = explicit or self._implied(reading, judgement, rules, paths, files)
        picks = list({pick.role.id: pick for pick in picks}.values())
        workflow, workflow_why = self._workflow(request, reading, judgement, rules, stemmed)

        confidence = judgement.confidence if not picks or any(pick.ranked for pick in picks) else 1.0
        ranked = [self._ranker.roles[n].id for n in judgement.scores.best(SHORTLIST)]
        ruled = [pick.role.id for pick in picks if not pick.ranked]
        kind = "task" if picks or workflow else judgement.kind
        if kind == "unmatched":
            notes.append(self._nothing_fits(judgement))
        return Selection(
            kind,
            *self._mode(request, reading, picks[0].role.item.stem if picks else ""),
            roles=tuple(map(self._choice, picks)),
            confident=confidence >= CONFIDENT,
            confidence=round(confidence, 2),
            candidates=tuple(dict.fromkeys([*ruled, *ranked]))[:SHORTLIST],
            workflow=workflow and workflow.id,
            workflow_why=workflow_why,
            paths=paths,
            files=files,
            context=tuple(dict.fromkeys(name for rule in rules for name in rule.context)),
            notes=tuple(notes),
        )

    def standings(self, request: Request) -> tuple[Standing, ...]:
        """The best candidates by ranking alone, each with its evidence."""
        reading = read_task(request.task, self._language)
        scores = self._judge.judge(reading, [self._relative(path) for path in request.paths]).scores
        text = f"{reading.wanted}\n{reading.pasted}"
        return tuple(self._judge.standing(n, text, scores) for n in scores.best(SHORTLIST))

    def _mode(self, request: Request, reading: Reading, role: str) -> tuple[str, bool, str]:
        mode = request.mode.lower() if request.mode else reading.mode
        if mode and mode not in MODES:
            raise ConductorError(f"unknown mode {mode!r}; {suggest(mode, MODES)}")
        if mode:
            return mode, True, "you chose it"
        why = "you asked for no changes" if reading.no_changes else "guessed from the wording"
        return self._intent.mode(reading, role), reading.no_changes, why

    def _explicit(self, request: Request, reading: Reading) -> tuple[list[Pick], list[str]]:
        roster, notes = self._registry.roles, []
        chosen = [roster.get(name) for name in request.roles]
        for name in () if chosen else reading.mentions:
            leading = request.task.lstrip().startswith(f"@{name}")
            if len(found := roster.find(name)) == 1 and (leading or name.islower()):
                chosen += found
            elif found or (leading and name.replace("-", "").isalpha() and name.islower()):
                notes.append("; ".join(roster.complaint(name)))
        return [Pick(role, "you chose it") for role in chosen], notes

    def _implied(
        self,
        reading: Reading,
        judgement: Judgement,
        rules: list[Rule],
        paths: Sequence[str],
        files: Sequence[str],
    ) -> list[Pick]:
        """For each part of the task, the first rule that applies to it, else the ranking's choice."""
        rules = [rule for rule in rules if rule.roles]
        parts = judgement.parts
        picks: list[Pick] = []
        for part in parts if len(parts) > 1 else [parts[0] if parts else None]:
            text = part.text if part else reading.wanted
            named = [path for path in paths if len(parts) < 2 or os.path.basename(path) in text]
            picks += self._by_rule(rules, text, named) or self._by_ranking(part, reading, judgement)
        picks += self._by_rule(
            rules, "", [path for path in paths if os.path.basename(path) not in reading.wanted]
        )
        if all(pick.ranked for pick in picks):
            if lesson := nearest(self._lessons, reading.wanted or reading.pasted, self._ranker.rarity):
                why = f"taught.md line {lesson.line}: like {lesson.task!r}"
                return [Pick(self._registry.roles.get(name), why) for name in lesson.roles]
            # A file that the code map only guessed does not overrule a ranking that is sure.
            if not paths and len(picks) < 2 and judgement.confidence < CONFIDENT:
                return self._by_rule(rules, "", files[:1], "likely file") or picks
        return picks

    def _by_rule(self, rules: list[Rule], text: str, paths: Sequence[str], noun: str = "path") -> list[Pick]:
        """For each path, the first rule that covers it or has a keyword in *text*."""
        stemmed = stemmed_text(text) if rules else ""
        reasons: dict[int, str] = {}
        for path in paths or [""]:
            for number, rule in enumerate(rules):
                keyword = rule.keyword_in(stemmed)
                if keyword or (path and rule.covers(path)):
                    reasons.setdefault(number, f"keyword {keyword!r}" if keyword else f"{noun} {path}")
                    break
        return [
            Pick(self._registry.roles.get(name), f"ROUTING.md line {rules[n].line}: {why}", rules[n].fallback)
            for n, why in list(reasons.items())[:MOST_ROLES]
            for name in rules[n].roles
        ]

    def _by_ranking(self, part: Part | None, reading: Reading, judgement: Judgement) -> list[Pick]:
        if part is None:
            return []
        text = part.text if len(judgement.parts) > 1 else f"{part.text}\n{reading.pasted}"
        standing = self._judge.standing(part.role, text, judgement.scores)
        why = f"fits {', '.join(standing.words) or 'the task'}"
        why += f" ({standing.capability})" if standing.capability else ""
        return [Pick(self._ranker.roles[part.role], why, ranked=True)]

    def _workflow(
        self, request: Request, reading: Reading, judgement: Judgement, rules: list[Rule], stemmed: str
    ) -> tuple[Member | None, str]:
        roster = self._registry.workflows
        if (
            named := roster.get(request.workflow)
            if request.workflow
            else self._procedures.named(reading.prose)
        ):
            return named, "you chose it"
        if rule := next((rule for rule in rules if rule.workflow), None):
            return roster.get(rule.workflow), f"ROUTING.md line {rule.line}"
        if judgement.kind in ("chat", "follow-up"):
            return None, ""
        # Pasted text says what the task is about, never which procedure to follow.
        query = build_query(reading.prose) if reading.pasted or reading.no_changes else judgement.query
        return self._procedures.choose(query, stemmed, max(judgement.scores.cards)) or (None, "")

    def _choice(self, pick: Pick) -> Choice:
        role, roster = pick.role, self._registry.roles
        named = [name for name in pick.fallback if name.lower() != "user"]
        fallbacks = self._fallbacks.chain(role, [roster.get(name) for name in named])
        if len(named) < len(pick.fallback):
            fallbacks = fallbacks[: len(named)]
        return Choice(
            role.id, role.item.name, fallbacks, pick.why, tuple(role.capabilities), role.item.read_only
        )

    def _nothing_fits(self, judgement: Judgement) -> str:
        card, score = self._ranker.best_card(judgement.scores)
        library, _, stem = card.rpartition("/")
        note = "No role here fits this task. `conductor scaffold NAME` starts one for the project"
        absent = (
            library[:1].isalpha()
            and library != BUILT_IN
            and score > 0
            and not self._registry.roles.find(stem)
        )
        return f"{note}; `conductor library add {library}` brings {stem}." if absent else f"{note}."

    def _relative(self, path: str) -> str:
        return (inside(self._project.root, path) if os.path.isabs(path) else None) or path.replace("\\", "/")
