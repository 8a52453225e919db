"""Mistakes in a project's Markdown, also those that only make a file mean less than its author meant."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from conductor_md.context.codemap.files import load_kinds
from conductor_md.context.knowledge import Knowledge
from conductor_md.context.memory import load_records
from conductor_md.planning import Planner
from conductor_md.project.errors import FileError, Problem, suggest
from conductor_md.project.markdown import read_document
from conductor_md.project.misplaced import misplaced
from conductor_md.project.paths import inside
from conductor_md.project.secrets import load_secrets
from conductor_md.registry.cards import OWN
from conductor_md.registry.fallbacks import GENERALIST, USER, Fallbacks
from conductor_md.registry.model import PROJECT
from conductor_md.registry.registry import Member, Registry
from conductor_md.tasks.evidence import check_problems
from conductor_md.usage.prices import Prices

_ROLE_KEYS: tuple[str, ...] = ("capabilities", "division", "fallback", "generalist", "tools", "triggers")
_WORKFLOW_KEYS = ("extends", "mode", "parameters", "steps", "triggers")
_FOLDER_KEYS = {"business": ("capabilities",), "decisions": ("paths", "roles", "supersedes")}


def lint(planner: Planner) -> tuple[Problem, ...]:
    workspace, registry, tables = planner.workspace, planner.registry, planner.tables()
    project, fallbacks = workspace.project, Fallbacks(registry)
    wanted = [name for rule in tables.rules for name in rule.context]
    capabilities = sorted({name for role in registry.roles.active for name in role.capabilities})
    found = (
        *registry.problems,
        *(p for role in registry.roles.by_id.values() for p in _role_problems(role, registry, fallbacks)),
        *card_problems(registry),
        *tables.rule_problems,
        *tables.lesson_problems,
        *planner.router().problems,
        *Knowledge(project).problems(wanted, capabilities),
        *load_records(project)[1],
        load_kinds(project).problem,
        *workspace.policy_problems(),
        *_misplaced_in_prose(planner),
        *check_problems(workspace),
        Prices(project).problem,
        planner.say.problem,
    )
    links = {problem.path: problem for problem in project.links_out()}  # each is named once
    return tuple(dict.fromkeys(links.get(problem.path, problem) for problem in found if problem))


def card_problems(registry: Registry) -> Iterator[Problem]:
    known = registry.cards.capabilities
    members = (*registry.roles.by_id.values(), *registry.workflows.by_id.values())
    used = {card.number for member in members for card in member.cards}
    for card in registry.cards.entries:
        for name in filter(None, (*card.capabilities, card.family, card.fallback)):
            if name not in known and name != GENERALIST:
                yield Problem(card.path, card.line, f"unknown capability {name!r}", suggest(name, known))
        if card.deck == OWN and card.number not in used and card.id != "no-workflow":
            roster = registry.workflows if card.is_workflow else registry.roles
            cause, remedy = roster.complaint(card.id)
            if not card.is_workflow and registry.workflows.find(card.id):
                remedy = "cards for workflows go in a file called workflows.md"
            elif found := roster.find(card.id):
                cause, remedy = f"the heading {card.id!r} is no id", f"write `## {found[0].id}`"
            yield Problem(card.path, card.line, cause, remedy)


def _misplaced_in_prose(planner: Planner) -> Iterator[Problem]:
    """These files are free text, so only what stands before their first heading is taken for a setting."""
    project, registry = planner.workspace.project, planner.registry
    files: dict[Path, tuple[str, ...]] = {
        path: keys for folder, keys in _FOLDER_KEYS.items() for path in project.files(folder)
    }
    for roster, keys in ((registry.roles, _ROLE_KEYS), (registry.workflows, _WORKFLOW_KEYS)):
        files |= {Path(m.value.path): keys for m in roster.active if m.library.source.name == PROJECT}
    is_secret = load_secrets(project).is_secret_file
    for path, keys in files.items():
        if path.suffix == ".md" and not is_secret(inside(project.root, path) or ""):
            with suppress(FileError):  # whoever loads the file says what is wrong with it
                document = read_document(path)
                opening = tuple(section for section in document.sections if not section.level)
                found = misplaced(document._replace(sections=opening), keys)
                yield from (problem._replace(severity="warning") for problem in found)


def _role_problems(role: Member, registry: Registry, fallbacks: Fallbacks) -> Iterator[Problem]:
    def at(key: str, cause: str, remedy: str, severity: str = "error") -> Problem:
        path = role.library.source.folder / role.item.file
        return Problem(str(path), role.library.line(role.item, key), cause, remedy, severity)

    known = registry.cards.capabilities
    for name in role.item.capabilities:
        if name not in known:
            yield at("capabilities", f"unknown capability {name!r}", suggest(name, known), "warning")
    for name in role.item.fallback:
        if name.lower() != USER and not fallbacks.meant(role, name):
            yield at("fallback", *registry.roles.complaint(name))
    if role.item.fallback and fallbacks.loops(role):
        yield at(
            "fallback", "the fallbacks lead back to this role", "end the chain at a generalist or `user`"
        )
    if not role.item.description and role.library.source.name == PROJECT:
        yield at("name", "the role has no description", "add one; routing reads it", "warning")
