"""Routing a task and bundling it. Both are dry runs: they record nothing."""

import os
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from conductor_md.conductor.governing import Governing
from conductor_md.conductor.knowing import Knowing
from conductor_md.project.errors import FileError, Problem

if TYPE_CHECKING:
    from conductor_md.bundle.route import Bundle, Route
    from conductor_md.bundle.wording import Wording
    from conductor_md.routing.judging import Meaning
    from conductor_md.routing.lessons import Lesson
    from conductor_md.routing.router import Router
    from conductor_md.routing.rules import Rule
    from conductor_md.routing.selection import Standing

MAX_CHARS = 9_500


class Routing(Governing, Knowing):
    def route(
        self,
        task: str,
        *,
        paths: Sequence[str] = (),
        roles: Sequence[str] = (),
        mode: str | None = None,
        workflow: str | None = None,
        profile: str | None = None,
        strict: bool = True,
    ) -> "Route":
        """The mode, roles, workflow and gates for *task*.

        *paths* are files that it concerns, from the project's root. *roles*, *mode*, *workflow* and
        *profile* are the user's own choices. A mistake in ROUTING.md is an error, or without *strict*
        a note, and the other rules apply.
        """
        from conductor_md.bundle.route import Route
        from conductor_md.routing.selection import Request

        if strict:
            self._check_rules()
        _, broken = self._routing_rules
        router = self._router(profile)
        found = router.select(Request(task, paths, roles, mode, workflow), self._likely_files)
        assessment = self._assess(
            task,
            mode=found.mode,
            mode_chosen=found.mode_chosen,
            capabilities=[name for role in found.roles for name in role.capabilities],
            paths=found.paths,
            files=found.files,
            dependents=self._dependents(found.files) if found.files and found.mode == "execute" else (),
            profile=profile,
        )
        problems = (
            *broken,
            *assessment.problems,
            *router.problems,
            *self._lessons[1],
            *self._registry.problems,
        )
        notes = (*found.notes, *dict.fromkeys(map(self._located, problems)))
        gates = assessment.gates if found.kind in ("task", "unmatched", "follow-up") else ()
        fields = found._replace(notes=notes)
        return Route(task, *fields, gates, assessment.profile, assessment.tier, assessment.estimate)

    def bundle(
        self,
        task: "str | Route",
        *,
        paths: Sequence[str] = (),
        roles: Sequence[str] = (),
        mode: str | None = None,
        workflow: str | None = None,
        profile: str | None = None,
        max_chars: int = MAX_CHARS,
        known_roles: Collection[str] = (),
        extra: str = "",
    ) -> "Bundle":
        """The prompt for a task, or for a route already made, in at most *max_chars* characters and bytes.

        The instructions of *known_roles* are not sent again. *extra* is Markdown to include whole.
        """
        from conductor_md.bundle.compose import Material, compose
        from conductor_md.bundle.route import Bundle

        route = task
        if isinstance(route, str):
            route = self.route(route, paths=paths, roles=roles, mode=mode, workflow=workflow, profile=profile)
        notes, missing = self._context(
            route.task,
            mode=route.mode,
            roles=[role.id for role in route.roles],
            capabilities=[name for role in route.roles for name in role.capabilities[:2]],
            files=list(dict.fromkeys([*route.paths, *route.files])),
            wanted=route.context,
        )
        checklist = self._rules(profile or route.profile).checklist
        material = Material(
            self._registry, self.root, self._say, notes, missing, checklist, known_roles, extra
        )
        return Bundle(compose(route, material, max_chars), route)

    def explain(
        self, task: str, *, paths: Sequence[str] = (), profile: str | None = None
    ) -> tuple["Standing", ...]:
        """The five roles that rank best for *task*, before any rule, each with its evidence."""
        from conductor_md.routing.selection import Request

        return self._router(profile).standings(Request(task, paths))

    def _check_rules(self) -> None:
        for problem in self._routing_rules[1]:
            raise FileError(*problem[:4])

    def _router(self, profile: str | None) -> "Router":
        if profile not in self._routers:
            self._routers[profile] = self._new_router(profile, self._routing_rules[0])
        return self._routers[profile]

    def _new_router(self, profile: str | None, rules: Sequence["Rule"]) -> "Router":
        from conductor_md.routing.router import Router

        favoured = self._favoured(profile)
        return Router(self._project, self._registry, rules, self._lessons[0], favoured, self._meaning)

    @cached_property
    def _routers(self) -> dict[str | None, "Router"]:
        return {}

    @cached_property
    def _routing_rules(self) -> tuple[list["Rule"], list[Problem]]:
        from conductor_md.routing.rules import load_rules

        return load_rules(self._project, self._registry)

    @cached_property
    def _lessons(self) -> tuple[list["Lesson"], list[Problem]]:
        from conductor_md.routing.lessons import load_lessons

        return load_lessons(self._project, self._registry)

    @cached_property
    def _meaning(self) -> "Meaning | None":
        if not self._semantic:
            return None
        from conductor_md.routing.meaning import Similarity

        return Similarity(self._project, self._registry, self._options.progress)

    @cached_property
    def _say(self) -> "Wording":
        from conductor_md.bundle.wording import Wording

        return Wording(self._project, **self._command_words)

    @property
    def _command_words(self) -> dict[str, str]:
        """How a prompt spells a command, so that it finds the same libraries as this object."""
        options = ""
        if self._options.libraries:
            from shlex import quote

            options = "".join(f" --library {quote(folder.as_posix())}" for folder in self._options.libraries)
        return {"conductor": os.environ.get("CONDUCTOR_COMMAND", "conductor"), "options": options}

    def _located(self, problem: Problem) -> str:
        return str(problem._replace(path=problem.path.removeprefix(f"{self.root}{os.sep}")))
