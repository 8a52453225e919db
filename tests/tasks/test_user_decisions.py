"""The commands by which the user approves, overrides, pauses, trusts and reports incidents."""

import os
import sys

import pytest
from governed import begin, configure, opened
from logs import assert_valid_logs

PUSH = "git push --force"


def test_the_gate_command_asks_for_an_approval_only_until_it_is_given(repo):
    conductor = opened(repo)
    request = conductor.gate(PUSH).request
    waiting = repo.run("gate", "command", PUSH)
    assert (waiting.code, f"`conductor approve {request}`" in waiting.out) == (1, True)
    repo.run("approve", "--by", "Ada")
    assert repo.run("gate", "command", PUSH) == (0, "allow: Ada approved this action, once.\n", "")
    assert conductor.gate(PUSH).allowed
    assert repo.run("gate", "command", PUSH).code == 1


@pytest.mark.skipif(sys.platform == "win32", reason="there are no user ids")
def test_an_account_without_a_name_must_say_who_decides(repo, monkeypatch):
    opened(repo).gate(PUSH)
    for name in ("LOGNAME", "USER", "LNAME", "USERNAME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "getuid", lambda: 1_234_567_890)  # as in a container started with --user
    nameless = repo.run("approve")
    assert (nameless.code, "--by" in nameless.err) == (2, True)
    assert repo.run("approve", "--by", "Ada").code == 0


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [(["--why", "I say so"], "name what to override"), (["--gate", "budget", "--why", " "], "a reason")],
)
def test_an_override_needs_a_subject_and_a_reason(repo, arguments, hint):
    begin(opened(repo))
    code, _, err = repo.run("override", *arguments)
    assert (code, hint in err) == (2, True)
    assert opened(repo).events("override_made") == []


def test_an_override_of_the_profile_holds_for_that_task_alone(repo):
    conductor = opened(repo, profile="mvp")
    begin(conductor)
    told = repo.run("override", "--profile", "Production Lite", "--why", "it goes live").out
    assert "Profile for this task: production-lite" in told
    assert conductor.gate(writes=["auth/views.py"])[:2] == ("questions", "deny")
    begin(conductor, "add a header")
    assert conductor.gate(writes=["auth/views.py"]).allowed
    assert_valid_logs(repo)


def test_proposals_are_listed_with_the_command_that_accepts_each(repo):
    conductor = opened(repo, profile="mvp")
    conductor.gate(PUSH)
    id = conductor.propose("Invoices are kept for ten years")
    listed = repo.run("accept").out
    assert "kept for ten years" in listed and f"conductor accept {id}" in listed and PUSH not in listed
    repo.run("accept", id)
    assert repo.run("accept").out == "No proposal is waiting.\n"


def test_a_lesser_incident_is_listed_and_neither_halts_work_nor_hides_a_p0(repo):
    id = repo.run("incident", "open", "search is slow", "--json").json["id"]
    listed = repo.run("incident", "list").out
    assert "search is slow" in listed and f"conductor incident resolve {id}" in listed
    assert repo.run("gate", "write", "app.py").code == 0
    repo.run("incident", "open", "checkout is down", "--severity", "P0")
    assert "checkout is down" in repo.run("gate", "write", "app.py").out


def test_an_incident_needs_a_title(repo):
    assert "needs a title" in repo.run("incident", "open", " ", "--severity", "P0").err
    assert repo.run("incident", "list").out == "No incident is open.\n"


@pytest.mark.parametrize("arguments", [["level", "off"], ["pause"]])
def test_turning_conductor_down_does_not_set_a_project_up(repo, arguments):
    code, _, err = repo.run(*arguments)
    assert (code, "not set up" in err) == (2, True)
    assert not (repo.root / ".conductor").exists()


def test_the_end_of_a_pause_does_not_claim_that_a_project_which_is_off_is_active(repo):
    configure(repo, level="off")
    assert repo.run("level").out == "The project's level is off.\n"
    assert "`conductor level automatic`" in repo.run("pause", "--off").out
    repo.run("level", "automatic")
    assert repo.run("pause", "--off").out == "Conductor is active.\n"


def test_checks_with_a_mistake_cannot_be_accepted_but_can_be_revoked(repo):
    checks = "| Check | Command |\n|-|-|\n| tests | `make check` |\n"
    repo.write(".conductor/governance/checks.md", checks)
    repo.run("trust", "--yes")
    repo.write(".conductor/governance/checks.md", checks.replace("Command", "Comand"))
    code, _, err = repo.run("trust", "--yes")
    assert (code, "checks.md:1" in err) == (2, True)
    assert repo.run("trust", "--revoke").code == 0
    repo.write(".conductor/governance/checks.md", checks)
    assert [item.trusted for item in opened(repo).runnables()] == [False]


def test_a_file_is_shown_in_full_only_until_it_is_accepted(repo):
    repo.write(
        ".conductor/governance/executors.md", "| Executor | Command |\n|-|-|\n| ours | `our-agent` |\n"
    )
    assert "our-agent" in repo.run("trust", "--yes").out
    again = repo.run("trust").out
    assert "executors.md" in again and "our-agent" not in again
