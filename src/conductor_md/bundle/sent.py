"""What a chat has been sent already, known by a short key for each line."""

from collections.abc import Collection, Iterator, Sequence
from zlib import crc32

from conductor_md.context.knowledge import Note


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
