"""How a prompt's route stands to the task that the chat is at."""

from conductor_md.bundle.route import Route
from conductor_md.routing.overrides import CHOSEN
from conductor_md.routing.selection import Current
from conductor_md.session.state import Task


def current_of(task: Task, *, is_step: bool) -> Current:
    """What routing needs to know of *task*. The ban on a workflow's step is not the user's word."""
    banned = task.grant.enforced and not is_step
    # A reviewer that the user chose bans changes as that mode would.
    mode = "review" if banned and task.mode == "execute" else task.mode
    return Current(task.text, mode, task.roles, banned, task.status == "NEEDS_CONTEXT")


def moves(route: Route, task: Task) -> bool:
    """Whether *route* has another mode than *task*, or begins or ends a ban."""
    return route.mode != task.mode or (route.mode_chosen and route.mode != "execute") != task.grant.enforced


def as_requested(route: Route) -> Route:
    """*route* with only what the user asked for in so many words."""
    chosen = route.settled_by == CHOSEN
    return route._replace(
        acts=chosen,
        instead=(),
        settled_by=route.settled_by if chosen else "",
        workflow=route.workflow if route.workflow_why == CHOSEN else None,
    )
