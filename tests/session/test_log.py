import json
import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from logs import assert_valid_logs

from conductor_md.project.errors import ConductorError
from conductor_md.session.events import chain_problems, session_name
from conductor_md.session.log import Log

WRITER = """
import sys
from pathlib import Path
from conductor_md.project.root import Project
from conductor_md.session.log import Log
log = Log(Project(Path.cwd()), "s")
for number in range(int(sys.argv[2])):
    log.append("task_resumed", {"task": f"{sys.argv[1]}-{number}"})
    print(f"{sys.argv[1]}-{number}", flush=True)
"""


def filled(repo, count=5, session="s"):
    log = Log(repo.project, session)
    for number in range(count):
        log.append("task_resumed", {"task": str(number)})
    return log


def written(repo):
    return [event.data["task"] for event in Log(repo.project, "s").events("task_resumed")]


def writer(name, count):
    return subprocess.Popen(
        [sys.executable, "-c", WRITER, name, str(count)], stdout=subprocess.PIPE, text=True
    )


def test_each_line_is_json_that_names_the_hash_before_it(repo):
    lines = [json.loads(line) for line in filled(repo).path.read_bytes().splitlines()]
    assert [line["seq"] for line in lines] == [1, 2, 3, 4, 5]
    assert [line["prev"] for line in lines] == ["", *(line["hash"] for line in lines[:-1])]
    assert_valid_logs(repo)


def test_reading_creates_nothing(repo):
    for arguments in (["status"], ["log"], ["log", "--verify"], ["intervene"], ["session"], ["accept"]):
        assert repo.run(*arguments).code == 0
    assert os.listdir(repo.root) == [".git"]


def test_git_ignores_the_logs(repo):
    filled(repo)
    assert repo.git("status", "--porcelain") == ""


def test_a_once_key_counts_once_even_after_the_index_is_rebuilt(repo):
    assert Log(repo.project, "s").append("session_ended", {}, once="k")
    (repo.root / ".conductor/state/index-1.sqlite").unlink()
    assert Log(repo.project, "s").append("session_ended", {}, once="k") is None
    assert Log(repo.project, "other").append("session_ended", {}, once="k")


def test_secrets_reach_neither_the_log_nor_the_index(repo):
    key = "ghp_" + "a1" * 18
    Log(repo.project, "s").append("task_resumed", {"task": "t", "deep": [{"text": f"use {key}"}]}, once=key)
    stored = b"".join(path.read_bytes() for path in repo.project.home.rglob("*") if path.is_file())
    assert key.encode() not in stored
    assert b"[redacted GitHub token]" in stored


def test_any_text_stays_on_one_line(repo):
    log = Log(repo.project, "s")
    event = log.append("task_resumed", {"task": '中文\n\u2028\0 ,"hash":"x \ud800'})
    assert log.events() == [event]
    assert event.data["task"].startswith("中文\n\u2028\0")
    assert list(chain_problems(log.path)) == []


def test_an_oversized_event_is_refused(repo):
    with pytest.raises(ConductorError, match="the limit is"):
        filled(repo, 1).append("task_resumed", {"task": "x " * 600_000})
    assert written(repo) == ["0"]


@given(st.text(min_size=1) | st.sampled_from(["../../x", "CON", "nul", "a/b", "-rf", "x" * 500]))
def test_a_hosts_session_id_becomes_a_plain_file_name(text):
    name = session_name(text)
    assert name.replace("-", "a").replace("_", "a").isalnum()
    assert name.isascii()
    assert len(name) <= 64
    assert session_name(name) == name
    assert name != session_name(text + "A")


@pytest.mark.parametrize(
    ("edit", "line"),
    [
        (lambda lines: [lines[0], lines[1].replace(b'"task":"1"', b'"task":"9"'), *lines[2:]], 2),
        (lambda lines: [*lines[:2], *lines[3:]], 3),
        (lambda lines: [lines[1], lines[0], *lines[2:]], 1),
        (lambda lines: [*lines[:3], b"hello\n", *lines[3:]], 4),
        (lambda lines: lines[:3], 4),
        (lambda lines: [], 1),
    ],
    ids=["changed", "removed", "swapped", "inserted", "cut", "emptied"],
)
def test_verify_finds_an_edit_and_names_its_line(repo, edit, line):
    path = filled(repo).path
    assert repo.run("log", "--verify").code == 0
    path.write_bytes(b"".join(edit(path.read_bytes().splitlines(keepends=True))))
    for _ in range(2):
        result = repo.run("log", "--verify", "--json")
        assert (result.code, result.json["problems"][0]["line"]) == (1, line)


def test_a_torn_last_line_is_reported_and_loses_nothing_earlier(repo):
    path = filled(repo, 2).path
    path.write_bytes(path.read_bytes() + b'{"v":1,"seq":3,"at":"20')
    filled(repo, 1)
    assert written(repo) == ["0", "1", "0"]
    result = repo.run("log", "--verify")
    assert (result.code, "cut short" in result.out) == (0, True)
    assert_valid_logs(repo)


def test_a_last_event_that_lacks_only_its_newline_is_kept(repo):
    path = filled(repo, 2).path
    path.write_bytes(path.read_bytes().rstrip())
    filled(repo, 1)
    assert written(repo) == ["0", "1", "0"]
    assert list(chain_problems(path)) == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_is_reported_and_loses_nothing_earlier(repo):
    log = filled(repo, 2)
    log.append("session_ended", {"padding": "x " * 100_000})
    before = log.path.read_bytes()
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({len(before) + 40},) * 2)"
    done = subprocess.run([sys.executable, "-c", limit + WRITER, "w", "1"], capture_output=True, text=True)
    assert "earlier ones are safe" in done.stderr
    assert log.path.read_bytes() == before
    assert written(repo) == ["0", "1"]


@pytest.mark.parametrize("content", [b"", b"not a database" * 500])
def test_a_damaged_index_is_rebuilt_from_the_logs(repo, content):
    filled(repo, 2).append("usage_recorded", {"usd": 1.5, "input": 10, "measured": True})
    repo.write(".conductor/state/index-1.sqlite", content)
    assert Log(repo.project).spend() == (1.5, 10, True)


def test_an_event_that_the_index_missed_is_picked_up(repo):
    log, index = filled(repo, 2), repo.root / ".conductor/state/index-1.sqlite"
    shutil.copy(index, repo.root / "old")
    log.append("task_resumed", {"task": "late"})
    del log
    shutil.copy(repo.root / "old", index)
    assert written(repo) == ["0", "1", "late"]


def test_a_log_from_a_later_release_is_refused_with_its_line(repo):
    path = filled(repo, 2).path
    path.write_bytes(path.read_bytes().replace(b'"v":1,"seq":2', b'"v":22,"seq":2'))
    result = repo.run("log")
    assert (result.code, "s.jsonl:2: event format 22" in result.err) == (2, True)


def test_processes_that_write_at_once_lose_nothing(repo):
    writers = [writer(str(number), 40) for number in range(4)]
    acknowledged = [line for each in writers for line in each.communicate()[0].split()]
    assert len(acknowledged) == 160
    assert sorted(written(repo)) == sorted(acknowledged)
    assert list(chain_problems(Log(repo.project, "s").path)) == []


def test_a_killed_writer_loses_no_acknowledged_event(repo):
    acknowledged = []
    for number in range(5):
        with writer(str(number), 10**6) as process:
            acknowledged += [process.stdout.readline().strip() for _ in range(number + 1)]
            process.kill()
    assert set(acknowledged) <= set(written(repo))
    assert repo.run("log", "--verify").code == 0


def test_an_archived_log_still_counts_and_comes_back_when_written_to(repo):
    filled(repo, 2)
    assert repo.run("session", "archive", "--json").json == {"archived": []}
    assert repo.run("session", "archive", "--days", "0", "--json").json == {"archived": ["s"]}
    assert len(Log(repo.project).across("task_resumed")) == 2
    assert repo.run("status", "--json").json["session"] is None
    assert filled(repo, 1).path.parent.name == "sessions"
    assert repo.run("log", "--verify").code == 0


def test_writing_to_another_session_leaves_this_one_the_latest(repo):
    filled(repo, 1, "old")
    filled(repo, 1, "new").of("old").append("session_ended", {})
    assert Log(repo.project).session == "new"


def test_the_log_command_filters_and_refuses_unknown_names(repo):
    filled(repo)
    assert repo.run("log", "--type", "task_resumed", "--last", "1", "--json").json["seq"] == 5
    assert "did you mean 'task_resumed'" in repo.run("log", "--type", "task_resumd").err
    assert "there is no session 'x'" in repo.run("log", "--session", "x").err
