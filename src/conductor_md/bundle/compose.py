"""Putting a bundle together: what is never cut, then the rest in the room that is left."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from conductor_md.bundle.fitting import clip, size
from conductor_md.bundle.pieces import Piece, context_piece, join, role_piece, workflow_piece
from conductor_md.bundle.route import Route
from conductor_md.bundle.wording import Wording
from conductor_md.context.knowledge import Note
from conductor_md.project.errors import ConductorError
from conductor_md.project.words import terms
from conductor_md.registry.registry import Registry

TASK_SHARE = 0.15
ROLES_WEIGHT, WORKFLOW_WEIGHT, CONTEXT_WEIGHT = 3.0, 4.0, 2.0


class Material(NamedTuple):
    """Everything besides the route that goes into a bundle."""

    registry: Registry
    root: Path
    say: Wording
    notes: Sequence[Note]
    missing: Sequence[str]
    checklist: Sequence[str]
    known_roles: Collection[str]
    extra: str


def compose(route: Route, material: Material, cap: int) -> str:
    """The prompt, in at most *cap* characters and *cap* UTF-8 bytes."""
    head = join(_opening(route, material.say, cap), _gates(route, material), material.extra)
    if route.kind not in ("task", "unmatched"):
        pieces, tail = [], ""
    else:
        pieces, tail = _pieces(route, material), _closing(route, material)
    rooms = [size(piece(0)) + 2 for piece, _ in pieces]
    spare = cap - size(join(head, tail)) - 1 - sum(rooms)
    if spare < 0:
        raise ConductorError(
            f"this bundle needs at least {cap - spare:,} characters, as its gates are never cut"
        )
    wants = [size(piece(cap)) + 2 - room for (piece, _), room in zip(pieces, rooms, strict=True)]
    texts, weights = [""] * len(pieces), sum(weight for _, weight in pieces)
    # The most modest piece is fitted first, so that what it leaves goes to the others.
    for n in sorted(range(len(pieces)), key=lambda n: wants[n] / pieces[n][1]):
        piece, weight = pieces[n]
        texts[n] = piece(rooms[n] - 2 + int(spare * weight / weights))
        spare, weights = spare - (size(texts[n]) + 2 - rooms[n]), weights - weight
    return join(head, *texts, tail) + "\n"


def _opening(route: Route, say: Wording, cap: int) -> str:
    task = clip(route.task.strip(), int(cap * TASK_SHARE))
    fence = "```"
    while fence in task:
        fence += "`"
    quoted = f"## Task\n\n{fence}text\n{task}\n{fence}"
    if not route.roles and not route.workflow:
        return join("# Conductor", say("no role"), quoted)
    names = ", then ".join(role.name for role in route.roles) or route.workflow or ""
    sentences = [
        say(f"mode {route.mode}"),
        say("keep the plan") if route.mode == "plan" else "",
        "" if route.mode_chosen else say("mode guessed"),
        say("several roles") if len(route.roles) > 1 else "",
        say("precedence"),
    ]
    announce = say("announce", roles=names, mode=route.mode)
    return join("# Conductor", announce, " ".join(filter(None, sentences)), quoted)


def _gates(route: Route, material: Material) -> str:
    say = material.say
    lines = [f"- {gate.gate} ({gate.decision}): {gate.reason}" for gate in route.gates]
    lines += [f"- {say('missing context', files=', '.join(material.missing))}"] if material.missing else []
    blocking = material.missing or not all(gate.allowed for gate in route.gates)
    checklist = "\n".join(f"- [ ] {item}" for item in material.checklist) if route.roles else ""
    notes = "\n".join(f"- Tell the user: {note[:400]}" for note in route.notes[:3])
    heading = f"## Gates ({route.profile})"
    return join(heading, say("gates" if blocking else "no gates"), "\n".join(lines), checklist, notes)


def _pieces(route: Route, material: Material) -> list[tuple[Piece, float]]:
    registry, say = material.registry, material.say
    telling = [term for term in dict.fromkeys(terms(route.task[:2000])) if len(term.encode()) > 2][:40]
    pieces: list[tuple[Piece, float]] = []
    for role in route.roles:
        if role.id in material.known_roles:
            pieces.append((_fixed(join(f"## Role: {role.name} ({role.id})", say("role known"))), 0.01))
        else:
            pieces.append((role_piece(registry.roles.get(role.id), telling, say), ROLES_WEIGHT))
    if route.workflow:
        workflow = registry.workflows.get(route.workflow)
        pieces.append((workflow_piece(workflow, registry.workflows, material.root, say), WORKFLOW_WEIGHT))
    return [*pieces, (context_piece(material.notes), CONTEXT_WEIGHT)]


def _fixed(text: str) -> Piece:
    return lambda _room: text


def _closing(route: Route, material: Material) -> str:
    say, roster = material.say, material.registry.roles
    shortlist = ""
    if not route.confident and route.candidates:
        lines = (f"- {id}: {_gist(roster.get(id).item.description)}" for id in route.candidates)
        shortlist = join("## Shortlist", say("shortlist"), "\n".join(lines))
    commands = say("commands") if (material.root / ".conductor").is_dir() else ""
    fallbacks = (
        say("fallbacks", role=role.name, chain=", then ".join([*role.fallbacks, "the user"]))
        for role in route.roles
    )
    return join(shortlist, "## Fallbacks and finishing", "\n".join(fallbacks), commands, say("statuses"))


def _gist(description: str) -> str:
    start = description.encode()[:110].decode(errors="ignore")
    return description if start == description else f"{start.rpartition(' ')[0] or start}…"
