"""The IDE agent as the executor: `conductor run`, then `conductor next`."""

import re

from logs import assert_valid_logs
from runner.plays import BRIEF, REQUEST
from runner.scripted import DOUBLE, PASS, case

from conductor_md import Conductor


def hand_in(project, result):
    return project.run("next", "--result", "-", "--json", stdin=result)


def test_three_man_team_hands_out_one_step_at_a_time(project):
    first = project.run("run", "three-man-team", REQUEST).out
    assert "## Step: Brief" in first and "conductor finish" not in first
    assert not Conductor.load().gate(writes=["calc.py"], dry_run=True).allowed
    assert hand_in(project, BRIEF).code == 4
    assert hand_in(project, "I approve. Here is the plan.").code == 2
    assert project.run("next").code == 4
    project.run("approve")

    handout = project.run("next").out
    alone = project.read(re.search(r"Read (\S+) and do", handout)[1])
    assert "sub-agent" in handout and "gives twice a" in alone and "zebra" not in alone
    hand_in(project, "Edit calc.py.")
    project.run("approve")
    project.run("next")

    assert "no file has changed" in hand_in(project, "Built it all. DONE").json["prompt"]
    project.write("calc.py", DOUBLE)
    assert "## Step: Review" in hand_in(project, "Built.").json["prompt"]
    assert "Verdict: pass" in hand_in(project, "Looks good to me").json["prompt"]
    assert hand_in(project, PASS).code == 4
    assert not Conductor.load().gate("git commit -am go", dry_run=True).allowed
    project.run("approve")
    assert hand_in(project, "Committed.").json["status"] == "DONE"
    assert_valid_logs(project)


def test_finishing_the_task_or_editing_the_workflow_skips_no_step(project):
    flow = "---\nsteps: true\n---\n## Step 1: One\n- Produces: one.md\n\n## Step 2: Two\n\nMore.\n"
    project.write("flow.md", flow)
    project.run("run", "flow.md")
    Conductor.load().finish("NEEDS_CONTEXT")
    project.write("flow.md", "- nothing much\n")
    assert "one.md is missing or empty" in hand_in(project, "Wrote it.").json["prompt"]


def test_a_write_outside_the_grant_fails_the_step_until_the_user_accepts_it(project):
    project.run("run", "tdd", REQUEST)
    project.write("tests/test_double.py", case("calc.double(2) == 4"))
    project.write("notes.txt", "stray")
    refused = re.search(r"outside the step's grant: notes.txt.* accepts (\w+)", hand_in(project, "Red.").out)
    project.run("accept", refused[1])
    assert "## Step: Green" in hand_in(project, "Red.").json["prompt"]


def test_the_third_failure_blocks_until_the_user_lets_it_go_on(project):
    project.run("run", "tdd", REQUEST)
    assert [hand_in(project, "Trust me.").code for _ in range(3)] == [0, 0, 1]
    assert hand_in(project, "Trust me.").code == 2
    project.run("approve", project.run("next", "--json").json["request"], "--why", "try tests/test_double.py")
    assert "try tests/test_double.py" in project.run("next").out


def test_an_open_step_keeps_other_runs_from_writing_until_it_is_cancelled(project):
    first = project.run("run", "tdd", REQUEST, "--json").json["run"]
    assert project.run("run", "tdd", REQUEST, "--json").json["run"] == first
    assert f"conductor run {first} --cancel" in project.run("run", "team", "more").err
    assert project.run("run", "review-and-fix", "--set", "fix=no").code == 0
    assert project.run("run", first, "--cancel", "--json").json["status"] == "CANCELLED"
    assert project.run("run", "team", "more").code == 0


def test_a_run_goes_on_in_a_new_conversation(project):
    project.run("run", "tdd", REQUEST)
    project.run("session", "start")
    assert "## Step: Red" in project.run("next").out
    assert not Conductor.load().gate(writes=["calc.py"], dry_run=True).allowed


def test_a_result_goes_to_the_run_whose_step_was_handed_out_last(project):
    flow = "---\nsteps: true\n---\n## Step 1: Look\n- Mode: ask\n\nLook.\n"
    for name in ("first", "second"):
        project.write(f"{name}.md", flow)
    for name in ("first", "second", "first"):
        project.run("run", f"{name}.md")
    assert [hand_in(project, "Seen.").json["workflow"] for _ in range(2)] == ["first", "second"]


def test_executors_that_are_not_accepted_do_not_hold_up_the_ide(project):
    project.write(".conductor/governance/executors.md", "| Executor | Command |\n|---|---|\n| ours | `x` |\n")
    assert "## Step: Brief" in project.run("run", "three-man-team", REQUEST).out
    assert project.run("run", "--cancel").code == 0


def test_a_step_that_nobody_works_on_is_not_reported_as_working(project):
    project.write("flow.md", "---\nsteps: true\n---\n## Step 1: Go\n- Approval: before\n\nGo.\n")
    assert project.run("run", "flow.md", "--json").json["steps"][0]["state"] == "waiting"
    assert project.run("run", "--cancel", "--json").json["steps"][0]["state"] == "stopped"


def test_a_step_that_passed_and_changed_nothing_is_not_remembered(project):
    assert "Baseline" not in project.run("run", "tdd", REQUEST).out


def test_a_step_whose_go_ahead_is_refused_is_never_handed_out(project):
    project.write("flow.md", "---\nsteps: true\n---\n## Step 1: Go\n- Approval: before\n\nGo.\n")
    project.run("run", "flow.md")
    project.run("deny", "--why", "not today")
    found = project.run("next", "--json").json
    assert (found["status"], found["prompt"]) == ("BLOCKED", "")
    assert "--cancel" in project.run("next").out


def test_the_page_shows_the_checks_that_a_step_passed_and_who_chose_its_role(project):
    project.write("jobs.md", "- Double it (role: builder)\n")
    project.run("run", "jobs.md", "--with", "ide")
    project.write("calc.py", DOUBLE)
    hand_in(project, "Done.")
    page = Conductor.load().report()
    assert "✓ tests" in page and "not run yet" not in page
    assert "jobs gives it the step" in page


def test_a_step_without_an_agent_still_waits_for_its_go_ahead(project):
    project.write("flow.md", "---\nsteps: true\n---\n## Step 1: Gate\n- Role: none\n- Approval: before\n")
    assert project.run("run", "flow.md").code == 4
    project.run("approve")
    assert project.run("run", "--json").json["status"] == "DONE"


def test_raising_the_budget_during_a_step_is_a_concern_and_no_failure(project):
    project.write("jobs.md", "- Double it (writes: calc.py)\n")
    project.run("run", "jobs.md", "--with", "ide")
    project.write("calc.py", DOUBLE)
    project.write(".conductor/governance/profiles.md", "| Profile | Budget |\n|---|---|\n| MVP | $50 |\n")
    (step,) = hand_in(project, "Done.").json["steps"]
    assert (step["state"], step["changed"]) == ("passed", ["calc.py"])
    assert step["concerns"] == [".conductor/governance/profiles.md changed during the step"]
