"""Reading workflows and pipelines, and refusing the broken ones before anything runs."""

import pytest

from conductor_md import Conductor
from conductor_md.runner.loader import load_flow, workflow_problems
from conductor_md.runner.model import Step
from conductor_md.runner.tasklist import read_implications, with_implied

HEAD = "---\nname: Ours\nsteps: true\n---\n"
TWO = HEAD + "## Step 1: One\n- {}\n\nDo it.\n## Step 2: Two\n\nDo more.\n"


def steps(repo, text, **given):
    return load_flow(Conductor.load().planner, repo.write("jobs.md", text), given).steps


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        (TWO.format("After: two"), 6, "cycle: one -> two -> one"),
        (TWO.format("Role: revewer"), 6, "unknown role 'revewer'; did you mean 'reviewer'?"),
        (TWO.format("Checks: tets"), 6, "unknown check 'tets'; did you mean 'tests'?"),
        (TWO.format("Aproval: yes"), 6, "unknown field 'Aproval'"),
        (TWO.format("Approval: maybe"), 6, "approval cannot be 'maybe'"),
        (TWO.format("Rejects to: two"), 6, "does not come before"),
        (TWO.format("Reads: tow"), 6, "unknown step 'tow'"),
        (TWO.format("Produces: ../out.md"), 6, "outside the project"),
        (TWO.format("Role: {who}"), 6, "unknown parameter 'who'"),
        (TWO.format("When: sometimes"), 6, "cannot read the condition"),
        (TWO.format("Rounds: 0"), 6, "rounds cannot be"),
        (TWO.format("Expect: red"), 6, "no check is named"),
        (TWO.format("Role: reviewer\n- Mode: execute"), 6, "cannot change files"),
        (TWO.format("Role: builder\nDo it now."), 7, "is no field"),
        (TWO.format("Checks: tests"), 6, "the tests check has no command"),
        (TWO.format("Role: builder") + "##Step 3: Three\n", 12, "is not read as a step"),
        (TWO.format("Role: builder") + "### Step 3: Three\n", 12, "is not read as a step"),
        (TWO.format("Role: builder") + "## Stpe 3: Three\n- Role: tester\n", 12, "is not read as a step"),
        ("---\nformat: 2\n---\n- a task\n", 2, "upgrade"),
        ("---\nextends: tddd\n---\n", 2, "did you mean 'tdd'"),
        ("---\nparameters:\n  name:\n---\n- greet {name}\n", 2, "--set name=VALUE"),
        ("# Jobs\n\n- a: first (after: b)\n- b: second (after: a)\n", 3, "cycle"),
        ("- a: first\n- a: second\n", 2, "two tasks are called 'a'"),
        ("- a: first\n- b: second (afer: a)\n", 2, "did you mean 'after'"),
        ("| Task | Role |\n|---|---|\n| first | nobody-at-all |\n", 3, "unknown role"),
        ("Only prose.\n", 1, "no steps"),
        ("- a task\n" * 201, 201, "the limit is 200"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_mistake_is_refused_with_its_line_before_anything_runs(repo, text, line, said):
    path = repo.write("jobs.md", text)
    done = repo.run("run", "jobs.md", "--with", "ide")
    assert done.code == 2
    assert f"{path}:{line}: " in done.err and said in done.err
    assert not Conductor.load().workspace.log.across("run_started", "task_started")


@pytest.mark.parametrize(
    "text",
    [
        "1. Add the model\n2. Test it (after: 1; role: tester)\n",
        "\ufeff* model: Add the model\r\n* Test it (After: Model, Role: Tester)\r\n",
        "- [ ] **model**: Add the model\n- [ ] Test it\n  - Depends on: model\n  - Role: tester\n",
        "- model：Add the model\n- Test it（after：model；role：tester）\n",
        "# Jobs\n\n| Id | Task | Needs | Role |\n|--|--|--|--|\n"
        "| m | Add the model | - | |\n| t | Test it | m | tester |\n",
        "Task | After | Role\n---|---|---\nAdd the model | none | auto\nTest it | 1 | tester\n",
    ],
)
def test_lists_and_tables_mean_the_same(repo, text):
    first, second = steps(repo, text)
    assert (first.title, first.role, first.after) == ("Add the model", "auto", ())
    assert (second.title, second.role, second.after) == ("Test it", "core/tester", (first.id,))


def test_a_group_stands_for_its_leaves_and_a_ticked_task_is_done(repo):
    found = steps(
        repo, "- [x] a: Old\n- db: Store (after: a)\n  - t: Table\n  - q: Query\n- z: Route (after: db)\n"
    )
    assert [(step.id, step.after, step.off) for step in found] == [
        ("a", (), True),
        ("t", ("a",), False),
        ("q", ("a",), False),
        ("z", ("t", "q"), False),
    ]


def test_a_parameter_is_text_and_cannot_add_a_step_or_a_field(repo):
    value = "x (role: reviewer)\n- another {name}"
    (step,) = steps(repo, "---\nparameters: [name]\n---\n- greet {name} in {braces}\n", name=value)
    assert (step.text, step.role) == (f"greet {value} in {{braces}}", "auto")


def test_the_kit_is_clean_and_a_broken_workflow_of_the_project_is_listed(repo):
    assert workflow_problems(Conductor.load().planner) == []
    path = repo.write(".conductor/workflows/ours.md", TWO.format("Role: revewer"))
    assert [problem[:2] for problem in workflow_problems(Conductor.load().planner)] == [(str(path), 6)]


def test_a_project_adds_and_drops_implied_subtasks(repo):
    rows = "| Subtask | When | Adds |\n|---|---|---|\n| user-model | | |\n| audit | login | Audit it |\n"
    repo.write(".conductor/governance/subtasks.md", rows)
    found = with_implied([Step("a", "", "Add logins")], read_implications(repo.project))
    assert [(step.id, step.after) for step in found] == [("a", ()), ("audit", ("a",))]


def test_a_dry_run_shows_roles_gates_and_cost_and_records_nothing(repo):
    found = repo.run("run", "three-man-team", "add search", "--dry-run", "--json").json
    assert [step["role"] for step in found["steps"]][:2] == ["core/architect", "core/builder"]
    assert [gate["gate"] for step in found["steps"] for gate in step["gates"]] == ["result", "result", "step"]
    assert found["estimate"]["usd"] == pytest.approx(sum(step["usd"] for step in found["steps"])) != 0
    assert "core/reviewer" in repo.run("run", "team", "add search", "--dry-run").out
    assert not (repo.root / ".conductor").exists()
