"""Telling what the user wrote from what the user pasted."""

import re

# Left uncompiled, as most tasks are one line and never need them.
_MACHINE_LINE = (
    r"\s+at \S|\s*(?:[>$#\[{}<|]|@(?![\w/-]+[,:]? \w)|\+|-{2,}|-\S|Traceback|File \"|diff --|\d+[-:/]\d"
    r"|\d+ +\||[\w.$]*(?:Error|Exception|Warning)\b[^ ]*:|(?:error|fatal|panic|warning|hint)(?:\[\w+\])?:"
    r"|npm ERR|Plan: \d+ to |No changes\. \w|[A-Z]{4,}(?:\s\s|:| \S*[/.:(])|\S+:\d+|\S+: [^:]{1,80}: \S)"
)
_SENTENCE = r"[^\W\d][\w'’,，-]*(?: [\w'’,.?!/-]+)*[.?!:。？！]?"
_SORTED_CHARS = 20_000  # of a longer stretch between fences, this much from each end is sorted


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
