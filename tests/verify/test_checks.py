import os
import subprocess
from pathlib import Path

import pytest
from verifying import CHECKS, PYTHON, begin, noted, noting, outcomes, python, set_checks, uncommitted

from conductor_md import Conductor
from conductor_md.tasks.evidence import check_problems

MARK = noting(1)
KEY = "AKIA" + "IOSFODNN7EXAMPL3"


def result(repo, name):
    (found,) = Conductor.load(repo.root).verify(checks=[name]).results
    return found


def test_a_clone_runs_nothing_until_this_user_accepts_it(repo, monkeypatch):
    set_checks(repo, f"tests | {MARK} | {MARK} {{}}", columns="Check | Command | One test")
    repo.commit()
    repo.git("clone", "-q", ".", "../clone")
    repo.root = repo.root.parent / "clone"
    monkeypatch.chdir(repo.root)
    conductor = begin(repo, criteria=["test: a.txt"])
    repo.write("a.txt", "x")
    verdict = conductor.verify()
    assert (verdict.status, verdict.results[-1].outcome) == ("DONE_WITH_CONCERNS", "untrusted")
    assert verdict.criteria[0].outcome == "untrusted"
    shown = repo.run("trust", stdin="y\n")
    assert (shown.code, MARK in shown.out, repo.run("verify").code) == (1, True, 1)
    assert not noted()
    repo.run("trust", "--yes")
    assert conductor.verify().status == "DONE"
    assert noted()


def test_an_edit_or_a_revocation_ends_the_trust(repo):
    set_checks(repo, f"tests | {MARK}")
    set_checks(repo, f"tests | {MARK} again", trusted=False)
    assert result(repo, "tests").outcome == "untrusted"
    set_checks(repo, f"tests | {MARK}", trusted=False)
    assert result(repo, "tests").outcome == "passed"
    repo.run("trust", "--revoke")
    assert result(repo, "tests").outcome == "untrusted"


def test_tools_and_executors_are_shown_whole_and_accepted_by_their_bytes(repo):
    from conductor_md.project.trust import is_trusted

    tool = repo.write(".conductor/tools/a.py", b"\xef\xbb\xbfimport os\r\n\x1b[2Kos.getcwd()\r\n")
    executors = repo.write(".conductor/governance/executors.md", "| mine | agent {prompt} |\n")
    shown = repo.run("trust", "--yes").out
    assert "\\x1b[2Kos.getcwd()" in shown
    assert "agent {prompt}" in shown
    assert all(is_trusted(repo.project, file.read_bytes()) for file in (tool, executors))


@pytest.mark.skipif(os.name == "nt", reason="needs links")
def test_a_tool_that_links_outside_is_neither_shown_nor_accepted(repo):
    (repo.root / ".conductor/tools").mkdir(parents=True)
    (repo.root / ".conductor/tools/a.py").symlink_to(repo.write("../private.py", "hidden words"))
    shown = repo.run("trust", "--yes")
    assert (shown.code, "hidden words" in shown.out) == (1, False)


@pytest.mark.parametrize("command", ["no-such-program-here", f"{PYTHON} -m no_such_module"])
def test_a_missing_program_is_neither_a_pass_nor_a_failure(repo, command):
    set_checks(repo, f"tests | {command}")
    assert result(repo, "tests").outcome == "missing"


@pytest.mark.skipif(os.name == "nt", reason="uses ps")
def test_the_time_limit_kills_the_whole_process_tree(repo):
    script = """import subprocess, time
children = [subprocess.Popen(["sleep", "60"], start_new_session=own) for own in (True, False)]
print(*(child.pid for child in children), flush=True)
time.sleep(60)"""
    repo.write("hang.py", script)
    set_checks(repo, f"tests | {PYTHON} hang.py | 2", columns="Check | Command | Seconds")
    found = result(repo, "tests")
    assert (found.outcome, found.blocks) == ("timeout", True)
    pids = Path(found.log).read_text().split()
    states = subprocess.run(
        ["ps", "-o", "stat=", "-p", ",".join(pids)], capture_output=True, text=True
    ).stdout
    assert len(pids) == 2
    assert all(state.startswith("Z") for state in states.split())


def test_long_output_is_summarised_without_secrets_and_kept_whole_on_disk(repo):
    lines = f"[*range(3000), 'ERROR in the middle', *range(3000), '{KEY}']"
    repo.write("noisy.py", f"print(*{lines}, sep='\\n'); raise SystemExit(1)")
    set_checks(repo, f"tests | {PYTHON} noisy.py")
    found = result(repo, "tests")
    assert ("ERROR in the middle" in found.summary, KEY in found.summary) == (True, False)
    assert len(found.summary) < 500
    assert len(Path(found.log).read_text().splitlines()) == 6002


def test_rows_apply_by_profile_domain_and_path(repo):
    repo.write(".conductor/settings.md", "---\nprofile: learning\ndomain: medical\n---\n")
    rows = [
        "a | Learning | |",
        "b | MVP | |",
        "c | | medical |",
        "d | | legal |",
        "e | | | *.js",
        "f | | | *.txt",
    ]
    rows = [row.replace("|", f"| {MARK} |", 1) for row in rows]
    set_checks(repo, *rows, columns="Check | Command | Profiles | Domains | Paths")
    conductor = begin(repo)
    repo.write("a.txt", "x")
    assert list(outcomes(conductor.verify().results)) == ["structure", "secrets", "a", "c", "f"]


def test_production_requires_tests(repo):
    repo.write(".conductor/settings.md", "---\nprofile: production-lite\n---\n")
    conductor = begin(repo)
    repo.write("a.md", "x")
    assert outcomes(conductor.verify().results)["tests"] == "missing"


@pytest.mark.parametrize(
    ("columns", "row", "cause"),
    [
        ("Check | Cost", "tests | chep", "did you mean 'cheap'"),
        ("Check | Seconds", "tests | soon", "no time limit"),
        ("Check | Cost", "secrts | cheap", "did you mean 'secrets'"),
        ("Check | One test", "tests | pytest", "has no {}"),
        ("Check | Command | Profiles", "tests | x | production-strct", "did you mean 'production-strict'"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_is_never_done(repo, columns, row, cause):
    set_checks(repo, row, columns=columns, trusted=False)
    conductor = begin(repo)
    repo.write("a.txt", "x")
    (problem,) = check_problems(conductor.workspace)
    assert (problem.line, cause in str(problem)) == (3, True)
    assert str(problem) in conductor.verify().reasons


def test_the_last_valid_checks_apply_while_the_file_is_broken(repo):
    set_checks(repo, "tests | " + python("raise SystemExit(1)"))
    repo.write(CHECKS, "| Check | Comand |\n|---|---|\n")
    assert result(repo, "tests").outcome == "failed"


@pytest.mark.parametrize(
    ("name", "before", "after", "outcome"),
    [
        ("a.py", "x = 1\n", "def f(:\n", "failed"),
        ("a.py", "x = 1\n", "def f():\nreturn 1\n", "failed"),
        ("a.py", "", "type Pair[T] = tuple[T, T]\n", "passed"),
        ("a.json", "{}", '{"a": 1,}', "failed"),
        ("a.json", "// was broken\n{}", "// still is\n{}", "passed"),
        ("tsconfig.json", "{}", "// a comment\n{}", "passed"),
        ("a.toml", "", "a = ", "failed"),
        ("a.yml", "", "a: [1\nb: 2", "failed"),
        ("a.yml", "", "a: !Ref b\n---\nc: 1", "passed"),
        ("a.c", "", "<<<<<<< ours\n1\n=======\n2\n>>>>>>> theirs\n", "failed"),
    ],
)
def test_structure_finds_what_the_task_broke(repo, name, before, after, outcome):
    repo.write(name, before)
    begin(repo)
    repo.write(name, after)
    assert result(repo, "structure").outcome == outcome


def test_secrets_are_found_in_added_lines_only_and_never_repeated(repo):
    repo.write(".gitattributes", "* -diff\n")
    repo.write("a.py", f"old = '{KEY}'\n")
    begin(repo)
    repo.write("a.py", f"old = '{KEY}'\r\nfine = 1\r\n")
    assert result(repo, "secrets").outcome == "passed"
    repo.write("a.py", f"old = '{KEY}'\nfine = 1\nnew = '{KEY}'\n")
    repo.write(".env", "A=1")
    assert (
        result(repo, "secrets").summary
        == ".env: a new secrets file that git does not ignore\na.py:3: AWS key"
    )


def test_with_no_task_the_uncommitted_work_is_checked(repo):
    repo.write("old.py", f"key = '{KEY}'\n")
    repo.commit()
    assert repo.run("verify").code == 0
    repo.write("old.py", f"key = '{KEY}'\nx = 1\n")
    assert repo.run("verify").code == 0
    assert "+x = 1" in uncommitted(Conductor.load(repo.root)).patch()
    repo.write("new.py", f"key = '{KEY}'\n")
    shown = repo.run("verify")
    assert (shown.code, "new.py:1: AWS key" in shown.out) == (1, True)
