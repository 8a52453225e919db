"""What routing is asked, and what it answers."""

from collections.abc import Sequence
from typing import NamedTuple


class Current(NamedTuple):
    """The task that a chat is at. With `banned`, the user has said that nothing may change."""

    text: str
    mode: str = "execute"
    roles: Sequence[str] = ()
    banned: bool = False
    asked_user: bool = False


class Request(NamedTuple):
    """`paths` are given by the caller; `roles`, `mode` and `workflow` are the user's explicit choices."""

    task: str
    paths: Sequence[str] = ()
    roles: Sequence[str] = ()
    mode: str | None = None
    workflow: str | None = None
    current: Current | None = None


class Choice(NamedTuple):
    """A role to activate. After the last of its `fallbacks`, the user takes over."""

    id: str
    name: str
    fallbacks: tuple[str, ...]
    why: str
    capabilities: tuple[str, ...]
    read_only: bool


class Standing(NamedTuple):
    """Why a candidate ranks where it does: the task's `words` that speak for it, most telling first."""

    id: str
    score: float
    capability: str
    words: tuple[str, ...]


class Selection(NamedTuple):
    """`Route` explains the fields."""

    kind: str
    mode: str
    mode_chosen: bool
    mode_why: str
    roles: tuple[Choice, ...] = ()
    confident: bool = True
    confidence: float = 1.0
    candidates: tuple[str, ...] = ()
    workflow: str | None = None
    workflow_why: str = ""
    paths: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    context: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    turn: str = "new"
    acts: bool = True
    instead: tuple[Choice, ...] = ()
    chat_mode: str = "execute"
    workflow_asked: bool = False
    workflow_offered: bool = False
    settled_by: str = ""
