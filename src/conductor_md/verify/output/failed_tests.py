"""The failed tests in the output of a test runner or a script, each with its place and cause."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from conductor_md.verify.output.lines import (
    EXCERPT,
    STORY_LINES,
    depth,
    is_tally,
    names_nothing,
)
from conductor_md.verify.output.places import Files, Finding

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


def failed_tests(lines: Sequence[str], files: Files) -> tuple[list[Finding], set[int]]:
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
            is_deeper = not lines[end] or depth(lines[end]) > depth(lines[start])
            # Mocha goes on with the stack of a cause, at the depth of the test's own line.
            is_deeper |= lines[end].startswith(" ") and lines[end - 1].lstrip().startswith("at ")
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
        elif re.search(r"\d (?:fail|pass|error|test)", line) and is_tally(line):
            numbers.update(range(start, number))
            start = None
    if start is not None:  # `pytest -qq` ends with its list, and has no tally
        listed = (n + 1 for n in range(start, len(lines)) if lines[n].startswith(("FAILED ", "ERROR ")))
        numbers.update(range(start, max(listed, default=start)))
    return numbers


def _verdicts(lines: Sequence[str], details: set[int], files: Files) -> Iterator[tuple[int, Finding, bool]]:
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
        if (by_runner or not names_nothing(test)) and (not place or place.before):
            yield number, files.finding(place.file, place.line, cause, test) if place else each, by_runner


def _located(test: Finding, story: Sequence[str], files: Files) -> Finding:
    causes = [number for number, line in enumerate(story) if _CAUSE.match(line)]
    # Pytest marks the error itself, which may come after other words about it.
    marked = [number for number in causes if story[number].startswith("E  ")]
    start = min(marked or causes, default=len(story))
    near = [line for line in story[start : start + 5] if line and not EXCERPT.match(line)]
    if near and near[0].endswith("error: |-"):  # in TAP, the message is the block below
        near = [line for line in near if depth(line) > depth(near[0])]
    said = [line.removeprefix("E ").strip() for line in near] or [""]
    goes_on = said[0].endswith(":") or said[0].startswith(("Expected", "assertion", "Failure/"))
    cause = test.cause or " ".join(said[: 3 if goes_on else 1])
    places = list(filter(None, map(files.place, story)))
    # The test's own file stays the same wherever in the code it fails.
    own = [place for place in places if re.search("test|spec", place.file) and "location" not in place.before]
    if test.line or not places:
        return test._replace(cause=cause)
    place, first = (own or places)[0], next(filter(None, story)).strip()
    cause = cause or (place.after if not place.before else first)
    return files.finding(place.file, place.line, cause, test.test)


def _once_each(found: Sequence[tuple[Finding, str]]) -> list[Finding]:
    """Runners name a failed test several times, and also name the files and groups that hold one."""
    placed = {(each.test, each.file, each.line): each for each, _ in found if each.line}
    known = {name for test, file, _ in placed for name in (test, file, test.rpartition("/")[0])}
    last = {each.test: line for each, line in found}
    others = [
        each for each, line in found if each.test.removeprefix("./") not in known and last[each.test] == line
    ]
    return [each for each in (*placed.values(), *others) if not re.search(r"\d subtests? failed", each.cause)]
