"""A workflow once it is parsed, and the `Key: value` fields of its steps."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from conductor_md.project.errors import FileError, suggest
from conductor_md.project.markdown import Cell, split_list
from conductor_md.session.state import MODES

ANSWERS = ("text", "verdict", "replies", "rulings", "tasks")
#: In place of a role: route the step, route it to a role that has had no part in the run, or use no agent.
AUTO, NEUTRAL, NOBODY = "auto", "neutral", "none"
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


class Condition(NamedTuple):
    """`kind` is "never", "rejected" or "disputed" (of the step `subject`), or "diff" (against `subject`)."""

    kind: str
    subject: str = ""
    times: int = 0


class Step(NamedTuple):
    """docs/reference/workflows.md has the fields. `lines` has each one's line; the heading's is under ""."""

    id: str
    title: str
    text: str = ""
    role: str = AUTO
    name: str = ""
    mode: str = ""
    tier: str = ""
    fresh: bool = False
    after: tuple[str, ...] = ()
    when: tuple[Condition, ...] = ()
    each: str = ""
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    produces: tuple[str, ...] = ()
    keeps: tuple[str, ...] = ()
    must_change: bool = True
    checks: tuple[str, ...] = ()
    red: bool = False
    answer: str = "text"
    order: tuple[str, ...] = ()
    rejects_to: str = ""
    rounds: int = 3
    approval: str = ""
    branch: str = ""
    lines: Mapping[str, int] = {}

    def line(self, field: str) -> int:
        return self.lines.get(field) or self.lines.get("", 1)

    @property
    def off(self) -> bool:
        return any(condition.kind == "never" for condition in self.when)

    @property
    def grant(self) -> tuple[str, ...] | None:
        """The globs that the step may write; None for the whole project."""
        if self.role == NOBODY or self.mode not in ("", "execute"):
            return self.produces
        return (*self.writes, *self.produces) if self.writes else None


class Flow(NamedTuple):
    """`rules` go to every step, and `request` to those that do not start fresh."""

    name: str
    path: str
    steps: tuple[Step, ...]
    rules: str = ""
    request: str = ""
    pipeline: bool = False

    @property
    def writes(self) -> bool:
        return any(step.grant != () or step.branch for step in self.steps if not step.off)


class Stop(NamedTuple):
    """Why a run cannot go on for now: "WAITING", "OUT_OF_BUDGET" or "BLOCKED". The user settles `request`."""

    status: str
    reason: str
    request: str | None = None


def step_from(data: Mapping[str, Any]) -> Step:
    values: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in data.items()}
    return Step(**values)._replace(when=tuple(Condition(**each) for each in data["when"]))


def flow_from(data: Mapping[str, Any]) -> Flow:
    return Flow(**data)._replace(steps=tuple(map(step_from, data["steps"])))


def downstream(steps: Iterable[Step], ids: Iterable[str]) -> set[str]:
    """*ids*, and every step that waits for one of them however indirectly."""
    steps, found = list(steps), set(ids)
    while more := {step.id for step in steps if found.intersection(step.after)} - found:
        found |= more
    return found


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
