"""Teaching the router: corrections, routing cards and new roles."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from conductor_md.planning import Planner
from conductor_md.project.errors import ConductorError, Problem, suggest
from conductor_md.project.markdown import canonical, read_document
from conductor_md.project.paths import inside
from conductor_md.project.root import Project
from conductor_md.project.wording import command_name
from conductor_md.registry.cards import OWN
from conductor_md.registry.registry import Member, Registry
from conductor_md.routing.language import Language
from conductor_md.routing.lessons import add_lesson
from conductor_md.routing.overrides import named
from conductor_md.routing.parsing import read_task
from conductor_md.tuning.lint import card_problems

CARDS_AT_ONCE = 25
FEWEST_EXAMPLES = 5


def teach(planner: Planner, task: str, roles: Sequence[str]) -> Path:
    found = [named(planner.registry.roles, name) for name in roles]
    if not found or (None in found and len(found) > 1):
        raise ConductorError("name the role that the task should go to, or only `none`")
    ids = [role.id if role else "none" for role in found]
    reading = read_task(task, Language(planner.workspace.project))
    # What a task rules out must not attract the tasks that ask for it.
    return add_lesson(planner.workspace.project, reading.subject if reading.excluded else task, ids)


def cards_prompt(planner: Planner, library: str | None = None) -> tuple[str, Path] | None:
    workspace = planner.workspace
    if not (roles := without_cards(planner.registry, library)[:CARDS_AT_ONCE]):
        return None
    stem = f"registry/cards/{roles[0].library.source.name}"
    names = (workspace.project.home / f"{stem}{f'-{n}' if n > 1 else ''}.md" for n in range(1, 10_000))
    file = next(name for name in names if not name.exists())
    if inside(workspace.root, file) is None:
        raise ConductorError(f"{file} leads outside the project")
    values = {
        "file": file.relative_to(workspace.root).as_posix(),
        "capabilities": ", ".join(planner.registry.cards.capabilities),
        "roles": "\n".join(f"- {role.id}: {role.item.description[:400]}" for role in roles),
    }
    return fill_template(
        workspace.project, "cards", **values, conductor=command_name(), options=planner.library_flags
    ), file


def check_cards(planner: Planner, library: str | None = None) -> tuple[Problem, ...]:
    planner.reload()
    problems = [*planner.registry.cards.problems, *card_problems(planner.registry)]
    for card in planner.registry.cards.decks[OWN].values():
        if card.examples < FEWEST_EXAMPLES:
            cause, remedy = f"{card.id} has {card.examples} examples", f"write {FEWEST_EXAMPLES} or more"
            problems.append(Problem(card.path, card.line, cause, remedy, "warning"))
    if bare := without_cards(planner.registry, library):
        cause = f"{len(bare)} roles have no card yet, starting with this one"
        problems.append(Problem(bare[0].value.path, 1, cause, "run `conductor cards` again", "warning"))
    return tuple(problems)


def scaffold(planner: Planner, name: str, description: str = "") -> Path:
    workspace = planner.workspace
    stem = canonical(name)
    if not stem.replace("-", "").isalnum() or len(stem) > 80:
        raise ConductorError("a role's name has up to 80 letters, digits, spaces and hyphens")
    path = workspace.project.home / "roles" / f"{stem}.md"
    if os.path.lexists(path) or inside(workspace.root, path) is None:
        raise ConductorError(f"{path} already exists, or leads outside the project")
    title = stem.replace("-", " ").title()
    about = " ".join(description.split()) or f"Handles {title.lower()} work."
    text = fill_template(workspace.project, "role", name=title, description=about)
    path.parent.mkdir(parents=True, exist_ok=True)
    quoted = f"description: {json.dumps(about, ensure_ascii=False)}"
    path.write_bytes(text.replace(f"description: {about}", quoted, 1).encode())
    planner.reload()
    return path


def without_cards(registry: Registry, library: str | None) -> list[Member]:
    names = {index.source.name for index in registry.libraries}
    if library and library not in names:
        raise ConductorError(f"there is no library {library!r}; {suggest(library, names)}")
    roles = registry.roles.active
    return [role for role in roles if not role.cards and library in (None, role.library.source.name)]


def fill_template(project: Project, title: str, **values: str) -> str:
    """The fenced text under *title* in session/prompts.md, with its braces filled in."""
    sections = (s for path in project.layers("session/prompts.md") for s in read_document(path).sections)
    fences = [b.text for s in sections if s.title.lower() == title for b in s.blocks if b.kind == "fence"]
    text = "\n".join(fences[-1].split("\n")[1:-1])
    return re.sub(r"\{(\w+)\}", lambda field: values.get(field[1], field[0]), text) + "\n"
