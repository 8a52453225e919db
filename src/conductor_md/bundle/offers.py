"""The few lines that say which roles and workflows the agent could load."""

from collections.abc import Sequence

from conductor_md.bundle.pieces import listed
from conductor_md.bundle.route import Route
from conductor_md.project.wording import Wording
from conductor_md.registry.registry import Member, Roster
from conductor_md.routing.confidence import CONFIDENT
from conductor_md.routing.picking import Specialists

MENU_ROOM = 750
GIST_BYTES = 110


def menu(leaders: Sequence[Member], roster: Roster, say: Wording) -> str:
    """Each of *leaders* by the shortest name that means it, and the command that loads or searches."""

    def short(role: Member) -> str:
        names = sorted((each.item.stem for each in (*roster.replaced_by(role), role)), key=len)
        return next((name for name in names if [m.id for m in roster.find(name)] == [role.id]), role.id)

    names = listed([f"`{short(role)}`" for role in leaders], MENU_ROOM, " ")
    return say("menu", roles=names or "none", count=str(len(roster.active))) if roster.active else ""


def near_misses(route: Route, specialists: Specialists, roster: Roster, say: Wording) -> list[str]:
    """A line for a likely role of a kind that the menu lacks, and one for a workflow that may be wanted."""
    lines = []
    if route.roles and not route.in_force().roles and route.confidence >= CONFIDENT:
        role = roster.get(route.roles[0].id)
        if not role.item.generalist and not specialists.specialty(role):
            lines.append(say("closest role", id=role.id, description=gist(role.item.description)))
    if route.workflow and not route.workflow_asked and route.workflow_offered:
        lines.append(say("workflow exists", id=route.workflow))
    return lines


def gist(description: str) -> str:
    start = description.encode()[:GIST_BYTES].decode(errors="ignore")
    return description if start == description else f"{start.rpartition(' ')[0] or start}…"
