"""Who holds a task: the agent's own pick, a hand-off (session/HANDOFF.md), and the user's override."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from conductor_md.bundle.checklist import Need, role_piece
from conductor_md.bundle.pieces import gist
from conductor_md.governance.action_gates import grant_for
from conductor_md.governance.decision import GATES
from conductor_md.planning import MAX_CHARS, Planner
from conductor_md.project.errors import ConductorError, FileError, known_name, suggest
from conductor_md.project.markdown import read_document
from conductor_md.project.paths import inside
from conductor_md.project.root import Project
from conductor_md.project.values import plain, violations
from conductor_md.registry.fallbacks import Fallbacks
from conductor_md.routing.overrides import CHOSEN
from conductor_md.routing.selection import Request
from conductor_md.session.state import MODES, Task
from conductor_md.tasks.approvals import signature, unblock
from conductor_md.tasks.checkpoints import checkpoint
from conductor_md.tasks.notes import propose_rule
from conductor_md.workspace import Workspace

_HEADINGS = {
    "state": "state",
    "files": "files",
    "constraints": "constraints",
    "acceptance criteria": "criteria",
}


class Loaded(NamedTuple):
    """The `role` that was loaded, or else the ids that a search `found`. `text` is for the agent."""

    role: str | None
    found: tuple[str, ...]
    text: str


def load_role(planner: Planner, words: str) -> Loaded:
    roster, say = planner.registry.roles, planner.say
    if not roster.find(words):
        found = tuple(
            standing.id for standing in planner.router().standings(Request(words)) if standing.words
        )
        lines = [f"- {id}: {gist(roster.get(id).item.description)}" for id in found]
        return Loaded(None, found, "\n".join([say("roles found" if found else "no role found"), *lines]))
    role, task = roster.get(words), planner.workspace.log.task()
    if task and not _take_role(planner, task, role.id):
        raise ConductorError(f"only the user may change this task's role ({task.settled_by})")
    may_forbid = bool(task and task.grant.enforced)
    need = Need(task.text if task else "", True, may_forbid, planner.router().stacks.uses)
    return Loaded(role.id, (), role_piece(role, roster, role.item.name, need, say)(MAX_CHARS))


def follow_pick(planner: Planner, name: str) -> None:
    """A role that the agent loads is the current task's role."""
    log = planner.workspace.log
    task = log.task()
    if task and not log.is_step(task) and len(found := planner.registry.roles.find(name)) == 1:
        _take_role(planner, task, found[0].id)


def hand_off(
    planner: Planner,
    to: str,
    *,
    state: str,
    files: Iterable[str],
    constraints: Iterable[str],
    criteria: Iterable[str],
    task: str | None = None,
) -> Task:
    workspace = planner.workspace
    current = workspace.task(task)
    if current.status != "OPEN":
        raise ConductorError(f"the task {current.id} is {current.status}, so it cannot be handed off")
    if not to.strip():
        raise ConductorError("the hand-off names no role to take the task")
    role = planner.registry.role(to)
    grant = grant_for(current.mode, current.mode_chosen, role.read_only, True, current.grant)
    data: dict[str, Any] = {"task": current.id, "from": next(iter(current.roles), None), "to": role.id}
    data |= {"state": state.strip(), "files": list(files), "constraints": list(constraints)}
    data |= {"criteria": list(criteria), "roles": [role.id], "grant": plain(grant)}
    check_handoff(workspace.project, data)
    workspace.log.of(current.session).append("handed_off", data)
    return workspace.task(current.id)


def override(
    planner: Planner,
    *,
    why: str,
    roles: Iterable[str] = (),
    mode: str | None = None,
    profile: str | None = None,
    gates: Iterable[str] = (),
    task: str | None = None,
    by: str | None = None,
) -> Task:
    workspace = planner.workspace
    lifted = [known_name("gate", gate, GATES) for gate in gates]
    chosen = [planner.registry.role(name) for name in roles]
    if not (lifted or chosen or mode or profile):
        raise ConductorError("name what to override: a role, a mode, a profile or a gate")
    if not why.strip():
        raise ConductorError("an override needs a reason")
    current = workspace.task(task)
    data: dict[str, Any] = {
        "task": current.id,
        "text": current.text,
        "gates": lifted,
        **signature(by, why),
    }
    if profile:
        data["profile"] = workspace.rules(profile).profile
    if mode:
        data |= {"mode": known_name("mode", mode, MODES), "mode_chosen": True}
    if chosen:
        data |= {"roles": [role.id for role in chosen], "settled_by": CHOSEN}
    if mode or chosen:
        modes = data.get("mode", current.mode), bool(mode) or current.mode_chosen
        reading = bool(chosen) and all(role.read_only for role in chosen) and data.get("mode") != "execute"
        data["grant"] = grant_for(*modes, reading, True, current.grant)
    workspace.log.of(current.session).append("override_made", data)
    if "loop" in lifted:
        unblock(workspace, current)
    if chosen and chosen[0].id not in current.roles[:1]:
        propose_rule(workspace, chosen[0].id)
    if data.get("mode") == "execute":
        checkpoint(workspace, current.id)
    return workspace.task(current.id)


def accept_plan(workspace: Workspace, host: str) -> None:
    """The user has accepted a plan in the host's own plan mode, which is as good as "go ahead"."""
    if workspace.log.is_discussing():
        override(Planner(workspace), mode="execute", why=f"accepted the plan in {host}")


def _take_role(planner: Planner, task: Task, id: str) -> bool:
    """Make the agent's own pick the role of *task*, unless a person decided on another.

    The grant stays as it is, so a role is no way round a ban.
    """
    if id in task.roles or task.settled_by:
        return id in task.roles
    chain = Fallbacks(planner.registry).chain(planner.registry.roles.get(id))
    planner.workspace.log.of(task.session).append(
        "role_picked", {"task": task.id, "roles": [id], "fallbacks": [id, *chain]}
    )
    return True


def read_handoff(path: Path) -> dict[str, Any]:
    """The arguments for `Conductor.hand_off` that a filled-in template holds."""
    document = read_document(path)
    document.check_format()
    found: dict[str, Any] = {"to": str(document.meta.get("to", ""))}
    for section in document.sections:
        if section.level < 2:
            continue
        if (field := _HEADINGS.get(section.title.lower())) is None:
            remedy = suggest(section.title, _HEADINGS)
            raise FileError(path, section.line, f"unknown heading {section.title!r}", remedy)
        if field == "state":
            found[field] = "\n".join(block.text for block in section.blocks if block.kind != "comment")
        else:
            lines = [cell.text for cell in section.bullets() or section.lines() if cell.text.strip(" -*")]
            found[field] = [line.strip("` ") for line in lines] if field == "files" else lines
    for heading, field in _HEADINGS.items():
        if field not in found:
            raise FileError(
                path, 1, f"the hand-off has no {heading!r} section", f"add `## {heading.capitalize()}`"
            )
    return found


def check_handoff(project: Project, data: dict[str, Any]) -> None:
    """Refuse a hand-off that the next role could not act on."""
    faults = [
        f"{key}: {remedy}" if remedy else cause
        for key, cause, remedy in violations(data, project.kit / "session/schemas/handed_off.json")
    ]
    for file in data["files"]:
        if inside(project.root, file) is None or not (project.root / file).exists():
            faults.append(f"files: {file} is not in the project")
    if faults:
        raise ConductorError(f"the hand-off is incomplete: {'; '.join(faults)}")
