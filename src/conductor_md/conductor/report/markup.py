"""HTML in which all text is escaped unless `tag` made it."""

from collections.abc import Iterable
from html import escape

_TONES = {
    "good": ("DONE", "CLEAN", "passed", "approved", "accepted", "resolved"),
    "bad": ("FAILED", "BLOCKED", "REQUIREMENTS_MISSING", "failed", "timeout", "refused"),
    "soft": ("OPEN", "skipped", "not answered"),
}


class Html(str):
    """Markup that is safe as it is."""


def joined(parts: Iterable[object], between: str = "") -> Html:
    return Html(between.join(part if isinstance(part, Html) else escape(str(part)) for part in parts if part))


def tag(name: str, *children: object, **attributes: object) -> Html:
    """An element. `name` may end in classes, as in `span.badge`."""
    name, *classes = name.split(".")
    named = {"class": " ".join(classes), **attributes}
    written = "".join(f' {key}="{escape(str(value))}"' for key, value in named.items() if value != "")
    return Html(f"<{name}{written}>{joined(children)}</{name}>")


def badge(state: str, text: str = "") -> Html:
    tone = next((tone for tone, states in _TONES.items() if state in states), "warn")
    return tag(f"span.badge.{tone}", text or state.replace("_", " ").lower())


def dollars(amount: float) -> str:
    return f"${amount:,.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"
