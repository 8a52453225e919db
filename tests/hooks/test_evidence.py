"""What counts as evidence at the end of a turn, and what happens when there is none."""

import time
from pathlib import Path

import pytest
from hooks.working import at_work, posix
from logs import assert_valid_logs
from verifying import CHECKS, noted, set_checks

from conductor_md.verify.credit import credits
from conductor_md.verify.policy import load_check_policy

pytestmark = posix
SCRIPT = {
    "test.sh": "echo ran >> ~/noted; echo 1 > report.xml; ! grep -n BROKEN app.py\n",
    "app.py": "x = 1\n",
}


@pytest.fixture
def agent(chat):
    agent = at_work(chat, "tests | sh test.sh", files=SCRIPT)
    agent.edit("app.py", "x = 2\n")
    return agent


@pytest.fixture
def slow(chat):
    """Its tests outlast the stop hook's patience."""
    script = SCRIPT["test.sh"].replace("echo 1", "[ -e ~/quick ] || sleep 3; echo 1")
    agent = at_work(chat, "tests | sh test.sh", files=SCRIPT | {"test.sh": script})
    chat.repo.write(CHECKS, "---\nstop-seconds: 2\n---\n" + chat.repo.read(CHECKS))
    agent.edit("app.py", "x = 2\n")
    return agent


def test_the_agents_passing_run_is_not_repeated(agent):
    agent.run("sh test.sh 2>&1")
    assert (agent.stop("DONE"), agent.ending, noted()) == ({}, "DONE", ["ran"])
    assert_valid_logs(agent.repo)


def test_it_counts_even_for_a_check_that_conductor_may_not_run(agent):
    agent.repo.run("trust", "--revoke")
    agent.run("sh test.sh")
    assert (agent.stop("DONE"), agent.ending) == ({}, "DONE")


def test_with_no_run_and_no_status_the_hook_runs_the_check_once_and_the_task_closes_done(agent):
    assert agent.stop("I changed x.") == {}
    agent.say("ok, why two?")
    assert (agent.stop("It is even."), noted()) == ({}, ["ran"])
    agent.say("Write the release notes for version 2")
    assert agent.status["tasks"][0]["status"] == "DONE"


def test_a_full_verification_of_the_same_files_counts(agent):
    agent.repo.run("verify")
    assert (agent.stop("DONE"), agent.ending, noted()) == ({}, "DONE", ["ran"])


@pytest.mark.parametrize("when", ["after", "during"])
def test_an_edit_voids_the_run(agent, when):
    def break_it():
        time.sleep(0.02)  # file times come from a coarse clock
        agent.edit("app.py", "BROKEN = 1\n")

    agent.run("sh test.sh", meanwhile=break_it if when == "during" else lambda: None)
    if when == "after":
        break_it()
    assert "BROKEN" in agent.stop("DONE")["reason"]


@pytest.mark.parametrize("command", ["sh test.sh", "sh test.sh | tail -3", "sh test.sh || true"])
def test_a_failed_or_masked_run_confirms_nothing(agent, command):
    agent.edit("app.py", "BROKEN = 1\n")
    agent.run(command)
    assert agent.stop("All green.\nDONE")["decision"] == "block"


def test_a_slow_check_is_left_to_the_agent_once_and_never_waited_for_again(slow):
    assert "run `sh test.sh`" in slow.stop("DONE")["reason"]
    assert slow.status["task"]["failures"] == 0
    slow.run("sh test.sh")
    assert (slow.stop("DONE", stop_hook_active=True), slow.ending) == ({}, "DONE")
    slow.say("Add a login page")
    slow.edit("app.py", "x = 3\n")
    assert "run `sh test.sh`" in slow.stop("DONE")["reason"]
    assert len(noted()) == 2


def test_a_check_that_has_become_quick_is_waited_for_again(slow):
    slow.stop("DONE")
    (Path.home() / "quick").touch()
    slow.run("sh test.sh")
    slow.repo.write(CHECKS, slow.repo.read(CHECKS).replace("stop-seconds: 2", "stop-seconds: 60"))
    slow.edit("app.py", "x = 3\n")
    assert (slow.stop("DONE", stop_hook_active=True), slow.ending) == ({}, "DONE")


def test_a_slow_check_that_failed_for_the_agent_is_told_and_then_compared(slow):
    slow.edit("app.py", "BROKEN = 1\n")
    slow.run("sh test.sh")
    assert "failed when the agent ran it" in slow.stop("I changed x.")["systemMessage"]
    slow.say("finish it")
    assert "run `conductor verify`" in slow.stop("DONE")["reason"]
    slow.repo.run("verify")
    assert "tests: failed" in slow.stop("DONE", stop_hook_active=True)["systemMessage"]


def test_a_subset_is_reported_as_one(slow):
    slow.run("sh test.sh test_one")
    assert "only a subset, `sh test.sh test_one`" in slow.stop("DONE")["reason"]
    assert "only a subset" in slow.stop("DONE", stop_hook_active=True)["systemMessage"]
    assert slow.ending == "DONE_WITH_CONCERNS"


def test_the_agent_is_never_told_to_run_what_the_user_has_not_accepted(agent):
    agent.repo.run("trust", "--revoke")
    reply = agent.stop("DONE")
    assert ("decision" in reply, "conductor trust" in reply["systemMessage"], noted()) == (False, True, [])


PYTEST, NPM = "python -m pytest -q", "cd web && npm run test"


@pytest.mark.parametrize(
    ("row", "whole", "subsets", "others"),
    [
        (
            PYTEST,
            [
                *(
                    "pytest",
                    "uv run pytest -x --tb=short",
                    ".venv/bin/python -m pytest -v 2>&1",
                    "(pytest .)",
                ),
                *("cd {root} && timeout 600 python3 -m pytest > out.txt", "CI=1 pytest && echo fine"),
                *(
                    "source .venv/bin/activate; pytest",
                    "set -o pipefail; pytest | tail -5",
                    "set -eo pipefail && pytest 2>&1 | tee log",
                    "pytest # all",
                ),
            ],
            ["pytest tests/test_a.py", "pytest -k cart", "pytest --co", "cd web && pytest"],
            [
                *(
                    "pytest | tail",
                    "pytest || true",
                    "pytest; echo $?",
                    "pytest &",
                    "! pytest",
                    "pytest\ntrue",
                ),
                *("git stash && pytest && git stash pop", "echo pytest", "true || pytest", "cd .. && pytest"),
                *(
                    "PYTEST_ADDOPTS=--co pytest",
                    "export PYTEST_ADDOPTS=--co; pytest",
                    "if pytest; then :; fi",
                ),
                *("pytest $(echo --co)", "./pytest", "pytest >o --lf", "cd $X && pytest"),
                *(
                    "set -o pipefail; pytest | tail || true",
                    "cd . && pytest 2>&1 | tail",
                    "echo `git stash` && pytest",
                ),
            ],
        ),
        (
            NPM,
            ["cd web && npm test", "cd web; pnpm test"],
            ["cd web && npm test -- a", "cd web && npm test -v"],
            ["npm test"],
        ),
        (
            "ruff check --no-fix .",
            ["ruff check", "uv run ruff check . && echo ok"],
            ["ruff check a.py"],
            ["ruff format ."],
        ),
        ("! grep -r BAD src", ["! grep -r BAD src"], [], ["grep -r BAD src"]),
    ],
)
def test_which_commands_count(repo, row, whole, subsets, others):
    set_checks(repo, f"tests | {row}", trusted=False)
    checks = load_check_policy(repo.project).checks

    def kind(command):
        found = credits(repo.project, checks, command.replace("{root}", str(repo.root)), Path(repo.root))
        return found[0].whole if found else None

    expected = dict.fromkeys(whole, True) | dict.fromkeys(subsets, False) | dict.fromkeys(others)
    # Whether a strange command is called a subset or nothing, it is never the whole check.
    assert {c: kind(c) for c in expected if c not in others} == {c: expected[c] for c in [*whole, *subsets]}
    assert [command for command in others if kind(command)] == []


def test_a_project_adds_spellings_and_a_mistake_in_them_is_named(repo):
    set_checks(repo, "tests | pytest", trusted=False)
    checks, file = load_check_policy(repo.project).checks, ".conductor/governance/evidence.md"
    repo.write(file, "| Command | Same as |\n|-|-|\n| `rtk` | The rest |\n")
    assert [each.whole for each in credits(repo.project, checks, "rtk pytest", repo.root)] == [True]
    repo.write(file, "| Command | Same |\n|-|-|\n")
    assert "evidence.md:1" in repo.run("lint").out


def test_an_edit_to_an_ignored_file_voids_the_run_too(agent):
    agent.edit(".gitignore", "local.conf\nreport.xml\n")
    agent.repo.write("local.conf", "on")
    agent.run("sh test.sh")
    agent.edit("local.conf", "off")
    assert (agent.stop("DONE"), len(noted())) == ({}, 2)
