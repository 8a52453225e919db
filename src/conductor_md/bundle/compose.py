"""Putting a bundle together from what the agent does not know yet. Often that is nothing."""

from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from conductor_md.bundle.checklist import Need, role_piece
from conductor_md.bundle.pieces import Piece, context_piece, either, join, size, task_piece, workflow_piece
from conductor_md.bundle.route import Route
from conductor_md.context.knowledge import Note
from conductor_md.project.errors import ConductorError
from conductor_md.project.wording import Wording
from conductor_md.registry.registry import Registry
from conductor_md.routing.overrides import CHOSEN
from conductor_md.routing.router import NOTHING_FITS
from conductor_md.routing.workflows import READS_LIKE

HEADING = "# Conductor"
TASK_SHARE = 0.25
# Each piece's claim on the room, when not all of them fit.
TASK_WEIGHT, ROLE_WEIGHT, WORKFLOW_WEIGHT, CONTEXT_WEIGHT, SHORT_WEIGHT = 3.0, 3.0, 8.0, 4.0, 6.0
Claim = tuple[Piece, float]


class Reader(NamedTuple):
    """What an agent has already: the instructions of some `roles`, the lines `sent`, and perhaps the task."""

    roles: Collection[str] = ()
    sent: Collection[str] = ()
    has_task: bool = False


class Material(NamedTuple):
    """Everything besides the route that may go into a bundle. `offers` say what else can be loaded."""

    registry: Registry
    root: Path
    say: Wording
    uses: Callable[[str], bool]
    extra: str = ""
    notes: Sequence[Note] = ()
    missing: Sequence[str] = ()
    checks: Sequence[str] = ()
    checklist: Sequence[str] = ()
    offers: Sequence[str] = ()
    reader: Reader = Reader()


def compose(route: Route, material: Material, cap: int) -> str:
    """The prompt for what *route* puts in force, in at most *cap* characters and *cap* UTF-8 bytes."""
    route, reader, say = route.in_force(), material.reader, material.say
    claims = [_whole(join(_mode(route, material), _gates(route, material), material.extra))]
    if route.kind in ("task", "unmatched") or route.turn == "new":
        offers = join(*(unless_sent(offer, reader.sent) for offer in material.offers))
        claims += [
            (context_piece(list(unsent_notes(material.notes, reader.sent)), say), CONTEXT_WEIGHT),
            (either(_checks(route, material), ""), SHORT_WEIGHT),
            *_instructions(route, material),
            (either(offers, ""), SHORT_WEIGHT),
        ]
    task = [] if reader.has_task else [(task_piece(route.task, int(cap * TASK_SHARE)), TASK_WEIGHT)]
    texts = _fitted([_whole(HEADING), *task, *claims], cap)
    if any(texts[1 + len(task) :]):
        return join(*texts) + "\n"
    return (
        ""
        if reader.has_task
        else join(*_fitted([_whole(HEADING), *task, _whole(say("no role"))], cap)) + "\n"
    )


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


def _mode(route: Route, material: Material) -> str:
    say, sent = material.say, material.reader.sent
    names = ", then ".join(role.name for role in route.roles) or route.workflow
    banner = say("announce", roles=names, mode=route.mode) if names else ""
    if route.mode_chosen:
        keep = unless_sent(say("keep the plan"), sent) if route.mode == "plan" else ""
        return join(banner, say(f"mode {route.mode}"), keep)
    return join(banner, "" if route.mode == "execute" else unless_sent(say(f"hint {route.mode}"), sent))


def _gates(route: Route, material: Material) -> str:
    say = material.say
    held = [f"- {gate.gate} ({gate.decision}): {gate.reason}" for gate in route.gates if not gate.allowed]
    held += [f"- {say('missing context', files=', '.join(material.missing))}"] if material.missing else []
    # The mode's own line and the code map say what the other notices would.
    notices = [
        f"- {g.gate} ({g.decision}): {g.reason}"
        for g in route.gates
        if g.allowed and g.gate in ("budget", "loop")
    ]
    notices += [
        f"- Tell the user: {note[:400]}" for note in route.notes[:3] if not note.startswith(NOTHING_FITS)
    ]
    lines = "\n".join([*held, *(line for line in notices if unless_sent(line, material.reader.sent))])
    return join(f"## Gates ({route.profile})", say("gates"), lines) if held else lines


def _checks(route: Route, material: Material) -> str:
    """What a change must pass, and how to say that it has."""
    if route.mode == "ask":
        return ""
    say, commands = material.say, ", ".join(f"`{command}`" for command in material.checks)
    checklist = "\n".join(f"- [ ] {item}" for item in material.checklist)
    texts = (say("checks", commands=commands), say("statuses")) if commands else ()
    return join(*(unless_sent(text, material.reader.sent) for text in (checklist, *texts)))


def _instructions(route: Route, material: Material) -> list[Claim]:
    registry, say = material.registry, material.say
    is_ruled_out = route.settled_by == CHOSEN or (route.mode_chosen and route.mode != "execute")
    need = Need(
        route.task[:2000], route.settled_by == CHOSEN, is_ruled_out, material.uses, route.mode == "ask"
    )
    claims = [_whole(say("several roles"))] if len(route.roles) > 1 else []
    for role in route.roles:
        if role.id in material.reader.roles:
            claims.append(_whole(join(f"## Role: {role.name} ({role.id})", say("role known"))))
        else:
            claims.append(
                (role_piece(registry.roles.get(role.id), registry.roles, role.name, need, say), ROLE_WEIGHT)
            )
        chain = ", then ".join([*role.fallbacks, "the user"])
        claims.append(
            _whole(unless_sent(say("fallbacks", role=role.name, chain=chain), material.reader.sent))
        )
    if route.roles:
        own = (
            say(piece)
            for piece in ("precedence", "no gates", "commands")
            if piece != "no gates" or not route.gates
        )
        claims.append(_whole(join(*(unless_sent(text, material.reader.sent) for text in own))))
    if route.workflow:
        workflow, named = registry.workflows.get(route.workflow), route.workflow_why != READS_LIKE
        claims.append(
            (workflow_piece(workflow, registry.workflows, material.root, say, named=named), WORKFLOW_WEIGHT)
        )
    return claims


def keys_of(text: str) -> list[str]:
    lines = filter(None, map(str.strip, text.split("\n")))
    return list(dict.fromkeys(f"{crc32(line.encode(errors='replace')):08x}" for line in lines))


def unless_sent(text: str, sent: Collection[str]) -> str:
    return "" if all(key in sent for key in keys_of(text)) else text


def unsent_notes(notes: Sequence[Note], sent: Collection[str]) -> Iterator[Note]:
    """*notes* less the items that were sent. A file that a rule asks for is sent whole or not at all."""
    for note in notes:
        lines = note.text.split("\n")
        if not note.required and all(line[:2] in ("- ", "**", "") for line in lines):
            lines = [line for line in lines if line[:2] != "- " or unless_sent(line, sent)]
        if unless_sent("\n".join(line for line in lines if note.required or line[:2] != "**"), sent):
            yield note._replace(text="\n".join(lines))
