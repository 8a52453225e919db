"""The pieces of a bundle that can shrink. Each takes a number of bytes and gives text that fits."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from conductor_md.bundle.fitting import choose, nested, opening, size
from conductor_md.bundle.steps import References, steps_of
from conductor_md.bundle.wording import Wording
from conductor_md.context.knowledge import Note
from conductor_md.registry.model import BUILT_IN, Part
from conductor_md.registry.registry import Member, Roster

Piece = Callable[[int], str]
TITLES_ROOM = 260


def join(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def role_piece(role: Member, terms: Collection[str], say: Wording) -> Piece:
    parts = [nested(part, 2) for part in role.parts()]
    if parts and role.parts()[0].level == 1:
        parts[0] = parts[0]._replace(title="", level=0)
    parts = [part for part in parts if part.text] or [Part("", 0, (role.item.description,))]
    heading = f"## Role: {role.item.name} ({role.id})"

    def fit(room: int) -> str:
        whole = join(heading, *(part.text for part in parts))
        if size(whole) <= room:
            return whole
        frame = size(join(heading, say("left out", titles="", id=role.id))) + TITLES_ROOM + 2
        kept, titles = choose(parts, terms, room - frame)
        left_out = say("left out", titles=_listed(titles, TITLES_ROOM), id=role.id)
        return join(heading, *(part.text for part in kept), left_out)

    return fit


def workflow_piece(workflow: Member, roster: Roster, root: Path, say: Wording) -> Piece:
    if workflow.item.has_engine:
        text = join(f"## Workflow: {workflow.id}", workflow.item.description, say("engine", id=workflow.id))
        return lambda _room: text
    references, source = References(workflow, root), workflow.library.source
    steps = steps_of(references.resolve(workflow.parts()))
    notices = [say("library files", id=workflow.id)] if source.library.installed_at else []
    if references.missing:
        notices.append(say("programs missing", library=source.name, programs=_listed(references.missing, 70)))
        if instead := _built_in(workflow, roster):
            notices.append(say("built-in instead", id=instead))
    heading = join(f"## Workflow: {workflow.id}", " ".join(notices))
    texts = [join(*(nested(part, 2).text for part in step.parts)) for step in steps]

    def fit(room: int) -> str:
        if size(whole := join(heading, *texts)) <= room:
            return whole
        later = say("later steps", id=workflow.id)
        for width in (70, 45, 30, 20, 12):
            outline = "\n".join(f"{n}. {step.title[:width].strip()}" for n, step in enumerate(steps, 1))
            if size(text := join(heading, later, outline)) <= room * 0.6:
                break
        if size(text) > room:
            text = join(heading, later, f"N runs from 1 to {len(steps)}.")
        for step in texts:
            if size(longer := join(text, step)) > room:
                break
            text = longer
        return text

    return fit


def context_piece(notes: Sequence[Note]) -> Piece:
    def fit(room: int) -> str:
        texts, skipped = ["## Project context"], []
        names = _listed([note.title for note in notes if note.required], TITLES_ROOM)
        room -= size(join(*texts, f"Not all here for size; read: {names}." if names else "")) + 2
        for note in notes:
            part = opening(Part(note.title, 3, _blocks(note.text)), room - 2)
            if part.blocks:
                texts.append(part.text)
                room -= size(part.text) + 2
            if note.required and part.blocks != _blocks(note.text):
                skipped.append(note.title)
        texts += [f"Not all here for size; read: {_listed(skipped, TITLES_ROOM)}."] if skipped else []
        return join(*texts) if texts[1:] else ""

    return fit


def _blocks(text: str) -> tuple[str, ...]:
    """*text* split at blank lines that are outside fences."""
    blocks, fence = [""], ""
    for line in text.split("\n"):
        if not line.strip() and not fence:
            blocks.append("")
            continue
        blocks[-1] += line + "\n"
        bare = line.strip()
        if fence and bare.startswith(fence) and not bare.strip(fence[0]):
            fence = ""
        elif not fence and bare.startswith(("```", "~~~")):
            fence = bare[: len(bare) - len(bare.lstrip(bare[0]))]
    return tuple(block.rstrip() for block in blocks if block)


def _listed(names: Collection[str], room: int) -> str:
    """As many *names* as fit, and the number of the others."""
    shown: list[str] = []
    for name in names:
        if size(", ".join([*shown, name])) > room - len(" and 9999 more"):
            return f"{', '.join(shown)} and {len(names) - len(shown)} more".removeprefix(" and ")
        shown.append(name)
    return ", ".join(shown)


def _built_in(workflow: Member, roster: Roster) -> str | None:
    """The built-in workflow that *workflow* is named after, as `plan-eng-review` is after `plan`."""
    ids = (f"{BUILT_IN}/{word}" for word in workflow.item.stem.split("-"))
    return next((id for id in ids if id in roster.by_id), None)
