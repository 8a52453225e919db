"""What a failing check complains of, test by test and finding by finding, and which of that is new."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from conductor_md.project.files import MAX_BYTES, read_start

LINE_CHARS, LINES_SEARCHED, TESTS_LOCATED = 500, 200, 50
_FAILED_TESTS = [
    re.compile(pattern)
    for pattern in (
        r"\s*--- FAIL: (?P<test>\S+)",  # go
        r"FAIL\t(?P<test>\S+) \[(?P<cause>\w+ failed)\]",
        r"test (?P<test>.+) \.\.\. FAILED$",  # cargo
        r"\s*not ok \d+ (?:- )?(?P<test>(?!.*# TODO).+)",  # TAP
        r"\s*[●✖✘] (?:\[fail\]: )?(?!Console$|failing tests:| *\d+:\d+ |\d+ problem)"  # jest, node and ava
        r"(?P<test>.+?)(?: \([\d.]+ ?m?s\))?$",
        r"  \d+\) (?P<test>.+)",  # mocha and rspec, which go on in the next lines
        r"\d+\) (?P<test>\S+::.+)",  # phpunit
        r"(?P<test>\S+ > .+) FAILED$",  # gradle
        r"\[ERROR\] (?P<test>\S+).* <<< (?:FAILURE|ERROR)!$",  # maven
        r"\s*Failed (?P<test>\S+) \[[<\d ]",  # dotnet
        r"\s*(?:FAILED|FAIL):? +(?P<test>[^\s(].*?)(?: - (?P<cause>.*)| \([\d.]+ m?s\))?$",
        r"ERROR:? (?P<test>\S+\.py\S*|\w+ \([\w.]+\))(?: - (?P<cause>.*))?$",  # pytest and unittest
    )
]
_FILE = r"(?P<file>(?:[A-Za-z]:)?[^\s:()\[\]'\"]+|(?<=^)[^:]+(?=:\d))"
_PLACE = re.compile(_FILE + r"(?::\[?|\(|\", line | line )(?P<line>\d+)(?:[:,]\d+)*[)\]]?:?")
_BELOW_A_FILE = re.compile(r"\s+(?:[✖⚠] +)?(?P<line>\d+):\d+ +(?P<cause>.+)")  # eslint
_MILD = re.compile(r"[\s-]*(?:warning|note|help|hint|info)\b", re.I)
_CAUSE = re.compile(r"^E  |Error\b|Exception\b|\b[Ee]xpected\b|\bassert|panicked|\bwant\b")
_COUNTS = re.compile(
    r"\b(\d+) (?:tests? )?(?:failed|failing|errors?)\b|(?:[#ℹ] fail |failures=|errors=)(\d+)"
)
_STOPPED = re.compile(
    r"^!+ (?:Interrupted|stopping after)|^Interrupted: |^Bail out!|^panic: |^make.*\*\*\* .*Stop", re.M
)
_VARIES = re.compile(
    r"\S*[/\\](?:tmp|Temp|var/folders)[/\\]\S*|\b(?:0x)?[0-9a-f-]{7,}\b|\d+(?:\.\d+)?|[━─]+|\[\*\]"
)


class Finding(NamedTuple):
    """A failed `test`, or else a complaint about `file`. `source` is the text of its line there."""

    test: str
    file: str
    line: int
    cause: str
    source: str = ""

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else "" if self.file in self.cause else self.file
        return ": ".join(filter(None, [place, self.test, self.cause]))[:300]

    def is_named_in(self, text: str) -> bool:
        name = re.split(r"::| [>›] ", re.sub(r"\[.*| \(.*", "", self.test))[-1]
        # A test may be called "login", which a task can say by chance.
        return bool(re.search(r"[_ ]|[a-z][A-Z]", name) and re.search(rf"\b{re.escape(name)}\b", text))

    @property
    def key(self) -> tuple[str, str]:
        """What stays the same when lines move."""
        return ("", self.test) if self.test else (self.file, _steady(self.cause))


class Report(NamedTuple):
    """A failed run. Its `lines` are in a form that does not vary from run to run."""

    code: int
    findings: Sequence[Finding]
    total: int
    stopped_early: bool
    lines: Sequence[str]


class Comparison(NamedTuple):
    """`is_worse` even with nothing `new` when the runs differ in another way. `is_whole` says that the old
    failures hide nothing."""

    new: Sequence[Finding]
    old: Sequence[Finding]
    is_worse: bool
    is_whole: bool


def read_report(output: str, code: int, root: Path, folder: str = "") -> Report:
    """*output* is that of a command which ran in *folder* under *root*."""

    @cache
    def known(name: str) -> str:
        """The project's file that *name* stands for."""
        places = (os.path.relpath(root / base / name.removeprefix("file://"), root) for base in (folder, ""))
        own = (p.replace(os.sep, "/") for p in places if not p.startswith("..") and os.path.isfile(root / p))
        return next((p for p in own if "node_modules/" not in p and "site-packages/" not in p), "")

    @cache
    def source(file: str) -> list[str]:
        return read_start(root / file, MAX_BYTES).split("\n")

    lines = [line.rstrip()[:LINE_CHARS].replace("\0", "") for line in output.split("\n")]
    complaints = [
        each._replace(source="".join(source(each.file)[each.line - 1 : each.line]).strip())
        for each in _complaints(lines, known)
    ]
    serious = [each for each in complaints if not _MILD.match(each.cause)]
    findings = list(_tests(lines, known)) or serious or complaints or list(_mentions(lines, known))
    counts = [sum(int("".join(match)) for match in _COUNTS.findall(line)) for line in lines[-20:]]
    steady = [text for line in lines if (text := _steady(line))]
    return Report(code, findings, sum(counts), bool(_STOPPED.search(output)), steady)


def compare(before: Report, after: Report, moved: Mapping[str, str], *, runs_tests: bool) -> Comparison:
    """*moved* gives the former path of each file that was renamed."""
    left: dict[tuple[str, str], list[Finding]] = {}
    for each in before.findings:
        left.setdefault(each.key, []).append(each)

    def takes(each: Finding, alike: Callable[[str, str], bool]) -> bool:
        was = each._replace(file=moved.get(each.file, each.file))
        if (file := each.test.partition("::")[0]) in moved:
            was = was._replace(test=each.test.replace(file, moved[file], 1))
        twins = left.get(was.key, [])
        twin = next((twin for twin in twins if alike(twin.source, each.source)), None)
        if twin:
            twins.remove(twin)
        return twin is not None

    # Of several like findings in a file, the new one is that whose line was not there.
    unmatched = [each for each in after.findings if not takes(each, str.__eq__)]
    new = [
        each for each in unmatched if not takes(each, lambda a, b: SequenceMatcher(None, a, b).ratio() > 0.7)
    ]
    old = list((Counter(after.findings) - Counter(new)).elements())
    is_named = any(each.test or each.line for each in after.findings)
    says_more = not is_named and bool(
        Counter(after.lines) - Counter(before.lines) or (before.findings and not old)
    )
    is_worse = (
        bool(new)
        or says_more
        or after.total > before.total
        or (after.code != before.code and len(old) >= len(before.findings))
    )
    ran = any(each.test for each in old) or not runs_tests
    return Comparison(new, old, is_worse, bool(old) and ran and not after.stopped_early)


def _tests(lines: Sequence[str], known: Callable[[str], str]) -> Iterator[Finding]:
    found: dict[str, tuple[int, str]] = {}
    for number, line in enumerate(lines):
        if match := next(filter(None, (pattern.match(line) for pattern in _FAILED_TESTS)), None):
            test = match["test"]
            if re.match(r"  \d+\) ", line) and not line.endswith(":"):
                more = list(islice(_indented(lines[number + 1 : number + 12]), 10))
                ends = [place for place, text in enumerate(more) if text.endswith(":")]
                test = " ".join([test, *more[: ends[0] + 1 if ends else 0]])
            found[test.rstrip(":")] = number, match.groupdict().get("cause") or ""
    starts = {number for number, _ in found.values()}
    for place, (test, (number, cause)) in enumerate(found.items()):
        story = _story(lines, test, number, starts) if place < TESTS_LOCATED else []
        places = (match for line in story for match in _PLACE.finditer(line) if known(match["file"]))
        file, row = next(((known(m["file"]), int(m["line"])) for m in places), ("", 0))
        said = next(
            (
                text.removeprefix("E ").strip()
                for text in story[1:]
                if _CAUSE.search(text) and not text.startswith(("    assert", ">"))
            ),
            "",
        )
        yield Finding(test, file, row, said if cause.endswith("...") or not cause else cause)


def _story(lines: Sequence[str], test: str, number: int, starts: set[int]) -> list[str]:
    """The lines that tell how *test* failed. Pytest and cargo print them apart from the verdict."""
    titles = (
        f"_ {test.partition('::')[2].replace('::', '.')} _",
        f"_ ERROR collecting {test} _",
        f"- {test} stdout -",
    )
    first = next((n for n, line in enumerate(lines) if any(title in line for title in titles)), number)
    story = [lines[first]]
    for place in range(first + 1, min(first + LINES_SEARCHED, len(lines))):
        if place in starts or re.match(r"__+ .* _+$|==+ ", lines[place]):
            break
        story.append(lines[place])
    return story


def _complaints(lines: Sequence[str], known: Callable[[str], str]) -> Iterator[Finding]:
    heading = ""
    for number, line in enumerate(lines):
        if match := next((m for m in islice(_PLACE.finditer(line), 2) if known(m["file"])), None):
            cause = line[match.end() :].strip(" -")
            # Rust and ruff say what is wrong on the line before.
            cause = cause or (lines[number - 1].strip() if "-->" in line else line[: match.start()].strip())
            yield Finding("", known(match["file"]), int(match["line"]), cause.rstrip(" ━"))
        elif heading and (match := _BELOW_A_FILE.match(line)):
            yield Finding(
                "", heading, int(match["line"]), "warning " * ("⚠" in line) + " ".join(match["cause"].split())
            )
        elif line:
            heading = known(line.strip())


def _mentions(lines: Sequence[str], known: Callable[[str], str]) -> Iterator[Finding]:
    """Lines that name a file, as a formatter's do. A shell's echo of its command is none."""
    for line in lines:
        names = (known(word) for word in re.split(r"[\s:'\"]+", line)[:6] if "." in word)
        if not line.startswith((">", "$", "+")) and (file := next(filter(None, names), "")):
            yield Finding("", file, 0, line.strip())


def _indented(lines: Sequence[str]) -> Iterator[str]:
    for line in lines:
        if not line.startswith("     "):
            return
        yield line.strip()


def _steady(text: str) -> str:
    """*text* less what differs between two runs, but with the code of a rule, such as E501."""
    return " ".join(re.sub(r"\b[A-Z]+\d+\b|" + _VARIES.pattern, _unless_code, text).split())


def _unless_code(match: re.Match[str]) -> str:
    return match[0] if re.fullmatch(r"[A-Z]+\d+", match[0]) else "#"
