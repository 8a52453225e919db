"""Routing one prompt: its roles, mode and workflow, and what it means in its chat."""

import os
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from conductor_md.project.errors import ConductorError, suggest
from conductor_md.project.paths import inside
from conductor_md.project.root import Project
from conductor_md.registry.fallbacks import Fallbacks
from conductor_md.registry.model import BUILT_IN
from conductor_md.registry.registry import Member, Registry
from conductor_md.routing.confidence import CONFIDENT, Judge, Judgement, Meaning
from conductor_md.routing.forecast import (
    ASKS_FOR_WORKFLOW,
    MAY_WANT_WORKFLOW,
    NEW_TASK_BY_RULE,
    Forecast,
    Forecaster,
    Turn,
)
from conductor_md.routing.intent import Intent
from conductor_md.routing.language import Language
from conductor_md.routing.lessons import Lesson
from conductor_md.routing.overrides import CHOSEN, Pick, chosen
from conductor_md.routing.parsing import Reading, read_task
from conductor_md.routing.picking import Evidence, Picker, Specialists
from conductor_md.routing.query import build_query
from conductor_md.routing.ranking import Ranker
from conductor_md.routing.rules import Rule, stemmed_text
from conductor_md.routing.selection import Choice, Current, Request, Selection, Standing
from conductor_md.routing.stacks import Stacks
from conductor_md.routing.workflows import Fit, Procedures
from conductor_md.session.state import MODES

SHORTLIST = 5
NOTHING_FITS = "No role here fits this task."
LikelyFiles = Callable[[str, Sequence[str]], tuple[str, ...]]


class Mode(NamedTuple):
    """Only a mode that the user has `chosen` forbids anything. A chat may hold another than the guess."""

    name: str
    why: str
    chosen: bool = False
    in_chat: str = ""


class Router:
    def __init__(
        self,
        project: Project,
        registry: Registry,
        favoured: Collection[str] = (),
        meaning: Meaning | None = None,
    ) -> None:
        self._project, self._registry = project, registry
        self.language, self.stacks = Language(project), Stacks(project)
        self.problems = [problem for problem in (self.language.problem, self.stacks.problem) if problem]
        self._fallbacks = Fallbacks(registry)
        self._ranker = Ranker(registry, self._fallbacks, self.stacks.absent, favoured)
        self._intent = Intent(registry.cards)
        self.judge = Judge(self._ranker, self._intent, self.stacks, meaning)
        self._procedures = Procedures(registry, self.language)
        self._forecaster = Forecaster(project, registry.cards, self._intent)
        self.specialists = Specialists(registry, self._fallbacks, self._forecaster, self.stacks.absent)
        self._picker = Picker(registry.roles, self._ranker, self.judge, self.specialists)

    def select(
        self, request: Request, rules: Sequence[Rule], lessons: Sequence[Lesson], likely_files: LikelyFiles
    ) -> Selection:
        reading = read_task(request.task, self.language)
        if request.mode and request.mode.lower() not in MODES:
            raise ConductorError(f"unknown mode {request.mode.lower()!r}; {suggest(request.mode, MODES)}")
        if self._is_foreign_command(request, reading):
            name = "ask" if reading.no_changes else "execute"
            return Selection(
                "command", name, reading.no_changes, "another tool's command", acts=False, chat_mode=name
            )
        given = [self._relative(path) for path in (*request.paths, *filter(None, [reading.pointed_at]))]
        mentioned = (path for path in map(self._relative, reading.paths) if self._is_path(path, rules))
        paths = tuple(dict.fromkeys([*given, *mentioned]))
        judgement = self.judge.judge(reading, given)
        forecast = self._forecaster.forecast(reading, judgement, request.current)
        is_work = judgement.kind in ("task", "unmatched") or bool(request.current)
        files = likely_files(reading.typed, paths) if is_work else ()
        stemmed = stemmed_text(reading.wanted)
        applied = [rule for rule in rules if rule.applies(stemmed, paths or files[:1])]

        picks, notes = chosen(self._registry.roles, request.roles, reading, self._project.root)
        present = request.current.roles if request.current else ()
        evidence = Evidence(reading, judgement, forecast, paths, files, present)
        picks, instead = (picks, []) if picks else self._picker.pick(evidence, rules, lessons)
        fit = self._workflow(request, reading, judgement, forecast, applied)
        turn = turn_of(forecast, reading, request.current, [*picks, *instead], fit)
        roles = self._choices(picks)
        guess = self._intent.mode(reading, roles[0].id.rpartition("/")[2] if roles else "")
        mode = mode_of(request, reading, forecast, turn, guess)

        settled = [pick for pick in picks if pick.settled]
        acts = turn != "none" and bool(roles) and any(pick.sure for pick in picks)
        confidence = 1.0 if picks and picks == settled else judgement.confidence
        ranked = [self._ranker.roles[n].id for n in judgement.scores.best(SHORTLIST)]
        leading = [pick.role.id for pick in picks if pick.role and (pick.sure or len(picks) == 1)]
        kind = "task" if picks or fit else judgement.kind
        return Selection(
            kind,
            mode.name,
            mode.chosen,
            mode.why,
            roles=roles,
            confident=confidence >= CONFIDENT,
            confidence=round(confidence, 2),
            candidates=tuple(dict.fromkeys([*leading, *ranked]))[:SHORTLIST],
            workflow=fit and fit.workflow.id,
            workflow_why=fit.why if fit else "",
            paths=paths,
            files=files,
            context=tuple(dict.fromkeys(name for rule in applied for name in rule.context)),
            notes=(*notes, self._nothing_fits(judgement)) if kind == "unmatched" else tuple(notes),
            turn=turn,
            acts=acts,
            instead=self._choices(instead) if turn != "none" else (),
            chat_mode=mode.in_chat or mode.name,
            workflow_asked=bool(fit and fit.asked),
            workflow_offered=bool(fit) and forecast.procedure >= MAY_WANT_WORKFLOW,
            settled_by=settled[0].why if settled else "",
        )

    def standings(self, request: Request) -> tuple[Standing, ...]:
        """The best candidates by ranking alone, each with its evidence."""
        reading = read_task(request.task, self.language)
        scores = self.judge.judge(reading, [self._relative(path) for path in request.paths]).scores
        return tuple(self.judge.standing(n, reading.subject, scores) for n in scores.best(SHORTLIST))

    def _workflow(
        self,
        request: Request,
        reading: Reading,
        judgement: Judgement,
        forecast: Forecast,
        rules: Sequence[Rule],
    ) -> Fit | None:
        roster, statements = self._registry.workflows, reading.statements
        if request.workflow:
            return Fit(roster.get(request.workflow), CHOSEN, asked=True)
        is_question = forecast.sure_mode("new") == "ask" and not reading.typed.startswith("/")
        if workflow := self._procedures.named(statements):
            return Fit(workflow, "you named it") if is_question else Fit(workflow, CHOSEN, asked=True)
        affirmed = "\n".join(statements)
        for rule in (rule for rule in rules if rule.workflow):
            if not rule.keyword_in(stemmed_text(reading.wanted)) or rule.keyword_in(stemmed_text(affirmed)):
                return Fit(roster.get(rule.workflow), f"ROUTING.md line {rule.line}", asked=not rule.hint)
        if judgement.kind in ("chat", "follow-up"):
            return None
        # Pasted text says what the task is about, never which procedure to follow.
        plain = not (reading.pasted or reading.no_changes or reading.negates)
        query = judgement.query if plain else build_query(affirmed)
        fit = self._procedures.fitting(query, statements, max(judgement.scores.cards))
        asked = bool(fit and not is_question and (fit.asked or forecast.procedure >= ASKS_FOR_WORKFLOW))
        return fit and fit._replace(asked=asked)

    def _is_foreign_command(self, request: Request, reading: Reading) -> bool:
        """Whether the prompt calls a command of the host or of another tool, which brings its own words."""
        name = reading.command
        if not name or request.roles or request.workflow or request.mode:
            return False
        return len(self._registry.workflows.find(name)) != 1 and not os.path.lexists(
            self._project.root / name
        )

    def _choices(self, picks: Sequence[Pick]) -> tuple[Choice, ...]:
        return tuple({pick.role.id: self._choice(pick.role, pick) for pick in picks if pick.role}.values())

    def _choice(self, role: Member, pick: Pick) -> Choice:
        roster = self._registry.roles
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
        note = f"{NOTHING_FITS} `conductor scaffold NAME` starts one for the project"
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


def turn_of(
    forecast: Forecast, reading: Reading, current: Current | None, picks: Sequence[Pick], fit: Fit | None
) -> Turn:
    ours = current.roles if current else ()
    others = [pick for pick in picks if pick.sure and pick.role and pick.role.id not in ours]
    if (fit and fit.asked) or any(pick.why == CHOSEN for pick in others):
        return "new"
    turn = forecast.turn(current, another_role=bool(others))
    if turn == "none" and (reading.no_changes or reading.mode):  # a ban needs a task to hold for
        return "continue" if current else "new"
    if not any(map(str.isalnum, reading.typed)):
        return "continue" if current else "none"
    by_rule = any(pick.settled for pick in others) and (turn == "none" or forecast.new >= NEW_TASK_BY_RULE)
    return "new" if by_rule else turn


def mode_of(request: Request, reading: Reading, forecast: Forecast, turn: Turn, guess: str) -> Mode:
    """*guess* is the likeliest mode of the line taken alone."""
    current = request.current
    if chosen := (request.mode.lower() if request.mode else reading.mode):
        return Mode(chosen, CHOSEN, chosen=True)
    if reading.no_changes:
        return Mode(guess, "you asked for no changes", chosen=True)
    sure = forecast.sure_mode(turn)
    if current and current.banned:
        if forecast.asks_for_change(reading):
            return Mode("execute", "you asked for a change")
        return Mode(
            current.mode if sure == "execute" else sure, "you asked for no changes earlier", chosen=True
        )
    if current and turn == "none" and not forecast.asks_for_change(reading):
        return Mode(current.mode, "as before")
    return Mode(guess, "guessed from the wording", in_chat=sure)
