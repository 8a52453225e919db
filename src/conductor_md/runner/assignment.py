"""Which role takes a step, and what the gates say about its task."""

from collections.abc import Collection

from conductor_md.bundle.route import Route
from conductor_md.governance.decision import Decision
from conductor_md.planning import Planner
from conductor_md.project.errors import ConductorError
from conductor_md.routing.selection import Request
from conductor_md.runner.model import AUTO, NEUTRAL, NOBODY, Flow, Step, Stop
from conductor_md.tasks.lifecycle import hold_on
from conductor_md.workspace import Workspace


def task_text(flow: Flow, step: Step) -> str:
    if flow.pipeline or "/" in step.id:
        return step.text.partition("\n\n")[0]
    return f"{flow.request}\n({flow.name}: {step.title})" if flow.request else f"{flow.name}: {step.title}"


def best_role(planner: Planner, text: str, mode: str, taken: Collection[str] = ()) -> str:
    """The best role for *text* that is not *taken* and can work in *mode*; failing that, a generalist."""
    route, registry = planner.route(Request(text, mode=mode)), planner.registry
    chosen = [id for role in route.roles for id in (role.id, *(route.candidates if taken else ()))]
    generalists = [member.id for member in registry.roles.active if member.item.generalist]
    fit = [id for id in (*chosen, *generalists) if mode != "execute" or not registry.role(id).read_only]
    if not fit:
        raise ConductorError(f"no role fits {text[:80]!r}; name one with Role")
    return next((id for id in (*fit, *route.candidates) if id not in taken), fit[0])


def route_for(planner: Planner, flow: Flow, step: Step, role: str = "") -> Route:
    """The route of a step, with *role* in place of its own."""
    text, role = task_text(flow, step), role or step.role
    mode = step.mode if step.grant == () else "execute"  # a planner that produces a file has to write it
    why = f"{flow.name} gives it the step {step.id!r}"
    if role in (AUTO, NEUTRAL, NOBODY):
        subject = (f"{flow.name} {flow.request}" if flow.request and not flow.pipeline else step.text) or text
        role = best_role(planner, subject, mode)
        why = next(
            (each.why for each in planner.route(Request(subject, mode=mode)).roles if each.id == role), why
        )
    route = planner.route(Request(text, roles=[role], mode=mode))
    gates = route.gates
    if step.approval == "before":
        gates += (Decision("step", "confirm", f"The step {step.title!r} starts on the user's go-ahead."),)
    roles = () if step.role == NOBODY else tuple(each._replace(why=why) for each in route.roles)
    return route._replace(
        kind="task", workflow=None, roles=roles, acts=True, gates=gates, tier=step.tier or route.tier
    )


def hold(workspace: Workspace, task_id: str) -> Stop | None:
    """What keeps a step's task from going on at this moment, put to the user."""
    task = workspace.task(task_id)
    if task.status == "BLOCKED":
        asked = [e.data for e in workspace.log.across("approval_requested") if e.data["task"] == task.id]
        return Stop("BLOCKED", *((asked[-1]["reason"], asked[-1]["id"]) if asked else (task.summary, None)))
    decision = hold_on(workspace, task)
    return decision and stop_for(decision)


def stop_for(decision: Decision) -> Stop:
    status = "OUT_OF_BUDGET" if decision.gate == "budget" else "BLOCKED"
    return Stop("WAITING" if decision.decision == "confirm" else status, decision.reason, decision.request)
