"""Starting a task, changing it, taking it up again, and recording its end."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from conductor_md.bundle.route import Route
from conductor_md.governance.action_gates import grant_for, writable_globs
from conductor_md.governance.decision import Decision, combined, holds_of, standing
from conductor_md.governance.sensitivity import Change, is_typo_fix, sensitive_subjects
from conductor_md.planning import Planner
from conductor_md.planning.assessment import assess, failures, is_urgent
from conductor_md.project.errors import ConductorError
from conductor_md.routing.selection import Request
from conductor_md.session.events import digest
from conductor_md.session.log import Log
from conductor_md.session.state import Ending, Grant, Task, TaskStatus
from conductor_md.tasks import checkpoints
from conductor_md.tasks.approvals import WAIVER, refer_task
from conductor_md.workspace import Workspace

KEPT_CHARS = 20_000
PATHS_RECORDED = 500
EVENTS_READ = 400


class Started(NamedTuple):
    """`decision` sums up the route's gates. Until it allows, `gate` lets the task change nothing."""

    task: Task
    route: Route
    decision: Decision


def start(
    planner: Planner,
    task: str | Route,
    *,
    roles: Iterable[str] = (),
    mode: str | None = None,
    paths: Iterable[str] = (),
    writable: Iterable[str] = (),
    criteria: Iterable[str] = (),
    parent: str | None = None,
    call: str | None = None,
    checkpoint: bool = True,
) -> Started:
    """`Conductor.start` describes the arguments."""
    workspace = planner.workspace
    above, roles = workspace.task(parent) if parent else None, tuple(roles)
    if above and above.status != "OPEN":
        raise ConductorError(f"the parent {above.id} is {above.status}; `conductor resume` it first")
    if not (task if isinstance(task, str) else task.task).strip():
        raise ConductorError("the task is empty; say what is to be done")
    if workspace.log.state().get("ended"):
        workspace.start_session()  # before routing, which looks at the session's spend
    profile = above.profile if above else None
    route = (
        planner.route(Request(task, tuple(map(os.fspath, paths)), roles, mode), profile)
        if isinstance(task, str)
        else task
    )
    if above and above.mode != "execute" and above.mode_chosen:
        route = route._replace(mode=above.mode, mode_chosen=True)
    data = _describe(workspace, route, above, bool(roles), writable, criteria)
    log = workspace.writable_log()
    with log.locked():
        id = "t" + digest(f"{log.session} {call}")[:8] if call else log.new_id("task")
        log.append("task_started", {"task": id, **data}, once=call)
    started = workspace.task(id)
    if checkpoint and started.mode == "execute":
        checkpoints.checkpoint(workspace, id)
    if started.roles[:1] != tuple(role.id for role in route.roles[:1]):
        route = planner.route(Request(route.task, route.paths, started.roles), started.profile)._replace(
            mode=route.mode, mode_chosen=route.mode_chosen, gates=route.gates
        )
    gates = standing(route.gates, started.cleared)
    held = for_the_user(gates)
    request = refer_task(workspace, started, held).request if held else None
    return Started(started, route, combined(gates)._replace(request=request))


def resume(workspace: Workspace, task: str | None = None) -> Task:
    if not task and workspace.log.task() is None:
        task = next((fact["id"] for fact in reversed(workspace.log.open("task"))), None)
        if task is None:
            raise ConductorError("no task is open; begin one with `conductor start`")
    chosen, log = workspace.task(task), workspace.writable_log()
    if chosen.parent and workspace.task(chosen.parent).status != "OPEN":
        raise ConductorError(f"its parent has ended; `conductor resume {chosen.parent}` first")
    if chosen.status == "BLOCKED":
        raise ConductorError(f"the task {chosen.id} is BLOCKED; see `conductor intervene`")
    if chosen.status != "OPEN" and chosen.session != log.session:
        log.of(chosen.session).append("task_resumed", {"task": chosen.id})
    if log.task() != chosen:
        log.append("task_resumed", {"task": chosen.id})
    return workspace.task(chosen.id)


def change_mode(planner: Planner, task: Task, route: Route) -> Decision | None:
    """Move *task* to the mode of a follow-up's *route*. Returns the decision of a gate that holds it."""
    workspace, executes = planner.workspace, route.mode == "execute"
    roles = [id for id in task.roles if not (executes and only_reads(planner, id))]
    # A task that began as a question has not met the gates for a change yet.
    is_first = executes and not task.written and not task.holds
    gates = assess(workspace, task.text, mode="execute", profile=task.profile).gates if is_first else ()
    held = for_the_user(standing(gates, task.cleared))
    data = {"task": task.id, "mode": route.mode, "mode_chosen": route.mode_chosen, "roles": roles}
    data |= {"settled_by": task.settled_by if roles else "", "holds": [*task.holds, *holds_of(held)]}
    grant = grant_for(route.mode, route.mode_chosen, False, False, task.grant)
    workspace.log.of(task.session).append("task_changed", {**data, "grant": grant})
    return refer_task(workspace, task, held) if held else None


def hold_on(workspace: Workspace, task: Task) -> Decision | None:
    """What keeps an open *task* from going on at this moment, put to the user."""
    # A stop is decided afresh, so that it ends with its cause. A confirmation is only asked at the start.
    gates = assess(workspace, task.text, mode=task.mode, profile=task.profile).gates
    found = [gate for gate in gates if gate.decision == "deny"]
    found += [Decision(**held) for held in task.holds if held["decision"] == "confirm"]
    held = for_the_user(standing(found, task.cleared))
    return refer_task(workspace, task, held) if held else None


def only_reads(planner: Planner, role: str) -> bool:
    """False for a role whose library is gone."""
    return any(member.item.read_only for member in planner.registry.roles.find(role))


def for_the_user(gates: Iterable[Decision]) -> list[Decision]:
    """The objections that only the user can lift. The three questions are the agent's to answer."""
    return [gate for gate in gates if not gate.allowed and gate.gate != "questions"]


def record_end(
    log: Log, task: Task, status: TaskStatus, summary: str, files: Sequence[str], **more: object
) -> None:
    """Every task that ends, however, ends here."""
    data = {"task": task.id, "status": status, "claimed": status, "summary": summary}
    log.of(task.session).append("task_finished", {**data, "files": files[:PATHS_RECORDED], **more})


def close_if_left(log: Log, task: Task, *, elsewhere: bool = False) -> bool:
    """Close *task* if a prompt began it and nothing is pending. A follow-up opens it again.

    A task in a chat *elsewhere* stays while a turn is under way there.
    """
    if task.status != "OPEN" or task.failures or task.handoff or task.parent:
        return False
    events = log.of(task.session).events("prompt_received", "turn_ended", last=EVENTS_READ)
    ours = [event.data for event in events if event.data["task"] == task.id]
    if not any(data.get("kind") == "task" for data in ours) or (
        elsewhere and events[-1].type != "turn_ended"
    ):
        return False
    last = next((data for data in reversed(ours) if "status" in data), ours[-1])
    held = any(hold["decision"] == "deny" for hold in task.holds) and not task.cleared
    if held or last.get("status") == "FAILED" or any(sub.status == "OPEN" for sub in log.subtasks(task.id)):
        return False
    status: Ending = "DONE" if ours[-1].get("status") == "DONE" else "DONE_WITH_CONCERNS"
    record_end(log, task, status, last.get("summary", ""), task.written, left=True)
    return True


def _describe(
    workspace: Workspace,
    route: Route,
    parent: Task | None,
    role_chosen: bool,
    writable: Iterable[str],
    criteria: Iterable[str],
) -> dict[str, Any]:
    """The `task_started` event for *route*."""
    rules, roles = workspace.rules(route.profile), [role.id for role in route.roles]
    chain = [*roles[:1], *(route.roles[0].fallbacks if roles else ())]
    failed = failures(workspace, route.task) if route.mode in ("execute", "plan") else 0
    if chain and not role_chosen:
        roles = list(dict.fromkeys([chain[min(failed, len(chain) - 1)], *roles[1:]]))
    globs = writable_globs(workspace.root, writable, parent.grant.paths if parent else ())
    reading = bool(roles) and all(role.read_only for role in route.roles)
    inherited = parent or Task("", "", "")
    return {
        "text": route.task[:KEPT_CHARS],
        "mode": route.mode,
        "mode_chosen": route.mode_chosen,
        "roles": roles,
        "why": route.roles[0].why if roles else "",
        "settled_by": route.settled_by,
        "is_command": route.kind == "command",
        "fallbacks": chain,
        "workflow": route.workflow,
        "paths": route.paths,
        "parent": parent and parent.id,
        "criteria": [line.strip() for line in criteria if line.strip()],
        "grant": grant_for(route.mode, route.mode_chosen, reading, role_chosen, Grant(paths=globs)),
        "profile": route.profile if route.profile != workspace.rules().profile else inherited.profile,
        "tier": route.tier,
        "estimate": route.estimate,
        "failures": failed,
        "holds": [
            *holds_of(route.gates),
            *(hold for hold in inherited.holds if hold["gate"] != "blast-radius"),
        ],
        "cleared": [
            key for key in inherited.cleared if key != "blast-radius:confirm" and not key.startswith(WAIVER)
        ],
        "answers": inherited.answers,
        "sensitive": sorted(
            {*sensitive_subjects(rules, Change(route.paths), route.task), *inherited.sensitive}
        ),
        "trivial": is_typo_fix(rules, route.task),
        "urgent": inherited.urgent
        or is_urgent(workspace, route.task, route.roles[0].capabilities if roles else ()),
    }
