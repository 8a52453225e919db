"""A role cut down to the lines that bear on one task and one stack."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from conductor_md.bundle.pieces import Piece, join, nested, size
from conductor_md.project.wording import Wording
from conductor_md.project.words import subject
from conductor_md.registry.model import BUILT_IN, PROJECT, Part
from conductor_md.registry.registry import Member, Roster

# The least and the most lines, and the most bytes.
GUESSED, CHOSEN, OWN = (5, 8, 1100), (18, 18, 2000), (60, 60, 3000)
LIBRARY_LINES, LIBRARY_BEARING = 3, 1.5
LONGEST_LINE, MOST_TERMS = 400, 60
_ITEM = re.compile(r"(?m)^ {0,3}(?:[-*+]|\d+[.)]) +(?:\[[ x]\] )?")


class Need(NamedTuple):
    """Whether the role was `chosen` by someone, `may_forbid` edits, and what the project `uses`."""

    task: str
    chosen: bool
    may_forbid: bool
    uses: Callable[[str], bool]
    is_question: bool = False


def role_piece(role: Member, roster: Roster, name: str, need: Need, say: Wording) -> Piece:
    heading, library = f"## Role: {name} ({role.id})", role.library.source.name
    is_own = library == PROJECT
    dropped = say.words("sections on persona") + ([] if is_own else say.words("sections dropped first"))
    parts = _without_sections(role.parts(), dropped)
    least, most, usual = OWN if is_own else CHOSEN if need.chosen else GUESSED
    if need.is_question and not (need.chosen or role.item.read_only or is_own):
        least = 0  # how to build a thing is no help with a question about it
    every = list(_lines(parts, say))
    lines = [line for line in _whole_sentences(every) if _is_apt(line[0], need, say, any_stack=is_own)]
    if not (is_own or need.chosen) and (replaced := roster.replaced_by(role)):
        # A library's general lines are about some other project. The built-in role's hold for any.
        bearing = [lines[n] for n in _by_worth(lines, need.task, 0, LIBRARY_BEARING)[:LIBRARY_LINES]]
        basics = _lines(_without_sections(replaced[0].parts(), ()), say)
        lines = [*(line for line in basics if _is_apt(line[0], need, say, any_stack=False)), *bearing]
    order = _by_worth(lines, need.task, least)[:most]
    # What a team wrote for itself is sent as they wrote it, examples included.
    is_whole = is_own and all(_is_apt(text, need, say, any_stack=True) for text, _ in every)
    whole = join(heading, *(nested(part, 2).text for part, _ in parts)) if is_whole else ""
    left_out = say("left out", titles="some of it", id=role.id)

    def fit(room: int) -> str:
        room = min(room, usual)
        if whole and size(whole) <= room:
            return whole
        kept, room = [], room - size(join(heading, left_out)) - 2
        for n in order:
            if (cost := size(lines[n][0]) + 3) <= room:
                kept.append(n)
                room -= cost
        checklist = "\n".join(f"- {lines[n][0]}" for n in sorted(kept))
        has_more = len(kept) < len(every) or library != BUILT_IN
        return join(heading, checklist, left_out if has_more else "")

    return fit


def _without_sections(parts: Sequence[Part], dropped: Sequence[str]) -> list[tuple[Part, str]]:
    """The sections that hold instructions, each with its heading and those above it, in lower case."""
    kept, above = [], list[Part]()
    for part in parts:
        above = [*(each for each in above if each.level < part.level), part] if part.level > 1 else []
        titles = " ".join(each.title for each in above).lower()
        if not any(word in titles for word in dropped):
            kept.append((part if part.level > 1 else part._replace(title="", level=0), titles))
    return kept


def _lines(parts: Sequence[tuple[Part, str]], say: Wording) -> Iterator[tuple[str, int]]:
    """Each list item and short paragraph, with the rank of its section. Code and tables are left out."""
    ranks = [
        (word, 2 - n)
        for n, which in enumerate(("first", "next"))
        for word in say.words(f"sections kept {which}")
    ]
    for part, titles in parts:
        rank = next((rank for word, rank in ranks if word in titles), 0 if titles else 2)
        for block in part.blocks:
            if not block.lstrip().startswith(("```", "~~~", "|", "<", "---")):
                texts = (" ".join(item.replace("**", "").split()) for item in _ITEM.split(block))
                yield from ((t, rank) for t in texts if 0 < len(t) <= LONGEST_LINE and t[-1] not in ":：")


def _whole_sentences(lines: list[tuple[str, int]]) -> list[tuple[str, int]]:
    """Where most lines have a capital, one without is the end of a sentence that began above its list."""
    whole = [line for line in lines if not line[0][0].islower()]
    return whole if 2 * len(whole) > len(lines) else lines


def _is_apt(line: str, need: Need, say: Wording, *, any_stack: bool) -> bool:
    lowered = line.lower()
    if lowered.startswith(tuple(f"{w} " if w.isascii() else w for w in say.words("persona"))):
        return False
    if not need.may_forbid and any(phrase in lowered for phrase in say.words("forbids edits")):
        return False
    # Only with a capital is "Express" or "Swift" a technology, and even then not as the first word.
    names = {word.lower().rstrip(".") for word in re.findall(r"(?<=.)\b(?:[A-Z]|iOS|gRPC)[\w.]*", line)}
    names.add(lowered.partition(":")[0])  # a label, as in "React: ..."
    foreign = () if any_stack else names.intersection(say.words("technologies"))
    return all(name in need.task.lower() or need.uses(name) for name in foreign)


def _by_worth(lines: Sequence[tuple[str, int]], task: str, least: int, enough: float = 1) -> list[int]:
    """The lines that share words with *task*, the rarer the better, and enough others to make *least*."""
    # A stem may end in a letter that the word lacks, as "retri" does.
    terms = [term for term in sorted(subject(task)) if len(term) > 2][:MOST_TERMS]
    starts = [f" {term[:-1] if len(term) > 4 else term}" for term in terms]
    texts = [f" {text.lower()}" for text, _ in lines]
    holders = [[n for n, text in enumerate(texts) if start in text] for start in starts]
    bearing = [0.0] * len(lines)
    for numbers in holders:
        for n in numbers:
            bearing[n] += 1 / len(numbers)
    order = sorted(range(len(lines)), key=lambda n: -min(bearing[n], 2) - 0.6 * lines[n][1])
    return [n for place, n in enumerate(order) if place < least or bearing[n] >= enough]
