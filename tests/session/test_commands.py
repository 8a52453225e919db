"""What `log`, `status`, `session` and `report` show, and what they refuse."""

import pytest
from verifying import begin

from conductor_md import Conductor


def test_the_log_can_be_narrowed_to_verifications(repo):
    begin(repo)
    repo.write("a.json", "{")
    repo.run("verify")
    event = repo.run("log", "--type", "verified", "--json").json
    assert (event["type"], event["data"]["status"]) == ("verified", "FAILED")
    assert event["data"]["changed"] == ["a.json"]


def test_the_log_shows_each_event_on_one_short_line_without_empty_fields(repo):
    repo.run("decide", "use\nSQLite")
    repo.run("decide", "keep it small", "--why", "because " * 100)
    *_, short, long = repo.run("log").out.splitlines()
    assert "decision_recorded" in short and "text=use SQLite" in short and "why=" not in short
    assert "why=because" in long and len(long) < 250


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["log", "--last", -1], "--last cannot be -1"),
        (["log", "--last", 10**30], "--last cannot be 1000"),
        (["session", "archive", "--days", -1], "days cannot be -1"),
        (["session", "archive", "--days", "nan"], "days cannot be nan"),
    ],
)
def test_a_number_out_of_range_is_refused(repo, arguments, cause):
    repo.run("session", "start")
    refused = repo.run(*arguments)
    assert (refused.code, refused.out) == (2, "")
    assert cause in refused.err


def test_ending_a_session_twice_records_one_end(repo):
    repo.run("session", "start")
    assert [repo.run("session", "end").code for _ in range(2)] == [0, 0]
    assert [event.type for event in Conductor.load().events()] == ["session_started", "session_ended"]


def test_the_report_command_says_where_the_page_is(repo):
    repo.run("session", "start")
    page = repo.root / "my report.html"
    assert repo.run("report", "--output", page.name).out == f"Wrote {page.as_uri()}\n"
    assert "<html" in page.read_text(encoding="utf-8")


def test_status_shows_the_hand_off_to_whoever_takes_over(repo):
    repo.write("calc.py", "")
    conductor = begin(repo, checkpoint=False)
    conductor.hand_off(
        conductor.roles()[0].id,
        state="add works,\ndouble does not",
        files=["calc.py"],
        constraints=["no new dependency"],
        criteria=["double(2) is 4"],
    )
    assert (
        "  Handed off: add works, double does not\n"
        "  File: calc.py\n"
        "  Constraint: no new dependency\n"
        "  Done when: double(2) is 4\n"
    ) in repo.run("status").out


def test_status_says_when_something_waits_for_the_user(repo):
    repo.run("session", "start")
    assert "Waiting" not in repo.run("status").out
    repo.run("propose", "Most users are on phones")
    assert "Waiting for the user: 1. See `conductor intervene`." in repo.run("status").out


def test_status_warns_of_a_mistake_in_the_settings_and_still_answers(repo):
    repo.write(".conductor/settings.md", "---\nprofile: lerning\n---\n")
    shown = repo.run("status")
    assert (shown.code, "Spent $0.00" in shown.out) == (0, True)
    assert "did you mean 'learning'" in shown.err


def test_a_mistyped_run_is_refused_with_the_nearest_one(repo):
    repo.write("jobs.md", "- Write out.txt\n")
    repo.run("run", "jobs.md", "--with", "ide")
    (started,) = Conductor.load().events("run_started")
    id = started.data["run"]
    refused = repo.run("next", f"{id}x")
    assert refused.code == 2
    assert f"there is no run '{id}x'; did you mean '{id}'" in refused.err
