"""Telling what the user wrote from what the user pasted, and from what an editor wrapped around it."""

import re
from typing import NamedTuple

# Left uncompiled, as most tasks are one line and never need them.
_MACHINE_LINE = (
    r"\s+at \S|\s*(?:[>$#\[{}<|]|@(?![\w/-]+[,:]? \w)|\+|-{2,}|-\S|Traceback|File \"|diff --|\d+[-:/]\d"
    r"|\d+ +\||[\w.$]*(?:Error|Exception|Warning)\b[^ ]*:|(?:error|fatal|panic|warning|hint)(?:\[\w+\])?:"
    r"|npm ERR|Plan: \d+ to |No changes\. \w|[A-Z]{4,}(?:\s\s|:| \S*[/.:(])|\S+:\d+|\S+: [^:]{1,80}: \S)"
)
_SENTENCE = r"[^\W\d][\w'’,，-]*(?: [\w'’,.?!/-]+)*[.?!:。？！]?"
_SORTED_CHARS = 20_000  # of a longer stretch between fences, this much from each end is sorted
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


def ends(text: str, chars: int) -> str:
    """*text*, or only that many characters from each of its ends."""
    return text if len(text) <= 2 * chars else f"{text[:chars]}\n{text[-chars:]}"


def split_pasted(task: str) -> tuple[str, str]:
    """The user's own words, and the logs, diffs, code and quotations among them."""
    if "\n" not in task and "```" not in task:
        return task, ""
    own: list[str] = []
    pasted: list[str] = []
    for outside, piece in _by_fences(task):
        if outside:
            _sort(ends(piece, _SORTED_CHARS), own, pasted)
        else:
            pasted.append(piece)
    return "\n".join(own), "\n".join(pasted)


def _sort(text: str, own: list[str], pasted: list[str]) -> None:
    """Add each line of unfenced *text* to *own* or to *pasted*."""
    paragraphs = [[line for line in part.split("\n") if line.strip()] for part in text.split("\n\n")]
    paragraphs = list(filter(None, paragraphs))
    in_paste = False
    for lines, following in zip(paragraphs, [*paragraphs[1:], None], strict=False):
        start = next((n for n, line in enumerate(lines) if _is_machine(line, first=not own and not n)), None)
        # Once a paste has begun, only a lone sentence is the user again, and not one in its midst.
        midst = own and following and _is_machine(following[0], first=False)
        if in_paste and (len(lines) > 1 or midst or lines[0][0] == " " or not _is_prose(lines[0])):
            start = 0
        in_paste = start is not None
        own += lines[:start]
        if start is not None:
            closing = len(lines) - start > 1 and not own and not following and _closes(lines[-1])
            pasted += lines[start : -1 if closing else None]
            own += lines[-1:] if closing else []


def _closes(line: str) -> bool:
    """Whether the last line of a bare log is the user's request."""
    return re.fullmatch(_SENTENCE, line[:300]) is not None and not _is_machine(line, first=False)


def _by_fences(task: str) -> list[tuple[bool, str]]:
    pieces, fence, cursor = [], "", 0
    for mark in re.finditer(r"`{3,}|~{3,}", task) if "```" in task or "~~~" in task else ():
        if not fence or mark[0].startswith(fence):
            pieces.append((not fence, task[cursor : mark.start()]))
            fence, cursor = "" if fence else mark[0], mark.end()
    return [*pieces, (not fence, task[cursor:])]


def _is_machine(line: str, *, first: bool) -> bool:
    line = line[:300]
    if first and line.startswith("@") and not line.startswith("@@"):
        return False
    if re.match(_MACHINE_LINE, line) or "   " in line.strip():
        return True
    return not first and not _is_prose(line)


def _is_prose(line: str) -> bool:
    if line.startswith(("    ", "\t")) and not line.lstrip().startswith(("- ", "* ")):
        return False
    sample = line[:300]
    return sum(map(sample.count, "(){}[]<>=;|\\$")) * 12 < len(sample) and not sample.endswith(("{", ";"))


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
