"""Kinds of line that many tools print: passes, progress, tallies and excerpts."""

import re

LINE_CHARS, STORY_LINES = 500, 200
EXCERPT = re.compile(r"[ >]*\d+ +[-+|│]|\d+$| +[|│]|help: |\.\.\.$")

PASSED = re.compile(
    r"\W*(?:ok|OK|PASS|PASSED)\b|\s*[✓✔√✅]|\[gw\d+\] .* PASSED "
    r"|(?:\S+|.*[.:\]]) (?:ok|OK|PASS|PASSED|passed)(?: +\[ *\d+%\])?$"
)
_QUIET = re.compile(
    r"\W*$|[.FEsx]+(?: \d+/\d+)?$|\S+(?: [.FEsxX]+)? +\[ *\d+%\]$|\S+::\S+$"  # progress
    r"|.* (?:SKIPPED|XFAIL|XPASS).*%\]$|\[gw.*%\] [SX]|.* \.\.\. (?:skipped|ignored)"
    r"|\W*(?:SKIP|Subtest)| *[○↓▶❯] "
    r"|[\s\w./-]+\|[\d\s.|,-]+$|\S+(?: +\d+){2,} +[\d.]+%| +[\d ]+│"  # tables of coverage, and excerpts
    r"|(?:\W*|ℹ )(?:[Dd]uration|test at \S+$|Time:|Start at|Finished|For more information)"
    r"|.*(?:\[no test files|complete log of)|Interrupted: "
)
_PROGRESS = re.compile(r"\W*(?:check|runn|test|lint|compil|build|collect|scann|download)ing\b", re.I)
#: A line with no other words than these sums up a run, and names nothing.
_SUMMING_UP = re.compile(
    r"(?:above|all|already|an|and|applied|at|be|build|can|cancelled|check|checked|code|collected|deselected"
    r"|enabled|error|example|fail|failed|failing|failure|file|filtered|finished|fix|fixable|fixe|formatted"
    r"|found|hidden|ignored|in|information|issue|item|left|lint|load|m|measured|no|of|ok|option|out|pas"
    r"|passed|passing|pending|potentially|prettier|problem|ran|reformatted|result|run|running|same|second"
    r"|skipped|snapshot|some|source|starting|style|subtest|success|suite|summary|target|test|the|to|todo|took|total"
    r"|unchanged|unit|unsafe|warn|warning|with|worker|would|write|xfailed|xpassed|)s?",
    re.I,
)

ALARM = re.compile(
    r"error|exception|\b(?:fail|fatal|panic|abort|cannot|can't|unable|not?\b|missing|invalid|bad\b|wrong"
    r"|broken|must|should|unexpected|expected|denied|forbidden|banned|too |violat|mismatch|differ|segment)",
    re.I,
)


def names_nothing(text: str) -> bool:
    words = re.findall(r"[^\W\dℹµ]+", text)
    return all(map(_SUMMING_UP.fullmatch, words)) and not re.match(
        r"\W*(?:test|check) ?#?\d|\d+$", text, re.I
    )


def is_tally(line: str) -> bool:
    counts = re.search(r"\d [a-z]|^[#ℹ] \w+ \d+$|(?:s=|ed: )\d", line)
    return bool(counts) and names_nothing(re.sub(r"^(Found .*) \S+:\d+$", r"\1", line))


def is_harmless(line: str) -> bool:
    is_calm = not any(ALARM.match(word) for word in re.findall(r"[\w./-]+", line) if "/" not in word)
    return bool(_QUIET.match(line) or (is_calm and (_PROGRESS.match(line) or names_nothing(line))))


def depth(line: str) -> int:
    return len(line) - len(line.lstrip())
