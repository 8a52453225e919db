import sys

import pytest
from hosts.chatting import TASK
from logs import assert_valid_logs


@pytest.fixture
def working(chat):
    """A task under way that has written app.py, with a lint check that fails on the word `bad`."""
    lint = f"\"{sys.executable}\" -c \"raise SystemExit('bad' in open('app.py').read())\""
    chat.repo.write(
        ".conductor/governance/checks.md", f"| Check | Command |\n|---|---|\n| lint | `{lint}` |\n"
    )
    chat.repo.run("trust", "--yes")
    chat.repo.commit()
    chat.say(TASK)
    chat.write("app.py")
    return chat


def test_a_claim_that_the_checks_bear_out_finishes_the_task_once(working):
    working.repo.write("app.py", "good = 1\n")
    assert (
        working.stop("Added it.\n\n**Status: DONE**") == working.stop("Added it.\n\n**Status: DONE**") == {}
    )
    assert [(e["status"][:4], e["files"]) for e in working.events("task_finished")] == [("DONE", ["app.py"])]
    assert len(working.events("turn_ended")) == 1
    assert_valid_logs(working.repo)


def test_a_false_claim_sends_the_agent_back_once(working):
    working.repo.write("app.py", "bad = 1\n")
    blocked = working.stop("DONE")
    assert blocked["decision"] == "block"
    assert working.say(blocked["reason"]) == ""
    assert "decision" not in working.stop("DONE, really", stop_hook_active=True)
    assert working.status["task"]["failures"] == 2


def test_without_a_claim_the_verdict_is_recorded_and_the_task_stays_open(working):
    working.repo.write("app.py", "bad = 1\n")
    assert "lint" in working.stop("Shall I add paging too?")["systemMessage"]
    assert working.events("turn_ended")[0]["status"] == "FAILED"
    assert working.status["task"]["failures"] == 0
    working.say("Write the release notes for version 2")
    assert working.status["tasks"][0]["status"] == "OPEN"


def test_a_task_that_changed_nothing_is_neither_done_nor_failed(chat):
    chat.say(TASK)
    assert chat.stop("DONE") == {}
    assert chat.status["task"]["status"] == "OPEN"


@pytest.mark.parametrize("answer", ["the second one", "number, date and total"])
def test_an_answer_reopens_a_task_that_asked_for_it(chat, answer):
    chat.say(TASK)
    chat.stop("NEEDS_CONTEXT: which fields?")
    assert chat.status["task"] is None
    chat.say(answer)
    assert chat.status["task"]["text"] == TASK


def test_the_user_is_told_when_done_rests_on_tests_that_did_not_run(chat):
    chat.repo.write(
        ".conductor/governance/checks.md", "| Check | Command |\n|---|---|\n| tests | `false` |\n"
    )
    chat.say(TASK)
    chat.write("app.py")
    chat.repo.write("app.py", "a = 1\n")
    assert "tests: untrusted" in chat.stop("All green.\nDONE")["systemMessage"]
