"""Tuning routing without code: corrections, cards, new roles and a team's own cases."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from conductor_md.conductor.catalogue import Catalogue
from conductor_md.project.errors import ConductorError, Problem
from conductor_md.project.paths import inside

if TYPE_CHECKING:
    from conductor_md.registry.registry import Member

CARDS_AT_ONCE = 25
FEWEST_EXAMPLES = 5


class Trial(NamedTuple):
    """One case: how it is routed `now`, how it was `before` ROUTING.md was edited, and its `faults`."""

    line: int
    task: str
    now: str
    before: str | None
    faults: tuple[str, ...]


class Tuning(Catalogue):
    def teach(self, task: str, roles: Sequence[str]) -> Path:
        """Send tasks like *task* to *roles*, or to "none", from now on. Returns the file that says so."""
        from conductor_md.routing.language import Language
        from conductor_md.routing.lessons import add_lesson
        from conductor_md.routing.overrides import named
        from conductor_md.routing.parsing import read_task

        found = [named(self._registry.roles, name) for name in ([roles] if isinstance(roles, str) else roles)]
        if not found or (None in found and len(found) > 1):
            raise ConductorError("name the role that the task should go to, or only `none`")
        ids = [role.id if role else "none" for role in found]
        reading = read_task(task, Language(self._project))
        # What a task rules out must not attract the tasks that ask for it.
        return add_lesson(self._project, reading.subject if reading.excluded else task, ids)

    def evaluate(
        self, cases: str | os.PathLike[str] | None = None, *, since: str = "HEAD"
    ) -> tuple[Trial, ...]:
        """Route a team's *cases*, with today's ROUTING.md and with that of the commit *since*."""
        from conductor_md.routing import cases as case_files
        from conductor_md.routing.history import rules_at
        from conductor_md.routing.selection import Request, Selection

        def summary(found: Selection) -> str:
            roles = ", ".join(role.id for role in found.roles) or "no role"
            return " + ".join(filter(None, [roles, found.workflow, *found.context]))

        path = Path(cases or self._project.home / case_files.FILE)
        if not cases and not path.exists():
            raise ConductorError(f"write your cases in {path}, as a table with the columns Task and Role")
        tables, router = self._tables(strict=True), self._router(None)
        old = rules_at(self._project, self._registry, since)
        trials = []
        for case in case_files.read_cases(path, self._registry):
            # The code map is left out: it may be missing in CI, and the result must be the same there.
            request = Request(case.task, case.paths)
            now = router.select(request, tables.rules, tables.lessons, lambda *_: ())
            then = None if old is None else router.select(request, old, tables.lessons, lambda *_: ())
            before = summary(then) if then else None
            faults = case.faults([role.id for role in now.roles], now.mode, now.workflow)
            trials.append(Trial(case.line, case.task, summary(now), before, tuple(faults)))
        return tuple(trials)

    def cards_prompt(self, library: str | None = None) -> tuple[str, Path] | None:
        """A prompt for writing cards for the next roles that have none, and the file that they belong in."""
        from conductor_md.routing.prompts import fill_template

        if not (roles := self._without_cards(library)[:CARDS_AT_ONCE]):
            return None
        stem = f"registry/cards/{roles[0].library.source.name}"
        names = (self._project.home / f"{stem}{f'-{n}' if n > 1 else ''}.md" for n in range(1, 10_000))
        file = next(name for name in names if not name.exists())
        if inside(self.root, file) is None:
            raise ConductorError(f"{file} leads outside the project")
        values = {
            "file": file.relative_to(self.root).as_posix(),
            "capabilities": ", ".join(self._registry.cards.capabilities),
            "roles": "\n".join(f"- {role.id}: {role.item.description[:400]}" for role in roles),
        }
        return fill_template(self._project, "cards", **values, **self._command_words), file

    def check_cards(self, library: str | None = None) -> tuple[Problem, ...]:
        """What is wrong with the project's cards. Thin cards, and roles that have none, are warnings."""
        from conductor_md.registry.card_index import OWN
        from conductor_md.registry.lint import card_problems

        self._forget_roles()
        problems = [*self._registry.cards.problems, *card_problems(self._registry)]
        for card in self._registry.cards.decks[OWN].values():
            if card.examples < FEWEST_EXAMPLES:
                cause, remedy = f"{card.id} has {card.examples} examples", f"write {FEWEST_EXAMPLES} or more"
                problems.append(Problem(card.path, card.line, cause, remedy, "warning"))
        if bare := self._without_cards(library):
            cause = f"{len(bare)} roles have no card yet, starting with this one"
            problems.append(Problem(bare[0].value.path, 1, cause, "run `conductor cards` again", "warning"))
        return tuple(problems)

    def scaffold(self, name: str, description: str = "") -> Path:
        """Scaffold a role in .conductor/roles/ and return its file. An existing one is never overwritten."""
        import json

        from conductor_md.project.markdown import canonical
        from conductor_md.routing.prompts import fill_template

        stem = canonical(name)
        if not stem.replace("-", "").isalnum() or len(stem) > 80:
            raise ConductorError("a role's name has up to 80 letters, digits, spaces and hyphens")
        path = self._project.home / "roles" / f"{stem}.md"
        if os.path.lexists(path) or inside(self.root, path) is None:
            raise ConductorError(f"{path} already exists, or leads outside the project")
        title = stem.replace("-", " ").title()
        about = " ".join(description.split()) or f"Handles {title.lower()} work."
        text = fill_template(self._project, "role", name=title, description=about)
        path.parent.mkdir(parents=True, exist_ok=True)
        quoted = f"description: {json.dumps(about, ensure_ascii=False)}"
        path.write_bytes(text.replace(f"description: {about}", quoted, 1).encode())
        self._forget_roles()
        return path

    def _without_cards(self, library: str | None) -> list["Member"]:
        from conductor_md.project.errors import suggest

        names = {index.source.name for index in self._registry.libraries}
        if library and library not in names:
            raise ConductorError(f"there is no library {library!r}; {suggest(library, names)}")
        roles = self._registry.roles.active
        return [role for role in roles if not role.cards and library in (None, role.library.source.name)]
