"""Reading the output of a failing check: its failed tests, its complaints, and whatever else it says.

No line is dropped unless it is known to be harmless, so an error in an unknown form still shows as a change.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from conductor_md.project.files import MAX_BYTES, read_start

#: A log is read from its end, so output of `CUT_BYTES` may have lost its start.
LINE_CHARS, STORY_LINES, CUT_BYTES = 500, 200, 450_000

# A failed test. Runners indent its details below it; what follows a script's line may be anything.
_BY_RUNNERS = (
    r" *--- FAIL: (?P<test>\S+)",  # go
    r" *not ok\b(?: \d+)?(?: -)? ?(?P<test>(?!.*# TODO).+)",  # TAP
    # jest, node and ava
    r" *[●✖✘] (?:\[fail\]: )?(?!Console$|failing tests:|\s|\d+(?::\d| problem))(?P<test>.+)",
    r"  \d+\) (?P<test>.+)",  # mocha and rspec
)
_BY_ANYONE = (
    r"(?:\[gw.*%\] )?(?:FAILED|ERROR) "  # pytest
    r"(?P<test>[^\s\[]+(?:\.py|::[^\s\[]+)(?:\[.*?\]\S*)?)(?: -(?P<cause>.*))?$",
    r"ERROR: (?P<test>\w+ \([\w.]+\).*)",  # unittest
    r" *(?:\[?FAIL(?:ED)?\]?:?|✗|❌) +(?P<test>[^\s(].*)",
    r" *(?:test (?=.* \.\.\. ))?(?P<test>\S.*?)(?: \.\.\.| ---|:)? FAIL(?:ED)?(?: +\[ *\d+%\])?$",
)
_FAILED = [re.compile(pattern) for pattern in (*_BY_RUNNERS, *_BY_ANYONE)]
#: From such a line to its tally, a runner tells of the failures that it also lists, each under a title.
_DETAILS = re.compile(r"=+ (?:FAILURES|ERRORS|warnings summary|short test).* =+$|failures:$|⎯+ Failed|  ─$")
_TITLE = re.compile(r"_+ (?!_ )(?:ERROR (?:collecting|at \w+ of) )?(.+) _+$|---- (.+) stdout|=== RUN +(.+)")
_CAUSE = re.compile(
    r"E  | *[\w.]*(?:Error|Exception)\b| *(?:error: |Expected|Difference|Failure/)|assertion "
)

_PLACE = re.compile(
    r"(?<![^\s(\[\"'])(?P<file>(?:[A-Za-z]:)?[^\s:(\"']+)"
    r"(?::|\((?=\d+,)|\"?,? line )(?P<line>\d+)(?:[:,]\d+)*\)?:?"
)
_LEADING_PLACE = re.compile(r" *(?P<file>[^\s:][^:(]*)[:(](?P<line>\d+)(?:[:,]\d+)*\)?:(?!\d+ )")
_LINE_ONLY = re.compile(r"(?P<line>\d+):(?!\d\d:)| +(?:[✖⚠] +)?(?P<row>\d+):\d+ ")  # grep; eslint
_FRAME = re.compile(r"[\s#]+at .*:\d+\)?$|\s+File \".*\", line \d")
_EXCERPT = re.compile(r"[ >]*\d+ +[-+|│]|\d+$| +[|│]|help: |\.\.\.$")

_PASSED = re.compile(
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
_FAILURES = re.compile(r"\b(\d+) (?:tests? )?(?:fail|error)|(?:^. fail |failures=|errors=|[Ff]ailed: )(\d+)")
_PROBLEMS = re.compile(r"\b(\d+) (?:problem|issue)")
_PASSES = re.compile(r"\b(\d+) (?:tests? )?pass|^. pass (\d+)")
_ALL_TESTS = re.compile(r"^Ran (\d+) test|^(\d+) example")

ALARM = re.compile(
    r"error|exception|\b(?:fail|fatal|panic|abort|cannot|can't|unable|not?\b|missing|invalid|bad\b|wrong"
    r"|broken|must|should|unexpected|expected|denied|forbidden|banned|too |violat|mismatch|differ|segment)",
    re.I,
)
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


class Finding(NamedTuple):
    """A failed `test`, or else a complaint about `file`. `source` and `above` are its line there and the one
    before, by which it is known again when lines move."""

    test: str
    file: str
    line: int
    cause: str
    source: str = ""
    above: str = ""

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.file else f"line {self.line}"
        test = self.test.removeprefix(self.file).lstrip(":> ") if self.line else self.test
        return ": ".join(filter(None, [place if self.line else "", test, self.cause]))[:300]

    def is_named_in(self, text: str) -> bool:
        name = re.split(r"::| [>›] ", re.sub(r"\[.*| \(.*", "", self.test))[-1]
        # A test may be called "login", which a task can say by chance.
        return bool(re.search(r"[_ ]|[a-z][A-Z]", name) and re.search(rf"\b{re.escape(name)}\b", text))

    @property
    def is_warning(self) -> bool:
        is_quoted = self.cause == self.source  # as by grep
        return not (self.test or is_quoted) and bool(re.match(r"(?:warning|note|information)\b", self.cause))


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
    files = _Files(root, folder)
    tests, told = _tests(lines, files)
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


class _Place(NamedTuple):
    """`before` and `after` are the rest of the line that names it."""

    file: str
    line: int
    before: str
    after: str


class _Files:
    """The project's own files, by the names that a tool gives them."""

    def __init__(self, root: Path, folder: str) -> None:
        self._root, self._folder = root, folder
        self._paths: dict[str, str] = {}
        self._texts: dict[str, list[str]] = {}

    def path(self, name: str) -> str:
        if name not in self._paths:
            paths = (os.path.normpath(os.path.join(base, name)) for base in (self._folder, ""))
            own = (path for path in paths if _is_own(path) and os.path.isfile(os.path.join(self._root, path)))
            self._paths[name] = next(own, "").replace(os.sep, "/")
        return self._paths[name]

    def lines(self, name: str) -> list[str]:
        if (path := self.path(name)) not in self._texts:
            self._texts[path] = read_start(self._root / path, MAX_BYTES).split("\n")
        return self._texts[path]

    def place(self, text: str) -> _Place | None:
        leading = _LEADING_PLACE.match(text)
        for match in filter(None, [leading, *islice(_PLACE.finditer(text), 3)]):
            name = match["file"]
            # A tool that ran in another folder names files that cannot be found from here.
            is_file = match is leading and re.fullmatch(r"[\w./-]+\.[a-z]+", name) and _is_own(name)
            if (file := self.path(name) or (name if is_file else "")) and (row := int(match["line"])):
                return _Place(file, row, text[: match.start()].strip(), text[match.end() :].strip())
        return None

    def finding(self, file: str, row: int, cause: str, test: str = "") -> Finding:
        cause = " ".join(cause.strip(" -").split())
        if "reformatted" in cause:  # a formatter names just the first line that differs
            return Finding(test, file, row, cause)
        *above, source = [" ".join(line.split()) for line in self.lines(file)[max(row - 6, 0) : row]] or [""]
        return Finding(test, file, row, cause, source, next(filter(None, reversed(above)), ""))


class _Rest:
    """The lines that tell of no failed test, sorted."""

    def __init__(self, lines: Sequence[str], files: _Files) -> None:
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
        if _is_tally(line):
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
        elif not _PASSED.match(line.partition(":")[0]) and (found := self._complaint(line, following)):
            self.complaints.append(found)
            self.gave_up |= found.cause != found.source and bool(_GAVE_UP.search(f"{line} {found.cause}"))
            ends = (n for n, more in enumerate(following) if not self._illustrates(more, line, found))
            return next(ends, len(following))
        elif _PASSED.match(line):
            self.passed += 1
        elif self._files.path(line) and "".join(following[:1]).startswith(" "):
            self._heading = self._files.path(line)
        elif not _is_harmless(line):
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
        if _EXCERPT.match(line) or " ".join(line.split()) == f"{found.line} {found.source}":
            return True
        return _depth(line) > _depth(complaint) and not (
            _LABEL.match(line) or _LINE_ONLY.match(line) or self._files.place(line)
        )

    def _crash(self, frame: str, following: Sequence[str]) -> int:
        self.gave_up = True
        size = next((n for n, line in enumerate(following) if not _depth(line.lstrip("#"))), len(following))
        places = list(filter(None, map(self._files.place, [frame, *following[:size]])))
        if places and frame.lstrip().startswith("File"):  # Python ends with the cause; others begin with it
            place, cause, size = places[-1], "".join(following[size : size + 1]), size + 1
        elif places:
            place, cause = places[0], next((line for line in self.lines[:-9:-1] if "Error" in line), "")
        if places:
            self.complaints.append(self._files.finding(place.file, place.line, cause))
        return size


def _tests(lines: Sequence[str], files: _Files) -> tuple[list[Finding], set[int]]:
    """The failed tests, and the numbers of the lines that tell of them."""
    details = _details(lines)
    verdicts = {number: (each, by_runner) for number, each, by_runner in _verdicts(lines, details, files)}
    names = {each.test for each, _ in verdicts.values()}
    titles = {
        number: match[match.lastindex or 0] if match else line[2:]
        for number, line in enumerate(lines)
        if (match := _TITLE.match(line)) or (number in details and line[2:] in names)
    }
    told = {*details, *verdicts, *titles}

    def story(start: int) -> list[str]:
        end = start + 1
        while end < len(lines) and end not in verdicts and end not in titles:
            is_deeper = not lines[end] or _depth(lines[end]) > _depth(lines[start])
            if not (is_deeper or end in details) or lines[end].startswith(("===", "⎯⎯⎯")):
                break
            told.add(end)
            end += 1
        return list(lines[start + 1 : end][:STORY_LINES])

    # Pytest, cargo and ava print the details apart from the verdicts, in the same order.
    apart: dict[str, list[Finding]] = {}
    for number, title in titles.items():
        apart.setdefault(title, []).append(_located(Finding(title, "", 0, ""), story(number), files))
    for number, line in enumerate(lines):
        if number not in told and re.match(r" *(?:ok \d|● Console$|console\.\w+$)", line):
            story(number)  # what a test printed
            told.update([] if "ok" in line else [number])
    groups = {line.partition("▶ ")[2] for line in lines}  # node's, which fail along with their tests
    found: list[tuple[Finding, str]] = []
    uses: Counter[tuple[str, bool]] = Counter()
    for number, (each, by_runner) in verdicts.items():
        if by_runner or number in details:
            each = _located(each, story(number), files)
        title = each.test if each.test in apart else each.test.partition("::")[2].replace("::", ".")
        if title in apart and not each.line:
            its = apart[title][uses[title, number in details] % len(apart[title])]
            each = its._replace(test=each.test, cause=each.cause or its.cause)
            uses[title, number in details] += 1
        if "✘ [fail]" in lines[number]:  # ava names the file too, but only when there are several
            each = each._replace(test=each.test.rpartition(" › ")[2])
        if each.line or each.test not in groups:
            found.append((each, lines[number]))
    used = {title for title, _ in uses} | names
    unlisted = [each for title, some in apart.items() for each in some if title not in used and each.cause]
    return _once_each(found) + unlisted * any(" FAILURES " in lines[number] for number in details), told


def _details(lines: Sequence[str]) -> set[int]:
    numbers: set[int] = set()
    start = None
    for number, line in enumerate(lines):
        if start is None:
            is_unittest = line == "=" * 70 and "-" * 70 in lines[number + 2 : number + 4]
            start = number if is_unittest or _DETAILS.match(line) else None
        elif re.search(r"\d (?:fail|pass|error|test)", line) and _is_tally(line):
            numbers.update(range(start, number))
            start = None
    if start is not None:  # `pytest -qq` ends with its list, and has no tally
        listed = (n + 1 for n in range(start, len(lines)) if lines[n].startswith(("FAILED ", "ERROR ")))
        numbers.update(range(start, max(listed, default=start)))
    return numbers


def _verdicts(lines: Sequence[str], details: set[int], files: _Files) -> Iterator[tuple[int, Finding, bool]]:
    """Each failed test with the number of its line, and whether a runner's details follow."""
    for number, line in enumerate(lines):
        forms = _FAILED[len(_BY_RUNNERS) : -1] if number in details else _FAILED
        if not (match := next(filter(None, (form.match(line) for form in forms)), None)):
            continue
        test = re.sub(r" \([\d.]+ ?m?s\)$", "", match["test"]).strip()
        if re.match(r"  \d+\) ", line):  # mocha's name goes on to a colon, a level a line
            more = lines[number : number + 10]
            last = next((n for n, text in enumerate(more) if not text or text.endswith(":")), 0)
            if more[last] and not any(_CAUSE.match(text) for text in more[1:last]):
                test = " ".join([test, *(text.strip() for text in more[1 : last + 1])]).rstrip(":")
        cause, place = (match.groupdict().get("cause") or "").strip(), files.place(test)
        each = Finding(test, "", 0, "" if cause.endswith("...") else cause)
        by_runner = match.re.pattern in _BY_RUNNERS
        if (by_runner or not _names_nothing(test)) and (not place or place.before):
            yield number, files.finding(place.file, place.line, cause, test) if place else each, by_runner


def _located(test: Finding, story: Sequence[str], files: _Files) -> Finding:
    start = next((number for number, line in enumerate(story) if _CAUSE.match(line)), len(story))
    near = (line for line in story[start : start + 5] if line and not _EXCERPT.match(line))
    said = [line.removeprefix("E ").strip() for line in near] or [""]
    goes_on = said[0].endswith(":") or said[0].startswith(("Expected", "assertion", "Failure/"))
    cause = test.cause or " ".join(said[: 3 if goes_on else 1])
    places = list(filter(None, map(files.place, story)))
    # The test's own file stays the same wherever in the code it fails.
    own = [place for place in places if re.search("test|spec", place.file) and "location" not in place.before]
    if test.line or not places:
        return test._replace(cause=cause)
    place, first = (own or places)[0], next(filter(None, story)).strip()
    return Finding(test.test, place.file, place.line, cause or (place.after if not place.before else first))


def _once_each(found: Sequence[tuple[Finding, str]]) -> list[Finding]:
    """Runners name a failed test several times, and also name the files and groups that hold one."""
    placed = {(each.test, each.file, each.line): each for each, _ in found if each.line}
    known = {name for test, file, _ in placed for name in (test, file, test.rpartition("/")[0])}
    last = {each.test: line for each, line in found}
    others = [
        each for each, line in found if each.test.removeprefix("./") not in known and last[each.test] == line
    ]
    return [each for each in (*placed.values(), *others) if not re.search(r"\d subtests? failed", each.cause)]


def _unknown(lines: Sequence[str], files: _Files) -> tuple[list[Finding], bool]:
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
        if _depth(below) > _depth(lines[number]) > 0 and (number + 1 in groups or _PASSED.match(below)):
            groups.add(number)
    return groups


def _names_nothing(text: str) -> bool:
    words = re.findall(r"[^\W\dℹµ]+", text)
    return all(map(_SUMMING_UP.fullmatch, words)) and not re.match(
        r"\W*(?:test|check) ?#?\d|\d+$", text, re.I
    )


def _is_tally(line: str) -> bool:
    counts = re.search(r"\d [a-z]|^[#ℹ] \w+ \d+$|(?:s=|ed: )\d", line)
    return bool(counts) and _names_nothing(re.sub(r"^(Found .*) \S+:\d+$", r"\1", line))


def _is_harmless(line: str) -> bool:
    is_calm = not any(ALARM.match(word) for word in re.findall(r"[\w./-]+", line) if "/" not in word)
    return bool(_QUIET.match(line) or (is_calm and (_PROGRESS.match(line) or _names_nothing(line))))


def _is_own(path: str) -> bool:
    return not re.search(r"^(?:\.\.|[/\\]|\w:)|node_modules|site-packages", path)


def _may_end_early(command: str, has_tests: bool, files: _Files) -> bool:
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


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())
