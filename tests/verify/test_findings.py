"""The samples are real tools' output on tiny projects, less the stack frames inside Node.js.

A sample has a project's files and runs in several states: `old` fails; `moved` fails alike, with lines
shifted, the file renamed and a sound file added; `added` also fails on "rate" or "tax"; `swapped` only on
that; and in `hiding` the failure may hide others.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from conductor_md.verify.findings import compare
from conductor_md.verify.output.places import Finding
from conductor_md.verify.output.report import Report, read_report

TEST_RUNNERS = {
    "pytest",
    "unittest",
    "jest",
    "vitest",
    "mocha",
    "node-test",
    "ava",
    "go-test",
    "cargo-test",
    "rspec",
}
#: These leave no trace in the output of having stopped.
STOP_SILENTLY = {
    "ava --fail-fast",
    "go test -failfast",
    "mocha --bail",
    "rspec spec --fail-fast",
    "python -m unittest -f",
}
needs_sh = pytest.mark.skipif(not shutil.which("sh"), reason="needs a shell")


class Run(NamedTuple):
    sample: str
    state: str
    command: str
    files: dict
    code: int
    output: str

    def read(self, tmp_path, prompt=""):
        root = write(tmp_path / self.state, self.files)
        return stored(read_report(prompt + self.output.replace("/home/dev/app", str(root)), self.code, root))

    def against_old(self, tmp_path):
        (old,) = (run for run in runs("old") if (run.sample, run.command) == (self.sample, self.command))
        moved = {name: name.replace("basket", "cart") for name in self.files if "basket" in name}
        return compare(old.read(tmp_path), self.read(tmp_path), moved, runs_tests=self.sample in TEST_RUNNERS)


def load():
    for sample in sorted((Path(__file__).parents[1] / "samples/checks").glob("*.txt")):
        parts = re.split(r"^@@@ (\w+) (.*)\n", sample.read_text(encoding="utf-8"), flags=re.M)
        for kind, title, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            if kind == "state":
                state, files = title, {}
            elif kind == "file":
                files[title] = text
            else:
                code, _, command = title.partition(": ")
                yield Run(sample.stem, state, command, files, int(code), text)


RUNS = list(load())


def runs(*states):
    return [run for run in RUNS if run.state in states]


def each_run(*states):
    return pytest.mark.parametrize("run", runs(*states), ids=lambda run: f"{run.state} {run.command}")


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    return root


def stored(report):
    code, findings, *rest = json.loads(json.dumps(report))
    return Report(code, [Finding(*each) for each in findings], *rest)


@pytest.fixture
def judge(tmp_path):
    def judge(before, after, *, runs_tests=False, codes=(1, 1)):
        write(tmp_path, {"src/a.py": "x = 1\ny = 2\n", "src/b.py": "z = 3\n", "my app/c.py": "w = 4\n"})
        reports = [
            read_report(text, code, tmp_path) for text, code in zip((before, after), codes, strict=True)
        ]
        return compare(*reports, {}, runs_tests=runs_tests)

    return judge


@pytest.fixture
def shell(tmp_path):
    def shell(command, files, *, prompt=False):
        ended = subprocess.run(
            f"exec 2>&1; {command}", shell=True, cwd=write(tmp_path, files), capture_output=True, text=True
        )
        return read_report(f"$ {command}\n" * prompt + ended.stdout, ended.returncode, tmp_path)

    return shell


def shown(findings):
    return [str(each) for each in findings]


def verdict(found):
    return "worse" if found.is_worse else "old" if found.is_whole else "doubt"


@each_run("moved")
def test_an_old_failure_that_moved_blocks_nothing(run, tmp_path):
    found = run.against_old(tmp_path)
    assert (verdict(found), found.new) == ("doubt" if run.sample == "cargo-check" else "old", [])
    assert len(found.old) == (2 if run.sample == "pytest" else 1)


@each_run("added", "swapped")
def test_only_the_new_failure_is_named_with_its_file_line_and_cause(run, tmp_path):
    found = run.against_old(tmp_path)
    (new,) = found.new
    assert found.is_worse
    assert re.search("rate|tax", str(new), re.I)
    assert new.cause
    if "formatters" not in run.sample and "--tb=no" not in run.command:
        assert str(new).startswith(f"{new.file}:{new.line}: ")
        assert re.search(r"rate|tax|\b3\b", run.files[new.file].split("\n")[new.line - 1], re.I)


@each_run("added")
def test_mending_one_of_two_old_failures_is_no_worse(run, tmp_path):
    (old,) = (each for each in runs("old") if (each.sample, each.command) == (run.sample, run.command))
    found = compare(run.read(tmp_path), old.read(tmp_path), {}, runs_tests=run.sample in TEST_RUNNERS)
    assert verdict(found) == ("doubt" if run.sample == "cargo-check" else "old")


@each_run("old")
@pytest.mark.parametrize("at_end", [False, True])
def test_an_error_in_an_unknown_form_counts_beside_known_ones(run, at_end, tmp_path):
    line = "schema drift: the table orders is missing"
    after = run._replace(output=f"{run.output}{line}\n" if at_end else f"{line}\n{run.output}")
    found = after.against_old(tmp_path)
    assert (found.is_worse, shown(found.new)) == (True, [line])


@each_run("hiding")
def test_a_failure_that_may_hide_others_is_never_whole(run, tmp_path):
    report = run.read(tmp_path, f"$ {run.command}\n" if run.command in STOP_SILENTLY else "")
    assert verdict(compare(report, report, {}, runs_tests=run.sample in TEST_RUNNERS)) == "doubt"


@pytest.mark.parametrize(
    "form",
    [
        "FAIL {}",
        "FAIL: {}",
        "[FAIL] {} (0.{n}s)",
        "FAILED {}",
        "{} FAILED",
        "  {}: FAIL",
        "{} ... FAIL",
        "not ok {n} - {}",
        "not ok {}",
        "✗ {}",
        "FAIL {} in /tmp/tmp.{n}kQz/out",
        "FAILED bot/promptfooconfig.yaml::contracts::prompts/shop.txt::5b1d7975::{} - It agreed {n} times",
    ],
)
def test_a_scripts_tests_are_compared_by_name(form, judge):
    def output(*names, n):
        return "".join(f"{form.format(name, n=n)}\n" for name in names) + "ok test_fine\n"

    before = output("test_1", n=1)
    assert verdict(judge(before, output("test_1", n=2) + "ok test_error\n", runs_tests=True)) == "old"
    for after in output("test_2", "test_1", n=3), output("test_2", n=3):
        found = judge(before, after, runs_tests=True)
        assert (found.is_worse, ["test_2" in text for text in shown(found.new)]) == (True, [True])


def test_red_team_tests_that_were_not_judged_may_hide_a_failure(judge):
    failed = "FAILED bot/promptfooconfig.yaml::contracts::prompts/shop.txt::5b1d7975::Contracts - It agreed\n"
    assert verdict(judge(failed, failed + "Interrupted: 2 tests could not be judged\n")) == "doubt"
    assert verdict(judge(failed, failed.replace("5b1d7975", "0c2e8a11"))) == "worse"


@pytest.mark.parametrize(
    ("form", "old", "new"),
    [
        ("ERROR: {} has no licence header", "src/a.py", "src/b.py"),
        ("{} uses tabs", "src/a.py", "src/b.py"),
        ("  - key '{}' is not translated", "cart", "tax"),
        ("record {} is invalid", "3", "4"),
        ("{}: 2 errors", "src/a.py", "src/b.py"),
        ("FAIL: {} has a print", "src/a.py:1", "src/a.py:2"),
        ("{}: no docstring", "src/a.py:1", "my app/c.py:1"),
        ("{}: E1 from another folder", "lib/x.ts:7:1", "lib/y.ts:7:1"),
        ("错误：{} 缺少标题", "src/a.py", "src/b.py"),
    ],
)
def test_a_scripts_own_error_lines_are_compared_one_by_one(form, old, new, judge):
    first, second = form.format(old) + "\n", form.format(new) + "\n"
    same = judge(f"Checking src/a.py\n{first}took 0.31s\n", f"Checking src/b.py\n{first}took 1.2s\n")
    assert (verdict(same), len(same.old)) == ("old", 1)
    for after in first + second, second:
        found = judge(first, after)
        assert (found.is_worse, [new.partition(":")[0] in text for text in shown(found.new)]) == (
            True,
            [True],
        )


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("", "", "doubt"),
        ("lint failed\n", "lint failed\n", "doubt"),
        ("the config is invalid\n", "the config is invalid\n", "doubt"),
        ("3 problems\n", "3 problems\n", "doubt"),
        ("3 problems\n", "4 problems\n", "worse"),
        ("", "it broke\n", "worse"),
        ("src/a.py:1: bad\n", "", "worse"),
        ("src/a.py:1: bad\n", "src/a.py:1: bad\nBuild failed\n", "worse"),
        ("src/a.py:1: bad\n", "src/a.py:1: bad\n  ERROR: no licence\n", "worse"),
        ("src/a.py:1: bad\n", "src/a.py:1: bad\n3 tests lack a name\n", "worse"),
        ("src/a.py:1: bad\n", "src/a.py:1: bad\nAll checks passed!\n", "old"),
        ("src/a.py:1: bad\n", "src/a.py:1: bad\nsrc/b.py:1: note: see here\n", "old"),
        ("src/a.py:1: bad\n", "src/a.py:1: bad\nsrc/b.py:1: warning: odd\n", "doubt"),
        ("src/a.py:1: warning: odd\n", "src/a.py:1: warning: odd\nsrc/b.py:1: warning: odd\n", "worse"),
        ("src/a.py:1: bad\n... and 4 more\n", "src/a.py:1: bad\n... and 4 more\n", "doubt"),
        ("FAIL test_a\nfailures:\n", "FAIL test_a\nfailures:\nno licence\n", "worse"),
        ("= FAILURES =\nFAILED a.py::t\n", "= FAILURES =\nFAILED a.py::t\nsrc/a.py:1: bad\n", "worse"),
        ("FAILED a.py::t[5s]\n", "FAILED a.py::t[6s]\n", "worse"),
        ("[gw0] [ 50%] FAILED a.py::t\n", "[gw1] [ 9%] XFAIL a.py::u\n[gw1] [99%] FAILED a.py::t\n", "old"),
        ("FAIL test_a\n", "  ● Console\n\n    console.error\n      no way\nFAIL test_a\n", "old"),
        ("FAIL test_a\nok test_b\n", "FAIL test_a\n", "doubt"),
        ("FAIL test_a\n", "FAIL test_a\nFAIL test_a\n", "worse"),
        ("FAIL test_a\n", "FAIL test_a\nthe total came out odd\n", "doubt"),
        ("FAIL headers\n  src/a.py\n", "FAIL headers\n  src/a.py\n  src/b.py\n", "doubt"),
        ("FAILED a.py::test_a - assert 1\n", "FAILED a.py::test_a - NameError: x\n", "doubt"),
        (
            "> app@1.0.0 lint\n> a && b\nsrc/a.py:1: bad\n",
            "> app@1.0.1 lint\n> a && b\nsrc/a.py:1: bad\n",
            "doubt",
        ),
        ("$ cd src && lint\nsrc/a.py:1: bad\n", "$ cd src && lint\nsrc/a.py:1: bad\n", "old"),
        ("$ lint && pytest\nFAIL test_a\n", "$ lint && pytest\nFAIL test_a\n", "old"),
        ("$ pytest && jest\nFAIL test_a\n", "$ pytest && jest\nFAIL test_a\n", "doubt"),
    ],
)
def test_what_cannot_be_told_is_never_taken_for_old(before, after, expected, judge):
    assert verdict(judge(before, after)) == expected


def test_the_exit_code_tells_of_a_silent_failure(judge):
    assert verdict(judge("FAIL test_a\n", "FAIL test_a\n", codes=(1, 2))) == "worse"
    assert verdict(judge("FAIL test_a\n", "FAIL test_a\n", codes=(139, 139))) == "doubt"


@needs_sh
@pytest.mark.parametrize("command", ["! grep -rn BAD src", "! grep -n BAD src/a.py"])
def test_grep_finds_the_same_rule_again_in_the_same_file(command, shell):
    before = shell(command, {"src/a.py": "import os\nx = 1  # BAD\n"})
    shifted = shell(command, {"src/a.py": "\n\nimport os\nx = 1  # BAD\n"})
    again = shell(command, {"src/a.py": "y = 1  # BAD\nimport os\nx = 1  # BAD\n"})
    assert verdict(compare(before, shifted, {}, runs_tests=False)) == "old"
    (new,) = compare(before, again, {}, runs_tests=False).new
    assert (new.line, new.cause) == (1, "y = 1 # BAD")


@pytest.mark.parametrize(
    ("text", "rows", "new"),
    [
        ("def a():\n    print(10)\ndef b():\n    pass\n", [2], []),
        ("def a():\n    pass\ndef b():\n    print(2)\n", [4], [4]),
        ("def c():\n    print(1)\ndef a():\n    print(1)\n", [2, 4], [2]),
    ],
)
def test_like_findings_are_told_apart_by_their_lines(text, rows, new, tmp_path):
    def read(text, rows):
        output = "".join(f"a.py:{row}:5: T201 `print` found\n" for row in rows)
        return read_report(output, 1, write(tmp_path, {"a.py": text}))

    found = compare(
        read("def a():\n    print(1)\ndef b():\n    pass\n", [2]), read(text, rows), {}, runs_tests=False
    )
    assert [each.line for each in found.new] == new


@needs_sh
def test_a_script_that_dies_names_the_place_and_may_hide_more(shell):
    command, old = f"'{sys.executable}' check.py", "print('FAIL test_a')\nassert 1 == 2, 'total'\n"
    before, shifted = shell(command, {"check.py": old}), shell(command, {"check.py": f"\n{old}"})
    assert verdict(compare(before, shifted, {}, runs_tests=True)) == "doubt"
    after = shell(command, {"check.py": "print('FAIL test_a')\n{}['rate']\n"})
    assert shown(compare(before, after, {}, runs_tests=True).new) == ["check.py:2: KeyError: 'rate'"]


@needs_sh
@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("false || { echo FAIL test_a; exit 1; }\ntrue\n", "doubt"),
        ("set -eu\necho FAIL test_a; false\ntrue\n", "doubt"),
        ("false || { echo FAIL test_a; bad=1; }\ntrue\n[ -z $bad ] || exit 1\necho fine\n", "old"),
    ],
)
def test_a_script_that_leaves_at_a_failure_may_hide_more(script, expected, shell):
    report = shell("sh test.sh", {"test.sh": script}, prompt=True)
    assert verdict(compare(report, report, {}, runs_tests=True)) == expected


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize(
    ("rest", "expected"), [("", "old"), ("\ttrue\n", "doubt"), ("all: one two\n", "doubt")]
)
def test_make_may_have_had_more_to_run(rest, expected, shell):
    report = shell("make", {"Makefile": f"one:\n\t@echo FAIL test_a; false\n{rest}"})
    assert verdict(compare(report, report, {}, runs_tests=True)) == expected


def test_a_file_is_found_from_the_folder_of_the_command(tmp_path):
    report = read_report("a.py:1: bad\n", 1, write(tmp_path, {"web/a.py": "x\n"}), "web")
    assert shown(report.findings) == ["web/a.py:1: bad"]


def test_a_task_names_a_test_only_by_a_telling_name():
    assert Finding("tests/a.py::test_total[1]", "", 0, "").is_named_in("mend test_total, please")
    assert not Finding("tests/a.py::test_total", "", 0, "").is_named_in("mend test_totals")
    assert not Finding("shop › login", "", 0, "").is_named_in("add a login page")


def test_a_log_that_lost_its_start_is_never_whole(judge):
    output = "ok test_fine\n" * 38_000 + "FAIL test_a\n"
    assert verdict(judge(output, output)) == "doubt"


@pytest.mark.parametrize("piece", ["a", " ", "1", "a:1", "_ ", "FAIL ", "x.py["])
def test_very_long_lines_are_compared_like_others(piece, judge):
    output = "".join(f"{piece * 20_000}{number}\n" for number in range(2))
    assert not judge(output, output).is_worse


@pytest.mark.parametrize(
    "form", ["a.py:{0}:1: E501 Line too long ({0} > 88)", "FAILED a.py::test[{0}] - no", "  ● same"]
)
def test_none_of_many_like_findings_is_lost(form, tmp_path):
    reports = []
    for name in "xy":
        write(tmp_path, {"a.py": "".join(f"{name}{row} = 1\n" for row in range(500))})
        reports.append(read_report("\n".join(form.format(row + 1) for row in range(500)), 1, tmp_path))
    found = compare(*reports, {}, runs_tests=False)
    assert len(found.new) + len(found.old) == 500


def test_the_stack_of_a_cause_belongs_to_its_failed_test(tmp_path):
    output = "  3 passing (7ms)\n  1 failing\n\n  1) cart\n       adds:\n     Error: no\n"
    output += "      at add (a.js:1:1)\n  Caused by: Error: why\n      at sum (b.js:2:1)\n"
    report = read_report(output, 1, tmp_path)
    assert compare(report, report, {}, runs_tests=True).is_whole


def test_a_message_of_several_lines_in_tap_is_the_cause(tmp_path):
    output = "not ok 1 - adds\n  ---\n  error: |-\n    Expected values to be strictly equal:\n    \n"
    output += "    1 !== 2\n    \n  code: 'ERR_ASSERTION'\n  ...\n"
    assert shown(read_report(output, 1, tmp_path).findings) == [
        "adds: Expected values to be strictly equal: 1 !== 2"
    ]
