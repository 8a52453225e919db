"""Precedence: the user's explicit choice, then ROUTING.md, then what was taught, then the ranking."""

import os
from collections.abc import Callable, Collection, Sequence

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
from conductor_md.routing.overrules import Pick, chosen, named_in, ruled
from conductor_md.routing.parts import Part
from conductor_md.routing.procedures import Procedures
from conductor_md.routing.query import build_query
from conductor_md.routing.ranking import Ranker
from conductor_md.routing.reading import Reading, read_task
from conductor_md.routing.rules import Rule, stemmed_text
from conductor_md.routing.selection import Choice, Request, Selection, Standing
from conductor_md.routing.stacks import Stacks

SHORTLIST = 5
LikelyFiles = Callable[[str, Sequence[str]], tuple[str, ...]]


class Router:
    def __init__(
        self,
        project: Project,
        registry: Registry,
        favoured: Collection[str] = (),
        meaning: Meaning | None = None,
    ) -> None:
        self._project, self._registry = project, registry
        self._language, stacks = Language(project), Stacks(project)
        self.problems = [problem for problem in (self._language.problem, stacks.problem) if problem]
        self._fallbacks = Fallbacks(registry)
        self._ranker = Ranker(registry, self._fallbacks, stacks.absent, favoured)
        self._intent = Intent(registry.cards)
        self._judge = Judge(self._ranker, self._intent, stacks, meaning)
        self._procedures = Procedures(registry)

    def select(
        self, request: Request, rules: Sequence[Rule], lessons: Sequence[Lesson], likely_files: LikelyFiles
    ) -> Selection:
        reading = read_task(request.task, self._language)
        given = [self._relative(path) for path in request.paths]
        named = (path for path in map(self._relative, reading.paths) if self._is_path(path, rules))
        paths = tuple(dict.fromkeys([*given, *named]))
        judgement = self._judge.judge(reading, given)
        files = likely_files(request.task, paths) if judgement.kind in ("task", "unmatched") else ()
        stemmed = stemmed_text(reading.wanted)
        rules = [r for r in rules if r.keyword_in(stemmed) or any(map(r.covers, paths or files[:1]))]
        picks, notes = chosen(self._registry.roles, request.roles, reading.mentions, request.task)
        picks = picks or self._by_part(reading, judgement, rules, paths)
        if all(pick.ranked for pick in picks):
            # A file that the code map only guessed does not overrule a ranking that is sure.
            guess = files[:1] if not paths and len(picks) < 2 and judgement.confidence < CONFIDENT else ()
            by_guess = ruled(self._registry.roles, rules, "", guess, "likely file")
            picks = self._taught(reading, lessons) or by_guess or picks
        picks = list({pick.role.id: pick for pick in picks}.values())
        workflow, workflow_why = self._workflow(request, reading, judgement, rules, stemmed)

        confidence = judgement.confidence if not picks or any(pick.ranked for pick in picks) else 1.0
        ranked = [self._ranker.roles[n].id for n in judgement.scores.best(SHORTLIST)]
        settled = [pick.role.id for pick in picks if not pick.ranked]
        kind = "task" if picks or workflow else judgement.kind
        if kind == "unmatched":
            notes.append(self._nothing_fits(judgement))
        return Selection(
            kind,
            *self._mode(request, reading, picks[0].role.item.stem if picks else ""),
            roles=tuple(map(self._choice, picks)),
            confident=confidence >= CONFIDENT,
            confidence=round(confidence, 2),
            candidates=tuple(dict.fromkeys([*settled, *ranked]))[:SHORTLIST],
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
        return tuple(self._judge.standing(n, reading.subject, scores) for n in scores.best(SHORTLIST))

    def _mode(self, request: Request, reading: Reading, role: str) -> tuple[str, bool, str]:
        mode = request.mode.lower() if request.mode else reading.mode
        if mode and mode not in MODES:
            raise ConductorError(f"unknown mode {mode!r}; {suggest(mode, MODES)}")
        if mode:
            return mode, True, "you chose it"
        why = "you asked for no changes" if reading.no_changes else "guessed from the wording"
        return self._intent.mode(reading, role), reading.no_changes, why

    def _by_part(
        self, reading: Reading, judgement: Judgement, rules: Sequence[Rule], paths: Sequence[str]
    ) -> list[Pick]:
        """For each part of the task, the first rule that applies to it, else the ranking's choice."""
        roster, parts = self._registry.roles, judgement.parts
        if len(parts) < 2:
            by_rule = ruled(roster, rules, reading.wanted, paths)
            return by_rule or [self._ranked(part, reading.subject, judgement) for part in parts]
        picks = []
        for part in parts:
            by_rule = ruled(roster, rules, part.text, named_in(part.text, paths))
            picks += by_rule or [self._ranked(part, part.text, judgement)]
        named = named_in(reading.wanted, paths)
        return picks + ruled(roster, rules, "", [path for path in paths if path not in named])

    def _taught(self, reading: Reading, lessons: Sequence[Lesson]) -> list[Pick]:
        for text in (reading.wanted, reading.subject) if lessons else ():
            if lesson := nearest(lessons, text, self._ranker.rarity):
                why = f"taught.md line {lesson.line}: like {lesson.task[:80]!r}"
                return [Pick(self._registry.roles.get(name), why) for name in lesson.roles]
        return []

    def _ranked(self, part: Part, text: str, judgement: Judgement) -> Pick:
        standing = self._judge.standing(part.role, text, judgement.scores)
        why = f"fits {', '.join(standing.words) or 'the task'}"
        why += f" ({standing.capability})" if standing.capability else ""
        return Pick(self._ranker.roles[part.role], why, ranked=True)

    def _workflow(
        self, request: Request, reading: Reading, judgement: Judgement, rules: Sequence[Rule], stemmed: str
    ) -> tuple[Member | None, str]:
        roster = self._registry.workflows
        named = roster.get(request.workflow) if request.workflow else self._procedures.named(reading.prose)
        if named:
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

    def _is_path(self, word: str, rules: Sequence[Rule]) -> bool:
        """Whether a word with one slash, as `src/auth`, `and/or` and `/review` have, names a place here."""
        first, slash, rest = word.partition("/")
        if not (slash and rest.isalpha()) or any(rule.covers(word) for rule in rules):
            return True
        return os.path.lexists(self._project.root / (first or rest))

    def _relative(self, path: str) -> str:
        if os.path.isabs(path) or ".." in path:
            path = inside(self._project.root, path.replace("\0", "")) or path
        return path.replace("\\", "/").removeprefix("./")
