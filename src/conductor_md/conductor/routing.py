"""Routing a task and bundling it. Both are dry runs: they record nothing."""

import os
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from conductor_md.conductor.governing import Governing
from conductor_md.conductor.knowing import Knowing
from conductor_md.project.errors import FileError, Problem
from conductor_md.project.files import stamp

if TYPE_CHECKING:
    from conductor_md.bundle.compose import Material, Reader
    from conductor_md.bundle.route import Bundle, Route
    from conductor_md.governance.policy import Rules
    from conductor_md.project.wording import Wording
    from conductor_md.routing.confidence import Meaning
    from conductor_md.routing.lessons import Lesson
    from conductor_md.routing.router import Router
    from conductor_md.routing.rules import Rule
    from conductor_md.routing.selection import Request, Standing

MAX_CHARS = 9_500


class Tables(NamedTuple):
    """ROUTING.md and taught.md, with what is wrong in each, as they were at `stamps`."""

    stamps: list[str]
    rules: list["Rule"]
    rule_problems: list[Problem]
    lessons: list["Lesson"]
    lesson_problems: list[Problem]


class Routing(Governing, Knowing):
    _kept_tables: Tables | None = None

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
        from conductor_md.routing.selection import Request

        request = Request(task, _several(paths), _several(roles), mode, workflow)
        return self._route(request, profile, strict=strict)

    def _route(self, request: "Request", profile: str | None = None, *, strict: bool = False) -> "Route":
        from conductor_md.bundle.route import Route
        from conductor_md.routing.parsing import check_task
        from conductor_md.routing.pasted import typed

        check_task(request.task)  # before any index is built for it
        tables, router = self._tables(strict=strict), self._router(profile)
        found = router.select(request, tables.rules, tables.lessons, self._likely_files)
        task = typed(request.task).text
        task = request.task if task in ("", request.task.strip()) else task
        mode = found.chat_mode
        assessment = self._assess(
            task,
            mode=mode,
            mode_chosen=found.mode_chosen,
            capabilities=[name for role in found.roles for name in role.capabilities],
            paths=found.paths,
            files=found.files,
            dependents=self._dependents(found.files) if found.files and mode == "execute" else (),
            profile=profile,
        )
        problems = (
            *tables.rule_problems,
            *assessment.problems,
            *router.problems,
            *tables.lesson_problems,
            *self._registry.problems,
        )
        notes = (*found.notes, *dict.fromkeys(map(self._located, problems)))
        is_talk = found.kind in ("chat", "off-topic") and found.turn == "none"
        return Route(
            task,
            **found._replace(notes=notes)._asdict(),
            gates=() if is_talk else assessment.gates,
            profile=assessment.profile,
            tier=assessment.tier,
            estimate=assessment.estimate,
        )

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

        It holds what a chat would put in force, which may be no role. The instructions of *known_roles* are
        not sent again. *extra* is Markdown to include whole.
        """
        from conductor_md.bundle.compose import Reader
        from conductor_md.bundle.route import Bundle

        route = task
        if isinstance(route, str):
            route = self.route(route, paths=paths, roles=roles, mode=mode, workflow=workflow, profile=profile)
        if self._say.problem:
            route = route._replace(notes=(*route.notes, self._located(self._say.problem)))
        return Bundle(self._brief(route, Reader(known_roles), extra, max_chars), route)

    def _brief(self, route: "Route", reader: "Reader", extra: str = "", cap: int = MAX_CHARS) -> str:
        """What *reader* does not know yet about *route*. Hooks and `bundle` both send this."""
        from conductor_md.bundle.compose import compose
        from conductor_md.bundle.offers import near_misses

        acted, rules = route.in_force(), self._rules(route.profile)
        files = list(dict.fromkeys([*route.paths, *route.files]))
        notes, missing = self._context(
            route.task,
            mode=acted.mode,
            roles=[role.id for role in acted.roles],
            capabilities=[name for role in acted.roles for name in role.capabilities[:2]],
            files=files,
            wanted=route.context,
            in_chat=reader.has_task,
        )
        offers = near_misses(route, self._router(None).specialists, self._registry.roles, self._say)
        # A chat gets the menu when it starts.
        offers += [] if reader.has_task or acted.roles or route.settled_by else [self._menu()]
        material = self._material(extra)._replace(
            notes=notes,
            missing=missing,
            checks=self._check_commands(rules, files) if acted.mode == "execute" else (),
            checklist=rules.checklist,
            offers=offers,
            reader=reader,
        )
        return compose(route, material, cap)

    def _material(self, extra: str = "") -> "Material":
        from conductor_md.bundle.compose import Material

        return Material(self._registry, self.root, self._say, self._router(None).stacks.uses, extra)

    def _menu(self) -> str:
        from conductor_md.bundle.offers import menu

        return menu(self._router(None).specialists.leaders(), self._registry.roles, self._say)

    def _check_commands(self, rules: "Rules", files: Sequence[str]) -> list[str]:
        """The commands that would verify a change to *files*, or to any file if none is known."""
        from conductor_md.verify.policy import load_check_policy

        checks = load_check_policy(self._project).checks
        due = (
            check for check in checks if check.command and check.scope.holds_in(rules.profile, rules.domain)
        )
        return list(dict.fromkeys(c.command for c in due if not files or any(map(c.scope.covers, files))))

    def explain(
        self, task: str, *, paths: Sequence[str] = (), profile: str | None = None
    ) -> tuple["Standing", ...]:
        """The five roles that rank best for *task*, before any rule, each with its evidence."""
        from conductor_md.routing.selection import Request

        return self._router(profile).standings(Request(task, _several(paths)))

    def _tables(self, *, strict: bool) -> Tables:
        """The tables as they are now, so that an edit counts on the next call of a long-lived object."""
        from conductor_md.routing import lessons, rules

        project, registry, kept = self._project, self._registry, self._kept_tables
        stamps = [stamp(f"{self.root}/.conductor/{name}") for name in (*rules.OWN_FILES, lessons.FILE)]
        if kept is None or kept.stamps != stamps:
            loaded = (*rules.load_rules(project, registry), *lessons.load_lessons(project, registry))
            kept = self._kept_tables = Tables(stamps, *loaded)
        if strict and kept.rule_problems:
            raise FileError(*kept.rule_problems[0][:4])
        return kept

    def _router(self, profile: str | None) -> "Router":
        from conductor_md.routing.router import Router

        if profile not in self._routers:
            self._routers[profile] = Router(
                self._project, self._registry, self._favoured(profile), self._meaning
            )
        return self._routers[profile]

    @cached_property
    def _routers(self) -> dict[str | None, "Router"]:
        return {}

    @cached_property
    def _meaning(self) -> "Meaning | None":
        if not self._semantic:
            return None
        from conductor_md.project.embedding import load_embedder

        load_embedder(self._project)  # says what is missing, before the import below can fail
        from conductor_md.routing.semantic import Similarity

        return Similarity(self._project, self._registry, self._options.progress)

    @cached_property
    def _say(self) -> "Wording":
        from conductor_md.project.wording import Wording

        return Wording(self._project, "bundle", **self._command_words)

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


def _several(names: Sequence[str]) -> list[str]:
    """A lone string is one name, not a name for each letter."""
    return [names] if isinstance(names, str) else list(map(os.fspath, names))
