"""Telling what the user wrote from what the user pasted."""

import re

_MACHINE_LINE = re.compile(
    r"\s+at \S|\s*(?:[>$#@\[{}<|]|\+|-{2,}|-\S|Traceback|File \"|diff --|\d+[-:/]\d|\d+ +\|"
    r"|[\w.$]*(?:Error|Exception|Warning)\b[^ ]*:|(?:error|fatal|panic|warning|hint)(?:\[\w+\])?:"
    r"|npm ERR|[A-Z]{4,}(?:\s\s|:| \S*[/.:(])|\S+:\d+|\S+: [^:]{1,80}: \S)"
)
_SENTENCE = re.compile(r"[^\W\d][\w'’,-]*(?: [\w'’,.?!/-]+)*[.?!:]?")


def split_pasted(task: str) -> tuple[str, str]:
    """The user's own words, and the logs, diffs, code and quotations among them."""
    if "\n" not in task and "```" not in task:
        return task, ""
    own: list[str] = []
    pasted: list[str] = []
    for outside, piece in _by_fences(task):
        if not outside:
            pasted.append(piece)
            continue
        in_paste = False
        for paragraph in piece.split("\n\n"):
            lines = [line for line in paragraph.split("\n") if line.strip()]
            start = next(
                (n for n, line in enumerate(lines) if _is_machine(line, first=not own and not n)), None
            )
            if in_paste and lines and (len(lines) > 1 or not _is_prose(lines[0])):
                start = 0
            in_paste = start is not None
            own += lines[:start]
            if start is not None:
                # A plain sentence straight after a log is the user again.
                closing = len(lines) - start > 1 and not own and _SENTENCE.fullmatch(lines[-1]) is not None
                pasted += lines[start : -1 if closing else None]
                own += lines[-1:] if closing else []
    return "\n".join(own), "\n".join(pasted)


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
    if _MACHINE_LINE.match(line) or "   " in line.strip():
        return True
    return not first and not _is_prose(line)


def _is_prose(line: str) -> bool:
    if line.startswith(("    ", "\t")) and not line.lstrip().startswith(("- ", "* ")):
        return False
    sample = line[:300]
    return sum(map(sample.count, "(){}[]<>=;|\\$")) * 12 < len(sample) and not sample.endswith(("{", ";"))
