"""The `Key: value` fields of a step, whether they come from a section, a table row or a list item."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from unicodedata import normalize

from conductor_md.project.errors import FileError, suggest
from conductor_md.project.markdown import Cell, split_list
from conductor_md.runner.model import ANSWERS, AUTO, NEUTRAL, NOBODY, Condition, Step
from conductor_md.session.state import MODES

_TEXTS = {"role": "role", "as": "name", "branch": "branch"}
_IDS = {"for each": "each", "rejects to": "rejects_to", "tier": "tier"}
_ID_LISTS = ("after", "checks", "order")
_PATH_LISTS = ("reads", "writes", "produces", "keeps")
_CHOICES: dict[str, tuple[str, dict[str, Any]]] = {
    "mode": ("mode", {mode: mode for mode in MODES}),
    "context": ("fresh", {"fresh": True, "shared": False}),
    "changes": ("must_change", {"required": True, "optional": False}),
    "expect": ("red", {"red": True, "green": False}),
    "answer": ("answer", {answer: answer for answer in ANSWERS}),
    "approval": ("approval", {"before": "before", "after": "after", "yes": "after", "no": ""}),
}
FIELDS = (*_TEXTS, *_IDS, *_ID_LISTS, *_PATH_LISTS, *_CHOICES, "when", "rounds")

_NO = ("no", "false", "off")
_PLACEHOLDER = re.compile(r"\{([\w-]+)\}")
_ON_STEP = re.compile(r"(.+?) +(?:rejected|disputed +([1-9]\d?))", re.I)


def slug(name: str) -> str:
    return "-".join(re.findall(r"\w+(?:\.\w+)*", normalize("NFC", name).casefold()))


def fill(text: str, values: Mapping[str, str]) -> str:
    """*text* with each `{parameter}` replaced. Other braces stay, and a value is not searched again."""
    return _PLACEHOLDER.sub(lambda found: values.get(found[1].lower(), found[0]), text)


def with_fields(step: Step, fields: Mapping[str, Cell], values: Mapping[str, str], path: Path) -> Step:
    changes: dict[str, Any] = {"lines": {**step.lines, **{key: cell.line for key, cell in fields.items()}}}
    for key, (raw, line) in fields.items():
        for name in _PLACEHOLDER.findall(raw):
            if name.lower() not in values:
                raise FileError(path, line, f"unknown parameter {name!r}", "declare it under `parameters:`")
        try:
            changes |= _field(key, raw, values)
        except ValueError as error:
            raise FileError(path, line, *error.args) from None
    step = step._replace(**changes)
    if step.order:
        return step._replace(role=NOBODY, answer="rulings")
    return step._replace(role=step.role.lower()) if step.role.lower() in (AUTO, NEUTRAL, NOBODY) else step


def _field(key: str, raw: str, values: Mapping[str, str]) -> dict[str, Any]:
    if key in _ID_LISTS or key in _PATH_LISTS:
        items = _items(raw, values)
        return {key: tuple(map(slug, items)) if key in _ID_LISTS else items}
    if key == "when":
        parts = (fill(part, values).strip("` ") for part in re.split(r"\s+and\s+", raw, flags=re.I))
        return {"when": tuple(filter(None, map(_condition, parts)))}
    if not (text := fill(raw, values).strip("` ")):
        return {}
    if key == "branch" and text.lower() in _NO:
        return {}
    if key in _TEXTS:
        return {_TEXTS[key]: text}
    if key in _IDS:
        return {_IDS[key]: slug(text)}
    if key == "rounds":
        if not re.fullmatch("[1-9][0-9]?", text):
            raise ValueError(f"rounds cannot be {text!r}", "give a number from 1 to 99")
        return {"rounds": int(text)}
    field, choices = _CHOICES[key]
    if text.lower() not in choices:
        raise ValueError(f"{key} cannot be {text!r}", suggest(text, choices))
    return {field: choices[text.lower()]}


def _items(raw: str, values: Mapping[str, str]) -> tuple[str, ...]:
    """A parameter that is a whole item may hold a list; inside an item, its commas are only text."""
    items: list[str] = []
    for item in split_list(raw):
        items += split_list(fill(item, values)) if _PLACEHOLDER.fullmatch(item) else [fill(item, values)]
    return tuple(item for item in items if item.lower() not in ("none", "nothing", "-"))


def _condition(text: str) -> Condition | None:
    if text.lower() in ("yes", "true", "on"):
        return None
    if text.lower() in _NO:
        return Condition("never")
    if found := _ON_STEP.fullmatch(text):
        return Condition("disputed" if found[2] else "rejected", slug(found[1]), int(found[2] or 0))
    if (base := diff_base(text)) is not None:
        return Condition("diff", base)
    remedy = "write yes, no, `STEP rejected`, `STEP disputed N` or `diff REVISION`"
    raise ValueError(f"cannot read the condition {text!r}", remedy)


def diff_base(item: str) -> str | None:
    """The revision in `diff REVISION`, "" for a bare `diff`, and None for anything else."""
    word, _, base = item.partition(" ")
    return base.strip() if word.lower() == "diff" else None
