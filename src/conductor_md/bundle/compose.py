"""Putting a bundle together: what is never cut, then the rest in the room that is left."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from conductor_md.bundle.fitting import size
from conductor_md.bundle.pieces import (
    Piece,
    context_piece,
    either,
    join,
    role_piece,
    task_piece,
    workflow_piece,
)
from conductor_md.bundle.route import Route
from conductor_md.bundle.wording import Wording
from conductor_md.context.knowledge import Note
from conductor_md.project.errors import ConductorError
from conductor_md.project.words import terms
from conductor_md.registry.registry import Registry

TASK_SHARE = 0.25
# Each piece's claim on the spare room. A short one that is wanted whole has the strongest.
TASK_WEIGHT, ROLE_WEIGHT, WORKFLOW_WEIGHT, CONTEXT_WEIGHT, SHORT_WEIGHT = 3.0, 3.0, 8.0, 2.0, 6.0
Claim = tuple[Piece, float]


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
    claims = [
        _whole(_opening(route, material.say)),
        (task_piece(route.task, int(cap * TASK_SHARE)), TASK_WEIGHT),
        _whole(join(_gates(route, material), material.extra)),
    ]
    if route.kind in ("task", "unmatched"):
        claims += [*_instructions(route, material), *_closing(route, material)]
    return join(*_fitted(claims, cap)) + "\n"


def _fitted(claims: Sequence[Claim], cap: int) -> list[str]:
    """Each piece at its least, and then grown by its share of what is spare."""
    pieces, weights = zip(*claims, strict=True)
    texts = [piece(0) for piece in pieces]
    spare = cap - sum(size(text) + 2 for text in texts)
    if spare < 0:
        raise ConductorError(
            f"this bundle needs at least {cap - spare:,} characters, as its gates are never cut"
        )

    def grow(n: int, share: float) -> int:
        before = size(texts[n])
        room = before + int(spare * share)
        if size(text := pieces[n](room)) <= room:
            texts[n] = text
        return size(texts[n]) - before

    wholes = [piece(cap) for piece in pieces]
    wants = {n: size(wholes[n]) - size(text) for n, text in enumerate(texts) if wholes[n] != text}
    # The most modest piece is fitted first, so that what it leaves goes to the others.
    order = sorted(wants, key=lambda n: wants[n] / weights[n])
    for place, n in enumerate(order):
        spare -= grow(n, weights[n] / sum(weights[later] for later in order[place:]))
    # A piece grows by whole sections, so the last ones leave room too.
    for n in sorted(order, key=lambda n: -weights[n]):
        spare -= grow(n, 1.0) if texts[n] != wholes[n] else 0
    return texts


def _whole(text: str) -> Claim:
    return either(text), 0.0


def _opening(route: Route, say: Wording) -> str:
    if not route.roles and not route.workflow:
        return join("# Conductor", say("no role"))
    names = ", then ".join(role.name for role in route.roles) or route.workflow or ""
    sentences = [
        say(f"mode {route.mode}"),
        say("keep the plan") if route.mode == "plan" else "",
        "" if route.mode_chosen else say("mode guessed"),
        say("several roles") if len(route.roles) > 1 else "",
        say("precedence"),
    ]
    return join(
        "# Conductor", say("announce", roles=names, mode=route.mode), " ".join(filter(None, sentences))
    )


def _gates(route: Route, material: Material) -> str:
    say = material.say
    lines = [f"- {gate.gate} ({gate.decision}): {gate.reason}" for gate in route.gates]
    lines += [f"- {say('missing context', files=', '.join(material.missing))}"] if material.missing else []
    blocking = material.missing or not all(gate.allowed for gate in route.gates)
    checklist = "\n".join(f"- [ ] {item}" for item in material.checklist) if route.roles else ""
    notes = "\n".join(f"- Tell the user: {note[:400]}" for note in route.notes[:3])
    heading = f"## Gates ({route.profile})"
    return join(heading, say("gates" if blocking else "no gates"), "\n".join(lines), checklist, notes)


def _instructions(route: Route, material: Material) -> list[Claim]:
    registry, say = material.registry, material.say
    telling = [term for term in dict.fromkeys(terms(route.task[:2000])) if len(term.encode()) > 2][:40]
    pieces: list[Claim] = []
    for role in route.roles:
        if role.id in material.known_roles:
            pieces.append(_whole(join(f"## Role: {role.name} ({role.id})", say("role known"))))
        else:
            pieces.append((role_piece(registry.roles.get(role.id), telling, say), ROLE_WEIGHT))
    if route.workflow:
        workflow = registry.workflows.get(route.workflow)
        pieces.append((workflow_piece(workflow, registry.workflows, material.root, say), WORKFLOW_WEIGHT))
    return [*pieces, (context_piece(material.notes, say), CONTEXT_WEIGHT)]


def _closing(route: Route, material: Material) -> list[Claim]:
    say, roster = material.say, material.registry.roles
    shortlists = [""]
    if not route.confident and route.candidates:
        described = [f"- {id}: {_gist(roster.get(id).item.description)}" for id in route.candidates]
        lists = ("\n".join(described), ", ".join(route.candidates))
        shortlists = [join("## Shortlist", say("shortlist"), listed) for listed in lists]
    commands = say("commands") if (material.root / ".conductor").is_dir() else ""
    fallbacks = (
        say("fallbacks", role=role.name, chain=", then ".join([*role.fallbacks, "the user"]))
        for role in route.roles
    )
    return [
        (either(*shortlists), SHORT_WEIGHT),
        _whole(join("## Fallbacks and finishing", "\n".join(fallbacks))),
        (either(commands, ""), SHORT_WEIGHT),
        _whole(say("statuses")),
    ]


def _gist(description: str) -> str:
    start = description.encode()[:110].decode(errors="ignore")
    return description if start == description else f"{start.rpartition(' ')[0] or start}…"
