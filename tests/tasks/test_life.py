"""Starting, ending and resuming a task, and what is refused on the way."""

import pytest
from governed import begin, opened, spend
from logs import assert_valid_logs

from conductor_md.project.errors import ConductorError

HANDOFF = {"state": "the form is built", "files": [], "constraints": [], "criteria": ["it is tested"]}


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["start", " \n"], "say what is to be done"),
        (["resume"], "`conductor start`"),
        (["decide", " "], "say what was decided"),
    ],
)
def test_a_command_with_nothing_to_work_on_says_so_and_records_nothing(repo, arguments, hint):
    code, _, err = repo.run(*arguments)
    assert (code, hint in err) == (2, True)
    assert opened(repo).sessions() == []


def test_a_note_of_a_misspelt_kind_is_not_written(repo):
    with pytest.raises(ConductorError, match=r"unknown kind 'desing'.*'design'"):
        opened(repo, profile="mvp").note("Paging", "By cursor.", kind="desing")
    assert list(repo.root.glob(".conductor/decisions/*")) == []


def test_a_task_that_has_ended_keeps_its_status_when_it_is_finished_again(repo):
    conductor = opened(repo)
    id = begin(conductor, mode="ask").task.id
    conductor.finish("NEEDS_CONTEXT")
    again = repo.run("finish", "--task", id)
    assert (again.code, "already ended" in again.out) == (1, True)
    assert [task.status for task in conductor.status().tasks] == ["NEEDS_CONTEXT"]


def test_a_task_that_has_ended_takes_no_subtask_or_hand_off_until_it_is_resumed(repo):
    conductor = opened(repo)
    id = begin(conductor).task.id
    conductor.finish("NEEDS_CONTEXT")
    with pytest.raises(ConductorError, match="`conductor resume` it first"):
        begin(conductor, parent=id)
    with pytest.raises(ConductorError, match="cannot be handed off"):
        conductor.hand_off("core/tester", task=id, **HANDOFF)
    conductor.resume(id)
    assert conductor.hand_off("core/tester", **HANDOFF).roles == ("core/tester",)
    assert begin(conductor, parent=id).task.parent == id


def test_a_task_that_is_resumed_in_another_session_no_longer_waits_in_its_own(repo):
    id = begin(opened(repo)).task.id
    opened(repo).finish("NEEDS_CONTEXT", summary="which page?")
    assert opened(repo, "later").resume(id).task.status == "OPEN"
    assert opened(repo).waiting() == []
    assert_valid_logs(repo)


def test_a_task_after_the_end_of_a_session_does_not_meet_its_spent_budget(repo):
    spend(opened(repo, profile="learning"), 6)
    assert repo.run("start", "add a footer").code == 1
    repo.run("session", "end")
    assert repo.run("start", "add a header").code == 0


def test_a_hand_off_file_names_the_section_or_the_role_that_it_lacks(repo):
    begin(opened(repo))
    text = "## State\nBuilt.\n## Files\n## Constraints\n## Acceptance criteria\n- it is tested\n"
    lacking = repo.write("h.md", text.replace("## Constraints\n", ""))
    assert "add `## Constraints`" in repo.run("handoff", lacking, "--to", "tester").err
    assert "names no role" in repo.run("handoff", repo.write("h.md", text)).err
    assert opened(repo).status().task.handoff is None


def test_a_run_can_be_cancelled_after_the_agent_has_ended_the_task_of_its_step(repo):
    repo.write("flow.md", "---\nsteps: true\n---\n## Step 1: Look\n- Mode: ask\n\nLook around.\n")
    repo.run("run", "flow.md")
    repo.run("finish", "--summary", "seen it all")
    assert repo.run("run", "--cancel", "--json").json["status"] == "CANCELLED"
    assert [(t["status"], t["summary"]) for t in repo.run("status", "--json").json["tasks"]] == [
        ("DONE", "seen it all")
    ]
