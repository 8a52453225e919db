"""From a request to a route with its gates, and from a route to a bundle. Nothing here records anything."""

import os
from collections.abc import Sequence
from functools import cached_property, partial
from shlex import quote
from typing import NamedTuple

from conductor_md.bundle.compose import Material, Reader, compose
from conductor_md.bundle.pieces import menu, near_misses
from conductor_md.bundle.route import Bundle, Route
from conductor_md.governance.policy import Rules
from conductor_md.planning.assessment import assess
from conductor_md.planning.context import dependents, find_files, gather
from conductor_md.project.embedding import load_embedder
from conductor_md.project.errors import FileError, Problem
from conductor_md.project.files import stamp
from conductor_md.project.wording import Wording
from conductor_md.registry.registry import Registry
from conductor_md.routing import lessons, rules
from conductor_md.routing.confidence import Meaning
from conductor_md.routing.lessons import Lesson
from conductor_md.routing.parsing import check_task
from conductor_md.routing.pasted import typed
from conductor_md.routing.router import Router
from conductor_md.routing.rules import Rule
from conductor_md.routing.selection import Request
from conductor_md.workspace import Workspace

MAX_CHARS = 9_500


class Tables(NamedTuple):
    """ROUTING.md and taught.md, with what is wrong in each, as they were at `stamps`."""

    stamps: list[str]
    rules: list[Rule]
    rule_problems: list[Problem]
    lessons: list[Lesson]
    lesson_problems: list[Problem]


class Planner:
    """The roles and the router of a workspace. Both are read when first needed, and kept until `reload`."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.reload()

    def reload(self) -> None:
        self._registry: Registry | None = None
        self._tables: Tables | None = None
        self._similarity: Meaning | None = None
        self._routers: dict[str | None, Router] = {}

    @property
    def registry(self) -> Registry:
        if self._registry is None:
            options = self.workspace.options
            self._registry = Registry(
                self.workspace.project, options.libraries, options.builtin, options.progress
            )
        return self._registry

    @cached_property
    def say(self) -> Wording:
        """The sentences of session/bundle.md."""
        return Wording(self.workspace.project, "bundle", options=self.library_flags)

    @property
    def library_flags(self) -> str:
        """What a command in a prompt needs to find the same libraries."""
        return "".join(
            f" --library {quote(folder.as_posix())}" for folder in self.workspace.options.libraries
        )

    def router(self, profile: str | None = None) -> Router:
        workspace = self.workspace
        if profile not in self._routers:
            self._routers[profile] = Router(
                workspace.project, self.registry, workspace.rules(profile).favours, self._meaning()
            )
        return self._routers[profile]

    def tables(self, *, strict: bool = False) -> Tables:
        """The tables as they are now, so that an edit counts on the next call of a long-lived object."""
        project, registry = self.workspace.project, self.registry
        stamps = [stamp(project.home / name) for name in (*rules.OWN_FILES, lessons.FILE)]
        if self._tables is None or self._tables.stamps != stamps:
            self._tables = Tables(
                stamps, *rules.load_rules(project, registry), *lessons.load_lessons(project, registry)
            )
        if strict and self._tables.rule_problems:
            raise FileError(*self._tables.rule_problems[0][:4])
        return self._tables

    def route(self, request: Request, profile: str | None = None, *, strict: bool = True) -> Route:
        """Without *strict*, a mistake in ROUTING.md is a note, and the other rules apply."""
        check_task(request.task)  # before any index is built for it
        workspace, tables, router = self.workspace, self.tables(strict=strict), self.router(profile)
        found = router.select(request, tables.rules, tables.lessons, partial(find_files, workspace))
        task = typed(request.task).text
        task = request.task if task in ("", request.task.strip()) else task
        assessment = assess(
            workspace,
            task,
            mode=found.chat_mode,
            mode_chosen=found.mode_chosen,
            capabilities=[name for role in found.roles for name in role.capabilities],
            paths=found.paths,
            files=found.files,
            dependents=dependents(workspace, found.files) if found.chat_mode == "execute" else (),
            profile=profile,
        )
        problems = (*tables.rule_problems, *assessment.problems, *router.problems, *tables.lesson_problems)
        notes = (*found.notes, *dict.fromkeys(map(self._located, (*problems, *self.registry.problems))))
        is_talk = found.kind in ("chat", "off-topic") and found.turn == "none"
        return Route(
            task,
            **found._replace(notes=notes)._asdict(),
            gates=() if is_talk else assessment.gates,
            profile=assessment.profile,
            tier=assessment.tier,
            estimate=assessment.estimate,
        )

    def bundle(self, route: Route, reader: Reader, extra: str = "", cap: int = MAX_CHARS) -> Bundle:
        """The `brief` with its route, which also notes a mistake in session/bundle.md."""
        if self.say.problem:
            route = route._replace(notes=(*route.notes, self._located(self.say.problem)))
        return Bundle(self.brief(route, reader, extra, cap), route)

    def brief(self, route: Route, reader: Reader, extra: str = "", cap: int = MAX_CHARS) -> str:
        """What *reader* does not know yet about *route*, with *extra* included whole."""
        acted, policy = route.in_force(), self.workspace.rules(route.profile)
        files = list(dict.fromkeys([*route.paths, *route.files]))
        notes, missing = gather(
            self.workspace,
            route.task,
            mode=acted.mode,
            roles=[role.id for role in acted.roles],
            capabilities=[name for role in acted.roles for name in role.capabilities[:2]],
            files=files,
            wanted=route.context,
            in_chat=reader.has_task,
        )
        offers = near_misses(route, self.router().specialists, self.registry.roles, self.say)
        # A chat gets the menu when it starts.
        offers += [] if reader.has_task or acted.roles or route.settled_by else [self.menu()]
        material = self.material(extra)._replace(
            notes=notes,
            missing=missing,
            checks=self._check_commands(policy, files) if acted.mode == "execute" else (),
            checklist=policy.checklist,
            offers=offers,
            reader=reader,
        )
        return compose(route, material, cap)

    def material(self, extra: str = "") -> Material:
        return Material(self.registry, self.workspace.root, self.say, self.router().stacks.uses, extra)

    def menu(self) -> str:
        return menu(self.router().specialists.leaders(), self.registry.roles, self.say)

    def _check_commands(self, policy: Rules, files: Sequence[str]) -> list[str]:
        """The commands that would verify a change to *files*, or to any file if none is known."""
        checks = self.workspace.check_policy.checks
        due = (c for c in checks if c.command and c.scope.holds_in(policy.profile, policy.domain))
        return list(dict.fromkeys(c.command for c in due if not files or any(map(c.scope.covers, files))))

    def _meaning(self) -> Meaning | None:
        workspace = self.workspace
        if self._similarity is None and workspace.semantic:
            load_embedder(workspace.project)  # says what is missing, before the import below can fail
            from conductor_md.routing.semantic import Similarity

            self._similarity = Similarity(workspace.project, self.registry, workspace.options.progress)
        return self._similarity

    def _located(self, problem: Problem) -> str:
        return str(problem._replace(path=problem.path.removeprefix(f"{self.workspace.root}{os.sep}")))
