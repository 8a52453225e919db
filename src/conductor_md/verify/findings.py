"""Which of a check's failures are new, test by test and finding by finding."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from posixpath import basename
from typing import NamedTuple, TypeVar

from conductor_md.verify.output.lines import ALARM
from conductor_md.verify.output.places import Finding
from conductor_md.verify.output.report import Report

T = TypeVar("T")
_TEMPORARY = re.compile(r"(?<![\w.])(?:/private)?/(?:tmp|var/tmp|var/folders)/[^\s'\"]*|\\Temp\\\S*")
_VARIES = re.compile(
    _TEMPORARY.pattern
    + r"|\b0x[0-9a-f]+|\b(?=[a-f-]{0,9}\d)[0-9a-f][0-9a-f-]{7,}\b"  # addresses, hashes and dates
    r"|\d\d:\d\d:\d\d[\d.,]*|(?<![\w.])[\d.]+ ?(?:[mµn]?s|secs?|seconds?)\b"  # times
    r"|\b(?:took|in|after) \d+\.\d+|\(cached\)"
    r"|\bline \d+|(?<=\w):\d+(?::\d+)?\b|^\d+\) |^@@.*|^\d[\d,]*[acd][\d,]+$|\[\*\]|[━─=_-]{3,}"  # places
)


class Comparison(NamedTuple):
    """`is_worse` even with nothing `new` when the runs differ in another way. `is_whole` says that the old
    failures hide nothing, and that nothing else has changed which could be a failure. The `altered` ones
    are old tests that now fail in another place or with another error."""

    new: Sequence[Finding]
    old: Sequence[Finding]
    is_worse: bool
    is_whole: bool
    altered: Sequence[Finding]


class _Known(NamedTuple):
    """What stays the same of a `finding` from run to run. `detail` is its line's text, and a test's error."""

    name: str
    file: str
    detail: str
    finding: Finding


def compare(before: Report, after: Report, moved: Mapping[str, str], *, runs_tests: bool) -> Comparison:
    """*moved* gives the former path of each file that was renamed."""
    # Go names a test's file without its folder.
    bare = {basename(new): basename(old) for new, old in moved.items() if new.endswith("_test.go")}
    moved = {**bare, **moved}
    was, now = _recognised(before), _recognised(after)
    new, altered = _new_findings(was, now, moved)
    is_doubtful = bool(altered)
    old = list((Counter(now) - Counter(new)).elements())
    if not all(each.is_warning for each in now):  # whether a warning fails the check cannot be told then
        is_doubtful |= any(each.is_warning and each.cause.startswith("warning") for each in new)
        new, old = ([each for each in some if not each.is_warning] for some in (new, old))
    has_tests = any(each.test for each in old)

    said, renumbered = _new_lines(before.lines, after.lines, moved)
    # Tests print all sorts of things, and a linter only what is wrong.
    errors = [line for line in said if not line.startswith(" ") and (not has_tests or ALARM.search(line))]
    is_doubtful |= bool(said) or any(ALARM.search(line) for line in renumbered if line[0] != " ")
    if not now:
        changed = {*said, *renumbered}
        old = [each for each in after.findings if each.cause not in changed]
        new = [each for each in after.findings if each.cause in changed]
    # What else is new beside a new finding most likely tells of that one.
    new = new or [Finding("", "", 0, line) for line in errors]

    has_fewer = len(after.findings) < len(before.findings)
    is_worse = bool(new) or after.failed > before.failed or (after.code != before.code and not has_fewer)
    is_worse |= bool(before.findings) and not after.findings  # those are gone, so it fails for another reason
    is_doubtful |= after.may_hide or after.passed < before.passed or after.code > before.code
    is_whole = bool(old) and (has_tests or not runs_tests) and not is_doubtful
    return Comparison(new, old, is_worse, is_whole, altered)


def _recognised(report: Report) -> list[Finding]:
    return [each for each in report.findings if each.test or each.line]


def _new_findings(
    was: Sequence[Finding], now: Sequence[Finding], moved: Mapping[str, str]
) -> tuple[list[Finding], list[Finding]]:
    """The new ones and the altered ones."""
    left, new = [_known_by(each, {}) for each in was], [_known_by(each, moved) for each in now]
    # Of like findings in a file, the old one has the same line, or else an edited one in the same spot.
    left, new = _unpaired(left, new, lambda each: (each.name, each.file, each.detail, each.finding.above))
    left, new = _unpaired(left, new, lambda each: (each.name, each.file, each.detail))
    left, new = _unpaired(
        left, new, lambda each: (each.name, each.file, each.finding.above, each.finding.test and each.detail)
    )
    _, unlike = _unpaired([each for each in left if each.finding.test], new, lambda each: each.name)
    return [each.finding for each in unlike], [each.finding for each in Counter(new) - Counter(unlike)]


def _known_by(each: Finding, moved: Mapping[str, str]) -> _Known:
    file = moved.get(each.file, each.file)
    if not each.test:
        return _Known(_without_numbers(_steady(each.cause, moved)), file, each.source, each)
    name = re.sub(r" \((?:[a-z_]\w*\.)+", " (", each.test)  # less unittest's module
    error = re.match(r"(?!Assertion)[\w.]+(?:Error|Exception)\b", each.cause)
    # What looks like a hash or a time in an ID is a parameter, which tells two tests apart.
    name = _steady(name, moved, _TEMPORARY if "::" in name else _VARIES)
    return _Known(name, file, f"{error[0]} {each.source}" if error else each.source, each)


def _new_lines(
    was: Sequence[str], now: Sequence[str], moved: Mapping[str, str]
) -> tuple[Sequence[str], list[str]]:
    """The lines that are new, and those in which only a number is."""
    stems = {_stem(new): _stem(old) for new, old in moved.items()}
    steady = {
        line: re.sub(r"\w+", lambda word: stems.get(word[0], word[0]), _steady(line, moved))
        for line in (*was, *now)
    }
    was, changed = _unpaired(was, now, steady.__getitem__)
    _, new = _unpaired(was, changed, lambda line: _without_numbers(steady[line]))
    return new, list((Counter(changed) - Counter(new)).elements())


def _unpaired(was: Sequence[T], now: Sequence[T], key: Callable[[T], Hashable]) -> tuple[list[T], list[T]]:
    """What is left of each side when those with the same *key* are taken away in pairs."""

    def without(some: Sequence[T], others: Sequence[T]) -> list[T]:
        twins, left = Counter(map(key, others)), []
        for each in some:
            twins[its := key(each)] -= 1
            if twins[its] < 0:
                left.append(each)
        return left

    return without(was, now), without(now, was)


def _steady(text: str, moved: Mapping[str, str], varies: re.Pattern[str] = _VARIES) -> str:
    """*text* with each file's former path, and less what differs between two runs."""
    text = re.sub(r"(?:\./)?([\w./-]+)", lambda path: moved.get(path[1], path[1]), text)
    return " ".join(varies.sub(" ", text).split())


def _without_numbers(text: str) -> str:
    """*text* less its numbers and their plurals. The code of a rule, such as E501, stays."""
    return re.sub(r"\b\d+\b((?: [a-z]+){0,2})", lambda count: re.sub(r"s\b", "", count[1]), text)


def _stem(path: str) -> str:
    return basename(path).partition(".")[0]
