"""Routing cards: the keywords and example tasks by which a role, workflow or capability is recognised."""

from pathlib import Path
from typing import NamedTuple

from conductor_md.project.errors import FileError
from conductor_md.project.markdown import canonical, read_document, split_list

_FIELDS = ("capabilities", "family", "fallback", "generalist", "titles", "openers", "keywords")


class Card(NamedTuple):
    id: str
    line: int
    capabilities: tuple[str, ...]
    family: str
    fallback: str
    generalist: bool
    titles: tuple[str, ...]
    openers: tuple[str, ...]
    keywords: tuple[str, ...]
    examples: tuple[str, ...]


def read_cards(path: Path) -> list[Card]:
    """One card for each `##` section: `Key: value` lines, and an example task in each bullet."""
    document = read_document(path)
    document.check_format()
    cards = []
    for section in document.sections:
        cells = section.fields(_FIELDS, bulleted=False) if section.level > 1 else {}
        fields = {key: cell.text for key, cell in cells.items()}
        examples = []
        for bullet in section.bullets():
            key, colon, value = bullet.text.replace("**", "").partition(":")
            if colon and key.lower() in _FIELDS and key.lower() not in fields:
                fields[key.lower()] = value
            elif bullet.text:
                examples.append(bullet.text)
        if section.level < 2:
            continue
        card = Card(
            id=canonical(section.title.strip("`")),
            line=section.line,
            capabilities=tuple(map(canonical, split_list(fields.get("capabilities")))),
            family=canonical(fields.get("family", "")),
            fallback=canonical(fields.get("fallback", "")),
            generalist=canonical(fields.get("generalist", "")) in ("yes", "true"),
            titles=split_list(fields.get("titles")),
            openers=split_list(fields.get("openers")),
            keywords=split_list(fields.get("keywords")),
            examples=tuple(examples),
        )
        if not any(card[2:]):
            raise FileError(path, section.line, f"the card {card.id!r} is empty", "add keywords or examples")
        cards.append(card)
    if not cards and any(section.bullets() for section in document.sections):
        raise FileError(path, 1, "the file has examples but no card", "start each card with `## role-id`")
    return cards
