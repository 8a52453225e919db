"""The pieces of a bundle: the task, a workflow, context, and the offers of roles to load.

A `Piece` takes a number of UTF-8 bytes and gives text that fits, cut by sections and never inside a fence.
"""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from conductor_md.bundle.route import Route
from conductor_md.bundle.steps import References, steps_of
from conductor_md.context.knowledge import Note
from conductor_md.project.wording import Wording
from conductor_md.registry.model import BUILT_IN, Part
from conductor_md.registry.registry import Member, Roster
from conductor_md.routing.confidence import CONFIDENT
from conductor_md.routing.picking import Specialists

Piece = Callable[[int], str]
TITLES_ROOM = 260
LEAST_TASK = 200
USUAL_CONTEXT = 1400  # for the facts that no rule asked for
_CONTROL = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)])
MENU_ROOM = 750
GIST_BYTES = 110


def join(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def either(*texts: str) -> Piece:
    """The first of *texts* that fits, else the last."""
    return lambda room: next((text for text in texts if size(text) <= room), texts[-1])


def task_piece(task: str, most: int) -> Piece:
    """The task in a fence that nothing in it can close, with at most *most* bytes of it."""
    # Control characters go first: between backticks, they would hide a fence until the text is printed.
    task = task.translate(_CONTROL).strip()

    def quoted(room: int) -> str:
        text = clip(task, max(min(room, most), LEAST_TASK))
        fence = "```"
        while fence in text:
            fence += "`"
        return f"## Task\n\n{fence}text\n{text}\n{fence}"

    def fit(room: int) -> str:
        frame = size("## Task\n\n```text\n\n```")
        # A longer fence takes room from the text, and a third is left even if all of it is backticks.
        return either(quoted(room - frame), quoted((room - frame) // 3), quoted(0))(room)

    return fit


def workflow_piece(workflow: Member, roster: Roster, root: Path, say: Wording, *, named: bool) -> Piece:
    """One that lacks its programs gives way to the built-in one, unless someone *named* it."""
    if workflow.item.has_engine:
        text = join(f"## Workflow: {workflow.id}", workflow.item.description, say("engine", id=workflow.id))
        return either(text)
    references, source = References(workflow, root), workflow.library.source
    steps = steps_of(references.resolve(workflow.parts()))
    notices = [say("library files", id=workflow.id)] if source.library.installed_at else []
    if references.missing:
        notices.append(say("programs missing", library=source.name, programs=listed(references.missing, 70)))
        if instead := _built_in(workflow, roster):
            if not named:
                return workflow_piece(roster.by_id[instead], roster, root, say, named=True)
            notices.append(say("built-in instead", id=instead))
    heading = join(f"## Workflow: {workflow.id}", " ".join(notices))
    texts = [join(*(nested(part, 2).text for part in step.parts)) for step in steps]
    aside = say.words("sections that are no steps")
    real = [
        t for step, t in zip(steps, texts, strict=True) if not any(w in step.title.lower() for w in aside)
    ]
    later = say("later steps", id=workflow.id)
    outlines = (
        "\n".join(f"{n}. {step.title[:width].strip()}" for n, step in enumerate(steps, 1))
        for width in (70, 45, 30, 20, 12)
    )
    pages = [join(heading, later, outline) for outline in (*outlines, f"N runs from 1 to {len(steps)}.")]

    def fit(room: int) -> str:
        if size(whole := join(heading, *texts)) <= room:
            return whole
        # The outline gives up some of its width for the first step, but is never dropped for it.
        first = size(real[0]) + 2 if real else 0
        text = either(*pages[:3])(room - first) if size(pages[2]) <= room else either(*pages)(room)
        for step in real:
            if size(longer := join(text, step)) > room:
                break
            text = longer
        return text

    return fit


def context_piece(notes: Sequence[Note], say: Wording) -> Piece:
    parts = [Part(note.title, 3, blocks_of(note.text)) for note in notes]

    def left_out(titles: list[str]) -> str:
        return say("context left out", titles=listed(titles, TITLES_ROOM)) if titles else ""

    def fit(room: int) -> str:
        texts, skipped = ["## Project context"], []
        room -= size(join(*texts, left_out([note.title for note in notes if note.required]))) + 2
        usual = USUAL_CONTEXT
        for note, whole in zip(notes, parts, strict=True):
            part = opening(whole, (room if note.required else min(room, usual)) - 2)
            if part.blocks:
                texts.append(part.text)
                room -= size(part.text) + 2
                usual -= 0 if note.required else size(part.text) + 2
            if note.required and part != whole:
                skipped.append(note.title)
        return join(*texts, left_out(skipped)) if texts[1:] or skipped else ""

    return fit


def listed(names: Collection[str], room: int, gap: str = ", ") -> str:
    """As many *names* as fit, and the number of the others."""
    shown: list[str] = []
    for name in names:
        if size(gap.join([*shown, name])) > room - len(" and 9999 more"):
            return f"{gap.join(shown)} and {len(names) - len(shown)} more".removeprefix(" and ")
        shown.append(name)
    return gap.join(shown)


def _built_in(workflow: Member, roster: Roster) -> str | None:
    """The built-in workflow that *workflow* is named after, as `plan-eng-review` is after `plan`."""
    ids = (f"{BUILT_IN}/{word}" for word in workflow.item.stem.split("-"))
    return next((id for id in ids if id in roster.by_id), None)


def size(text: str) -> int:
    """Bytes, which are never fewer than characters."""
    return len(text.encode(errors="replace"))


def clip(text: str, room: int) -> str:
    """Plain *text* with its middle cut out if it is too long."""
    data = text.encode(errors="replace")
    if len(data) <= room:
        return data.decode()
    gap = "\n[… cut; the user's message has all of it …]\n"
    keep = max(room - size(gap), 3)
    return data[: keep * 2 // 3].decode(errors="ignore") + gap + data[-(keep // 3) :].decode(errors="ignore")


def nested(part: Part, below: int) -> Part:
    """*part* with its heading under a heading of level *below*."""
    return part._replace(level=part.level and min(max(part.level, 2) + below - 1, 6))


def blocks_of(text: str) -> tuple[str, ...]:
    """*text* split at blank lines that are outside fences, at any indent. An open fence is closed."""
    blocks: list[list[str]] = [[]]
    fence = ""
    for line in text.split("\n"):
        bare = line.strip()
        if not bare and not fence:
            blocks.append([])
            continue
        blocks[-1].append(line)
        if fence:
            fence = "" if bare.startswith(fence) and not bare.strip(fence[0]) else fence
        elif bare.startswith(("```", "~~~")) and "`" not in (info := bare.lstrip(bare[0])):
            fence = bare[: len(bare) - len(info)]
    blocks[-1] += [fence] if fence else []
    return tuple("\n".join(lines).rstrip() for lines in blocks if lines)


def opening(part: Part, room: int) -> Part:
    """As many of *part*'s first blocks as fit; a list or table is cut between lines."""
    blocks: list[str] = []
    room -= size(part._replace(blocks=()).text)
    for block in blocks_of("\n\n".join(part.blocks)):
        if size(block) + 2 > room:
            if "```" not in block and "~~~" not in block:
                fitting = block.encode(errors="replace")[: max(room - 2, 0)].decode(errors="ignore")
                blocks += filter(None, [fitting.rpartition("\n")[0]])
            break
        blocks.append(block)
        room -= size(block) + 2
    return part._replace(blocks=tuple(blocks))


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
