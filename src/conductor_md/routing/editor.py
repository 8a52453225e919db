"""Setting aside what an editor or another tool wraps around the words that the user typed."""

import re
from typing import NamedTuple

MOST_BLOCKS = 50
READ_CHARS = 2000
# Left uncompiled, as most prompts never need them.
_TAGS = (
    r"(?i)ide[_-]\w+|\w*context|(?:system[_-])?reminder|attach(?:ments?|ed_files)|additional_data|user_info"
    r"|(?:open|opened|active|current)[\w-]*(?:files?|tabs?|editor|datetime)|[\w-]*selection|selected[\w-]*"
    r"|workspace_?info|environment_details|linter_errors"
)
_AROUND_REQUEST = r"(?is)<(user_?(?:query|request|message))>(.*)</\1>"
_CODEX_OPENS, _CODEX_ASKS = "# Context from my IDE setup:", "\n## My request for Codex:"
_PATH = r"(?:[A-Za-z]:)?[\w.@~/\\-]*\w\.[A-Za-z]\w{0,9}\b"


class Typed(NamedTuple):
    """The user's `text`, the `file` that the editor says is open, and whether some of it is `selected`."""

    text: str
    file: str = ""
    selected: bool = False


def typed(prompt: str) -> Typed:
    text, blocks = prompt.lstrip("\ufeff").strip(), []
    if text.startswith(_CODEX_OPENS) and _CODEX_ASKS in text:
        before, _, text = text.rpartition(_CODEX_ASKS)
        blocks.append(("selection" if "## Active selection" in before else "open", before))
    while len(blocks) < MOST_BLOCKS and (split := _leading(text := text.strip()) or _trailing(text)):
        tag, inside, text = split
        blocks.append((tag.lower(), inside))
    if text.startswith("<") and (wrapped := re.fullmatch(_AROUND_REQUEST, text)):
        text = wrapped[2]
    # A selection says more than an open file. Reminders and the output of hooks name files at random.
    for tag, inside in sorted(blocks, key=lambda block: "select" not in block[0]):
        words = inside[:READ_CHARS].split() if "reminder" not in tag and "hook" not in tag else ()
        if found := next(filter(None, (re.search(_PATH, word[:300]) for word in words)), None):
            return Typed(text.strip(), found[0], "select" in tag)
    return Typed(text.strip())


def _leading(text: str) -> tuple[str, str, str] | None:
    """The block that *text* opens with, and the rest. It ends at its last closing tag, so that a selection
    that holds such a tag cannot pass for the user's words."""
    if text.startswith("<") and (tag := re.match(r"<([\w-]+)(?: [^<>]{0,500})?>", text)):
        inside, closed, rest = text[tag.end() :].rpartition(f"</{tag[1]}>")
        if closed and re.fullmatch(_TAGS, tag[1][:60]):
            return tag[1], inside, rest
    return None


def _trailing(text: str) -> tuple[str, str, str] | None:
    tag = text[text.rfind("</") + 2 : -1] if text.endswith(">") else ""
    if 0 < len(tag) < 60 and re.fullmatch(_TAGS, tag):
        rest, opened, inside = text.partition(f"<{tag}>" if tag.startswith("ide") else f"\n<{tag}>")
        return (tag, inside, rest) if opened else None
    return None
