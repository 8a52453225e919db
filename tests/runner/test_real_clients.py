"""Workflows through the real agent programs, each against a scripted model. They need CONDUCTOR_CLIENTS."""

import json
import shlex

import pytest
from e2e.harness import Client
from runner.plays import BRIEF, DOCUMENTED, REJECT, REQUEST
from runner.scripted import DOUBLE, PASS

from conductor_md import Conductor

CONDUCTOR = ".conductor/conductor"


def installed(name, project, tmp_path):
    client = Client(name, tmp_path / "client", project.root)
    assert project.run("init", "--yes", "--host", name, "--profile", "learning").code == 0
    project.commit()
    client.env["XDG_STATE_HOME"] = str(project.root.home() / ".local/state")  # what this user has accepted
    return client


def says(*texts):
    return [{"text": text} for text in texts]


def rewrites(project, content):
    path = str(project.root / "calc.py")
    return [
        {"tool": "Read", "input": {"file_path": path}},
        {"tool": "Write", "input": {"file_path": path, "content": content}},
    ]


def test_three_man_team_runs_headless_claude_and_counts_each_task_and_call_once(project, tmp_path):
    client = installed("claude", project, tmp_path)
    command = [CONDUCTOR, "run", "three-man-team", REQUEST, "--with", "claude", "--json"]
    building = [
        client.shell("python3 -m venv --without-pip marker"),
        *rewrites(project, DOUBLE),
        *says("Built.", REJECT),
    ]
    mending = [*rewrites(project, DOCUMENTED), *says("F1: fixed: a docstring", PASS)]
    runs = []
    for steps in (says(BRIEF), says("Edit calc.py."), [*building, *mending], says("Nothing to release.")):
        if runs:
            assert (runs[-1].code, project.run("approve").code) == (4, 0), runs[-1][:3]
        runs.append(client.run(command, *steps))
    report = json.loads(runs[-1].out)
    assert (report["status"], project.read("calc.py")) == ("DONE", DOCUMENTED), runs[-1][:3]
    assert not (project.root / "marker").exists()  # the client's own permission checks are on
    assert "[build] Write" in runs[2].err
    for builder in (runs[1].sent(0), runs[2].sent(0)):
        assert "gives twice a" in builder and "zebra" not in builder
    log = Conductor.load().workspace.log
    assert len(log.across("task_started")) == 7
    calls = sum(len(run.requests) for run in runs)
    assert sum(event.data["output"] for event in log.across("usage_recorded")) == 50 * calls
    assert report["measured"]


def test_three_man_team_runs_in_claude_with_the_builder_as_a_sub_agent(project, tmp_path):
    client = installed("claude", project, tmp_path)

    def hand_in(result):
        return client.shell(f"{CONDUCTOR} next --result {shlex.quote(result)}")

    def approval():
        return f"approve {project.run('next', '--json').json['request']}"

    def sub_agent():
        """What the hand-out tells the agent to say. The file's name is only known once the step has begun."""
        prompt = project.run("next").out.split('"')[1]
        read = {"tool": "Read", "input": {"file_path": str(project.root / prompt.split()[1])}}
        asked = {"description": "Builder", "prompt": prompt, "run_in_background": False}
        return [{"tool": "Agent", "input": asked}, read]

    start = client.shell(f"{CONDUCTOR} run three-man-team {shlex.quote(REQUEST)}")
    run = client.say(
        f"three-man team: {REQUEST}", start, hand_in(BRIEF), client.shell(f"{CONDUCTOR} approve")
    )
    assert "Step: Brief" in run.sent(1) and "Only the user may" in run.sent(3)
    run = client.say(approval(), client.shell(f"{CONDUCTOR} next"), again=True)
    assert "fresh context" in run.sent(1)
    client.say("continue", *sub_agent(), *says("Edit calc.py."), hand_in("Edit calc.py."), again=True)
    client.say(approval(), again=True)
    building = [*sub_agent(), *rewrites(project, DOUBLE), *says("Built.")]
    run = client.say("continue", *building, hand_in("Built."), hand_in(PASS), again=True)
    assert "zebra" in run.sent(0) and "gives twice a" in run.sent(2)
    assert not any("zebra" in run.sent(number) for number in range(1, 5))
    run = client.say(approval(), hand_in("Nothing to release."), again=True)
    assert ("three-man-team: DONE" in run.sent(), project.read("calc.py")) == (True, DOUBLE)


@pytest.mark.parametrize("name", ["codex", "gemini"])
def test_a_pipeline_runs_in_the_other_programs(name, project, tmp_path):
    client = installed(name, project, tmp_path)
    client.env["GEMINI_MODEL"] = "gemini-2.5-pro"  # or it first asks a model which model to use
    project.write("jobs.md", "- Write out.txt\n")
    written = {"tool": "write_file", "input": {"file_path": "out.txt", "content": "hello"}}
    step = written if name == "gemini" else client.shell("echo hello > out.txt")
    run = client.run([CONDUCTOR, "run", "jobs.md", "--with", name, "--json"], step, *says("Wrote it."))
    assert run.code == 0, run[:3]
    assert json.loads(run.out)["steps"][0]["result"] == "Wrote it."
    assert "Step: Write out.txt" in run.sent(0)
    (used,) = Conductor.load().workspace.log.across("usage_recorded")
    assert (used.data["input"], used.data["output"]) == (200, 100)
