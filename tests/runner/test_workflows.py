"""Each shipped workflow from end to end, through the real SDK."""

import json
import threading

import pytest
from logs import assert_valid_logs
from runner import plays
from runner.plays import BRIEF, DOCUMENTED, REJECT, REQUEST, SPLIT, TEST, finish
from runner.scripted import ADD, DOUBLE, PASS, WRONG, case, write


def states(done):
    return {step["id"]: (step["state"], step["rounds"]) for step in done.json["steps"]}


def test_three_man_team_waits_three_times_and_mends_a_rejection(project, model):
    command, model.script = plays.three_man_team(project)
    asked = []
    while (done := project.run(*command, "--with", "api", "--json")).code == 4:
        asked.append(model.requests[-1][0])
        assert project.run("approve", done.json["request"]).code == 0
    assert (done.code, asked) == (0, ["Brief", "Plan", "Review"]), done
    assert project.read("calc.py") == DOCUMENTED
    assert states(done)["build"] == ("passed", 2)
    assert [(f["id"], f["state"]) for f in done.json["findings"]] == [("F1", "closed")]
    assert done.json["usd"] == pytest.approx(project.run("cost", "--json").json["usd"]) != 0
    assert_valid_logs(project)

    for request in map(json.dumps, model.sent("Plan") + model.sent("Build")):
        assert "gives twice a" in request
        assert "zebra" not in request
    assert all("Do not repeat what the user said" in json.dumps(body) for _, body in model.requests)
    assert "opus" in model.sent("Brief")[0]["model"] and "sonnet" in model.sent("Build")[0]["model"]
    assert "write" not in [tool["name"] for tool in model.sent("Review")[0]["tools"]]


def test_a_brief_that_the_user_denies_is_written_again(project, model):
    model.script = {"Brief": [["first brief"], [BRIEF]]}
    done = project.run("run", "three-man-team", REQUEST, "--with", "api", "--json")
    assert "first brief" in done.json["reason"]
    project.run("deny", done.json["request"], "--why", "leave out the CLI")
    assert "No CLI" in project.run("run", "--json").json["reason"]
    assert "leave out the CLI" in model.prompts("Brief")[1]


def test_a_denied_deployment_never_starts(project, model):
    command, model.script = plays.three_man_team(project)
    for answer in ("approve", "approve", "deny"):
        project.run(answer, project.run(*command, "--with", "api", "--json").json["request"])
    assert project.run("run").code == 1
    assert not model.sent("Deploy")


def test_a_preset_renames_members_and_drops_the_review(project, model):
    preset = "---\nname: Ours\nextends: three-man-team-light\nparameters:\n  builder: Maker\n---\nUse tabs.\n"
    project.write(".conductor/workflows/ours.md", preset)
    _, model.script = plays.three_man_team(project)
    assert states(finish(project, ["run", "ours", REQUEST]))["review"] == ("skipped", 0)
    assert "## Role: Maker" in model.prompts("Build")[0]
    assert "Use tabs." in model.prompts("Build")[0]


def test_team_reviews_and_tests_side_by_side_and_calls_the_debugger(project, model):
    command, model.script = plays.team(project)
    both = threading.Barrier(2, timeout=30)
    model.before = lambda title, turn: title in ("Review", "Test") and turn == 0 and both.wait()
    done = finish(project, command)
    assert done.code == 0, done
    assert project.read("calc.py") == DOUBLE
    assert states(done)["debug"] == ("passed", 1)
    assert "AssertionError" in model.prompts("Debug")[0]
    assert [finding["state"] for finding in done.json["findings"]] == ["dropped", "closed"]
    report = project.read(f".conductor/state/runs/{done.json['run']}/report.md")
    assert "it is obvious" in report and "implement/code" in report
    assert_valid_logs(project)


def dispute(finding, refusal):
    stands = f"- F1 [{finding}] it stands\nVerdict: reject"
    return {
        "Split": [[SPLIT]],
        "Add calc.double": [[write("calc.py", DOUBLE), "Added."]],
        "Review": [[f"- [{finding}] the password is logged\nVerdict: reject"], *[[stands]] * 4, [PASS]],
        "Test": [["Enough tests."]] * 6,
        "Fix": [[f"F1: refused [{refusal}]: it is better so"]] * 4,
        "Evidence": [["F1: undecided: nothing to measure"]],
        "Expert": [["F1: undecided: both have a point"]],
    }


@pytest.mark.parametrize(("answer", "code", "state"), [("approve", 3, "dropped"), ("deny", 0, "closed")])
def test_a_dispute_climbs_the_ladder_and_reaches_the_user_after_five_rounds(
    project, model, answer, code, state
):
    model.script = dispute("security", "security")
    model.script["Fix"] += [[write("calc.py", DOCUMENTED), "F1: fixed: as the user says"]]
    done = project.run("run", "team", REQUEST, "--with", "api", "--json")
    assert (done.code, states(done)["review"]) == (4, ("waiting", 5))
    judges = [note.partition(":")[0] for note in done.json["findings"][0]["history"] if "undecided" in note]
    assert judges == ["evidence", "expert", "priority"]
    roles = [step["role"] for step in done.json["steps"]]
    assert roles.count(next(step["role"] for step in done.json["steps"] if step["id"] == "expert")) == 1
    assert done.json["request"] in project.run("intervene").out

    project.run(answer, done.json["request"], "--why", "my call")
    done = project.run("run", "--json")
    assert (done.code, done.json["findings"][0]["state"]) == (code, state)


def test_the_higher_concern_wins_and_can_then_not_be_refused(project, model):
    model.script = dispute("security", "performance")
    model.script["Review"][4] = [PASS]
    model.script["Fix"] += [[write("calc.py", DOCUMENTED), "F1: fixed: no longer logged"]]
    done = finish(project, ["run", "team", REQUEST])
    assert done.code == 0
    assert "priority: upheld: security outranks performance" in done.json["findings"][0]["history"]
    assert "F1 is settled and cannot be refused" in model.prompts("Fix")[-1]


def test_a_task_tree_is_validated_and_gains_its_implied_subtasks(project, model):
    cycle = "- a: Add login (after: b)\n- b: Add a page (after: a)"
    model.script = {
        "Split": [[cycle], ["- a: Add the login endpoint\n- b: Style the page with CSS (after: a)"]]
    }
    steps = project.run("run", "team", REQUEST, "--with", "api", "--json").json["steps"]
    assert "cycle" in model.prompts("Split")[1]
    leaves = [step["id"].removeprefix("implement/") for step in steps if "/" in step["id"]]
    assert leaves == ["user-model", "a", "b", "user-model-tests"]
    assert model.requests[-1][0].startswith("Add the user model")


def test_tdd_believes_only_the_tests_that_it_ran(project, model):
    command, model.script = plays.tdd(project)
    model.script["Red"].insert(0, [write("tests/test_double.py", case("True")), "It fails, honestly."])
    model.script["Green"] = [
        [write("tests/test_double.py", case("True")), "It passes."],
        [TEST, write("calc.py", WRONG), "It passes."],
        [write("calc.py", DOUBLE), "It passes."],
    ]
    model.script["Refactor"].insert(0, [write("calc.py", ADD), "Tidied."])
    done = finish(project, command)
    assert done.code == 0, done
    assert "It has to fail" in model.prompts("Red")[1]
    assert "must leave tests/test_double.py" in model.prompts("Green")[1]
    assert "the tests check: failed" in model.prompts("Green")[2]
    assert "the tests check: failed" in model.prompts("Refactor")[1]
    seen = [check for step in done.json["steps"] for check in step["checks"] if check.startswith("tests")]
    assert seen == ["tests passed", "tests failed", "tests passed", "tests passed"]


def test_tdd_does_not_begin_on_failing_tests(project, model):
    project.write("calc.py", "")
    assert finish(project, ["run", "tdd", REQUEST]).code == 1
    assert not model.requests


def test_review_and_fix_leaves_a_branch_and_the_checkout_where_it_was(project, model):
    command, model.script = plays.review_and_fix(project)
    project.write(".env", "TOKEN=hush")
    done = finish(project, command)
    assert (done.code, done.json["branch"]) == (0, "fixes")
    assert "+def double" in model.prompts("Review")[0]
    assert project.git("show", "fixes:calc.py") == DOCUMENTED.strip()
    assert project.git("log", "-1", "--format=%B", "fixes") == "Document double\n\nIt had no docstring."
    assert project.git("diff", "--name-only", "main", "fixes") == "calc.py"
    assert (project.git("branch", "--show-current"), project.git("diff", "--cached")) == ("main", "")
    assert "exists" in project.run(*command, "--with", "api").err


def test_as_a_commit_hook_a_rejection_fails_and_an_empty_diff_is_free(project, model):
    command = ["run", "review-and-fix", "--fresh", "--set", "base=staged", "--set", "fix=no"]
    project.write("calc.py", DOUBLE)
    assert (finish(project, command).code, model.requests) == (0, [])
    project.write(".env", "TOKEN=hush")
    project.git("add", "calc.py", ".env")
    model.script = {"Review": [[REJECT], [PASS]]}
    assert [finish(project, command).code for _ in range(2)] == [1, 0]
    assert "hush" not in model.prompts("Review")[0]


def test_a_plain_procedure_runs_as_steps(project):
    first = project.run("run", "review", "the double function")
    assert "## Step: Establish the change" in first.out and "Mode: review" in first.out
    for number in range(6):
        done = project.run("next", "--json", "--result", f"note {number}")
        assert number == 5 or "note 0" in done.json["prompt"]
    assert done.json["status"] == "DONE"
