import os
import re
import subprocess
import sys

import pytest

from conductor_md import __version__


def test_help_lists_commands_and_version_names_the_release(repo):
    assert {"route", "roles", "library", "lint"} <= set(repo.run().out.split())
    assert repo.run("--version").out == f"conductor-md {__version__}\n"


def test_a_misspelt_command_gets_a_suggestion(repo):
    code, out, err = repo.run("rotue")
    assert (code, out) == (2, "")
    assert "did you mean 'route'?" in err


def test_an_error_carries_no_terminal_codes(repo):
    code, _, err = repo.run("roles", "--library", "no\x1b[2Jwhere")
    assert (code, "\x1b" in err, "is not a folder" in err) == (2, False, True)


@pytest.mark.parametrize("line", ["not json", "[]", '{"task": 1}', "[" * 5000], ids=lambda line: line[:12])
def test_a_bad_batch_line_is_named(repo, line):
    code, _, err = repo.run("route", "--batch", "-", stdin=f'{{"task": "fix the crash"}}\n\n{line}\n')
    assert code == 2
    assert "<stdin>:3: no task on this line" in err


def test_a_batch_file_may_come_from_windows(repo):
    repo.write("tasks.jsonl", '\ufeff{"task": "修复登录"}\r\n\r\n')
    assert repo.run("route", "--batch", "tasks.jsonl").json["task"] == "修复登录"


def test_a_closed_pipe_ends_the_command_quietly(repo):
    repo.run("roles")
    command = [sys.executable, "-m", "conductor_md", "roles"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("command", ["--help", "lint", "run team fix --dry-run"])
def test_commands_that_need_no_git_work_without_it(tmp_path, command):
    arguments = [sys.executable, "-m", "conductor_md", *command.split()]
    done = subprocess.run(arguments, cwd=tmp_path, env=os.environ | {"PATH": ""}, capture_output=True)
    assert (done.returncode, b"Traceback" in done.stderr) == (0, False)


def test_help_puts_the_daily_commands_first_and_lists_each_command_once(repo):
    listed = re.findall(r"(?m)^  (\w+) ", repo.run("--help").out)
    assert listed[:6] == ["status", "route", "approve", "deny", "rollback", "pause"]
    assert len(listed) == len(set(listed)) > 40


def test_a_missing_dependency_is_named_with_the_way_to_get_it(repo, monkeypatch):
    monkeypatch.setitem(sys.modules, "filelock", None)
    result = repo.run("run", "three-man-team", "add a footer")
    assert result.code == 2
    assert "filelock is missing; install Conductor again" in result.err
