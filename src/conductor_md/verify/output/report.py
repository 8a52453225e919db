"""Reading the output of a failing check: its failed tests, its complaints, and whatever else it says.

No line is dropped unless it is known to be harmless, so an error in an unknown form still shows as a change.
"""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from conductor_md.verify.output.failed_tests import (
    failed_tests,
)
from conductor_md.verify.output.lines import (
    ALARM,
    EXCERPT,
    LINE_CHARS,
    PASSED,
    STORY_LINES,
    depth,
    is_harmless,
    is_tally,
)
from conductor_md.verify.output.places import Files, Finding

#: A log is read from its end, so output of this size may have lost its start.
CUT_BYTES = 450_000
_LINE_ONLY = re.compile(r"(?P<line>\d+):(?!\d\d:)| +(?:[✖⚠] +)?(?P<row>\d+):\d+ ")  # grep; eslint
_FRAME = re.compile(r"[\s#]+at .*:\d+\)?$|\s+File \".*\", line \d")
_FAILURES = re.compile(r"\b(\d+) (?:tests? )?(?:fail|error)|(?:^. fail |failures=|errors=|[Ff]ailed: )(\d+)")
_PROBLEMS = re.compile(r"\b(\d+) (?:problem|issue)")
_PASSES = re.compile(r"\b(\d+) (?:tests? )?pass|^. pass (\d+)")
_ALL_TESTS = re.compile(r"^Ran (\d+) test|^(\d+) example")
_LABEL = re.compile(r"\W*(?:error|fatal)\b(?!.* subtests? failed)", re.I)
#: Some tests were never reached.
_UNREACHED = re.compile(
    r"^!+ .*(?:Interrupted|stopping after|Exit)|^Interrupted: |^Bail out!|^panic: |^INTERNALERROR"
    r"|^_+ ERROR (?:collecting|at setup)|_FailedTest|^ERROR: setUp|suite failed to run|\" hook\b|hookFailed"
    r"|⎯ (?:Failed Suites|Unhandled)|^. cancelled [1-9]|\[\w+ failed\]$|\d of \d+ total|outside of examples"
    r"|`--fail-fast` is on"
)
#: The tool gave up, in words that the details of a failed test may hold by chance.
_GAVE_UP = re.compile(
    r"syntax ?error|invalid.syntax|\[syntax\]|pars(?:e|ing) error|\d parse ━|\bTS1\d{3}\b|^vet: |^traceback"
    r"|could not compile|compilation (?:error|fail|terminated)|prevented further|while loading|uncaught"
    r"|\b(?:fatal|abort(?:ed|ing)?|stopping)\b|too many errors|not shown|truncated|\d more\b"
    r"|showing (?:the )?first|command not found|: \d+: .*not found$|\*\*\* .*Stop",
    re.I,
)
_FAIL_FAST = re.compile(
    r" --?(?:fail-?fast|bail|max-?fail|exitfirst)|(?:pytest.* -\w*x|unittest.* -\w*f|mocha.* -b)\b"
)
# In a shell script: a line that checks nothing, and one that may end the script at a failure.
_NO_STEP = re.compile(r"\s*(?:$|#(?!!)|fi$|else$|exit 0$|(?:echo|cd) [^;]*$)")
_LEAVES = re.compile(r"(?:\bset|^#!\S+) -[a-z]*e|errexit|\bexit [1-9]|\|\| *exit")


class Report(NamedTuple):
    """A failed run, which counted `failed` and `passed` itself. `lines` is what it says in no known form;
    those among the details of a failed test are indented."""

    code: int
    findings: Sequence[Finding]
    failed: int
    passed: int
    may_hide: bool
    lines: Sequence[str]


def read_report(output: str, code: int, root: Path, folder: str = "") -> Report:
    """*output* is that of a command which ran in *folder* under *root*. Where it shows its command, as npm
    does or in a line `$ command`, a chain, flag or script that ends at the first failure is noticed."""
    text = output.replace("\0", "").replace(f"file://{root}", str(root)).replace(f"{root}{os.sep}", "")
    lines = [line.rstrip()[:LINE_CHARS] for line in text.replace(str(root), ".").split("\n")]
    files = Files(root, folder)
    tests, told = failed_tests(lines, files)
    rest = _Rest([line for number, line in enumerate(lines) if line and number not in told], files)
    complaints = [each for each in rest.complaints if not (tests and each.is_warning)]
    found, is_vague = [*tests, *sorted(complaints, key=lambda each: each.is_warning)], False
    if not found:
        found, is_vague = _unknown(rest.lines, files)
    tallies = [line for line in rest.tallies if not re.search("Test (?:Suites|Files)", line)]
    failed = sum(_count(_FAILURES, line) or _count(_PROBLEMS, line) for line in tallies)
    passed = sum(_count(_PASSES, line) for line in tallies)
    ran = sum(_count(_ALL_TESTS, line) for line in tallies)
    may_hide = (
        is_vague
        or rest.gave_up
        or not 0 < code < 126
        or len(output.encode(errors="replace")) > CUT_BYTES
        or any(_UNREACHED.search(line) for line in lines)
        or any(_may_end_early(command, bool(tests), files) for command in rest.commands)
        # A file of tests that fails as a whole has not run them all.
        or any(files.path(each.test) and re.search(r"(?:test|spec)(?!.*\.sh$)", each.test) for each in tests)
        # Vitest ends its tally with the number of all tests, and cargo stops at the first target that fails.
        or any(_falls_short(line) for line in tallies if re.match(r" +Tests .*\(\d+\)$", line))
        or ("to rerun pass" in text and not re.search(r"targets? failed:|pass `--doc`", text))
    )
    labelled = [f" {lines[number].strip()}" for number in sorted(told) if _LABEL.match(lines[number])]
    passed = passed or (ran - failed if ran else rest.passed)
    return Report(code, found, failed, passed, may_hide, [*rest.lines, *labelled])


class _Rest:
    """The lines that tell of no failed test, sorted."""

    def __init__(self, lines: Sequence[str], files: Files) -> None:
        self.complaints: list[Finding] = []
        self.lines: list[str] = []
        self.tallies: list[str] = []
        self.commands: list[str] = []
        self.passed, self.gave_up, self._files, self._heading = 0, False, files, ""
        groups, number = _groups_of_passes(lines), 0
        while number < len(lines):
            if number not in groups:
                number += self._read(lines[number], lines[number + 1 : number + STORY_LINES])
            number += 1

    def _read(self, line: str, following: Sequence[str]) -> int:
        """Sort *line*, and say how many of the *following* belong to it."""
        if is_tally(line):
            self.tallies.append(line)
        elif line.startswith("$ "):
            self.commands.append(line[2:])
        elif re.match(r"> (?:\S+@\S* )?[\w:-]+(?: \S+)?$", line) and "".join(following[:1]).startswith("> "):
            self.commands.append(following[0][2:])  # npm's script, by name and in full
            return 1
        elif _FRAME.match(line):
            return self._crash(line, following)
        elif make := re.match(r"g?make\S* \*\*\* \[(.+):(\d+): (.+)\] ", line):
            self.gave_up |= _make_had_more(self._files.lines(make[1]), int(make[2]), make[3])
        elif not PASSED.match(line.partition(":")[0]) and (found := self._complaint(line, following)):
            self.complaints.append(found)
            self.gave_up |= found.cause != found.source and bool(_GAVE_UP.search(f"{line} {found.cause}"))
            ends = (n for n, more in enumerate(following) if not self._illustrates(more, line, found))
            return next(ends, len(following))
        elif PASSED.match(line):
            self.passed += 1
        elif self._files.path(line) and "".join(following[:1]).startswith(" "):
            self._heading = self._files.path(line)
        elif not is_harmless(line):
            self.lines.append(line.strip().rstrip("━ "))
            self.gave_up |= bool(_GAVE_UP.search(line))
        return 0

    def _complaint(self, line: str, following: Sequence[str]) -> Finding | None:
        if (match := _LINE_ONLY.match(line)) and (match["line"] or self._heading):
            file, row = ("", match["line"]) if match["line"] else (self._heading, match["row"])
            return self._files.finding(file, int(row), "warning " * ("⚠" in line) + line[match.end() :])
        if line.startswith(("test at ", "rspec ")) or not (place := self._files.place(line)):
            return None
        cause = f"{place.before} {place.after}"
        if place.before == "-->":  # rustc and ruff say what is wrong on the line before
            cause = self.lines.pop() if self.lines else ""
        elif line.endswith("━"):  # biome on the next
            mark, _, message = "".join(following[:1]).strip().partition(" ")
            cause = f"{'warning ' * (mark in '!i')}{cause.strip(' ━')}: {message}"
        elif place.after.startswith("in "):  # pytest after the stack
            cause = next((more[1:] for more in following if more.startswith("E  ")), cause)
        return self._files.finding(place.file, place.line, cause)

    def _illustrates(self, line: str, complaint: str, found: Finding) -> bool:
        if EXCERPT.match(line) or " ".join(line.split()) == f"{found.line} {found.source}":
            return True
        return depth(line) > depth(complaint) and not (
            _LABEL.match(line) or _LINE_ONLY.match(line) or self._files.place(line)
        )

    def _crash(self, frame: str, following: Sequence[str]) -> int:
        self.gave_up = True
        size = next((n for n, line in enumerate(following) if not depth(line.lstrip("#"))), len(following))
        places = list(filter(None, map(self._files.place, [frame, *following[:size]])))
        if places and frame.lstrip().startswith("File"):  # Python ends with the cause; others begin with it
            place, cause, size = places[-1], "".join(following[size : size + 1]), size + 1
        elif places:
            place, cause = places[0], next((line for line in self.lines[:-9:-1] if "Error" in line), "")
        if places:
            self.complaints.append(self._files.finding(place.file, place.line, cause))
        return size


def _unknown(lines: Sequence[str], files: Files) -> tuple[list[Finding], bool]:
    """The likely complaints among lines in no known form, and whether they could stand for any number of
    problems, as "the config is invalid" does."""
    named = ((line, map(files.path, re.findall(r"[\w./\\-]+", line.rstrip(".")[:200]))) for line in lines)
    every = [Finding("", next(filter(None, paths), ""), 0, line) for line, paths in named]
    found = [each for each in every if each.file] or [e for e in every if ALARM.search(e.cause)] or every
    is_list = max(Counter(each.cause.split()[0] for each in found).values(), default=0) > 1
    is_specific = any(each.file or re.search(r"['\"`]|\w[_./]\w|\w \d", each.cause) for each in found)
    return found, not (is_list or is_specific)


def _groups_of_passes(lines: Sequence[str]) -> set[int]:
    """Mocha and jest print the name of a group above its tests."""
    groups: set[int] = set()
    for number in range(len(lines) - 2, -1, -1):
        below = lines[number + 1]
        if depth(below) > depth(lines[number]) > 0 and (number + 1 in groups or PASSED.match(below)):
            groups.add(number)
    return groups


def _may_end_early(command: str, has_tests: bool, files: Files) -> bool:
    for name in re.findall(r"(?<!\S)\S+\.sh\b", command):
        steps = [line[:LINE_CHARS] for line in files.lines(name) if not _NO_STEP.match(line)]
        if any(_LEAVES.search(line) for line in steps[:-1]) or any(map(_FAIL_FAST.search, steps)):
            return True
    first = [part for part in command.split("&&")[:-1] if not re.match(r" *(?:cd|export|source|\.) ", part)]
    reached_last = has_tests and not any(re.search(r"test|jest|mocha|spec|ava|tox", part) for part in first)
    return bool(_FAIL_FAST.search(command) or (first and not reached_last))


def _make_had_more(makefile: Sequence[str], row: int, target: str) -> bool:
    """Whether more commands or targets may follow the one on line *row*."""
    needs = (line.partition(":")[2].split() for line in makefile if re.match(r"\w[^:=]*:(?!=)", line))
    is_last = len(makefile) >= row and not "".join(makefile[row : row + 1]).startswith("\t")
    return not is_last or any(target in each for each in needs)


def _falls_short(tally: str) -> bool:
    *parts, whole = map(int, re.findall(r"\d+", tally))
    return sum(parts) < whole


def _count(pattern: re.Pattern[str], line: str) -> int:
    return sum(int("".join(match)) for match in pattern.findall(line))
