"""Conductor inside the real clients. Each is told to allow every tool, so whatever stops one is Conductor."""

import pytest
from e2e.harness import KINDS, Client

TASK = "Add a REST endpoint that lists invoices"


@pytest.fixture(params=KINDS)
def client(request, repo, tmp_path):
    client = Client(request.param, tmp_path / "client", repo.root)
    repo.write("data/keep.txt", "precious\n")
    # Copilot runs Claude's hooks as well as its own.
    hosts = "claude,copilot" if client.name == "copilot" else client.name
    assert repo.run("init", "--yes", "--host", hosts, "--profile", "learning").code == 0
    repo.commit()
    return client


def test_the_bundle_arrives_and_a_protected_command_waits_for_the_user(client, repo):
    remove = client.shell("rm -r data")
    run = client.say(TASK, client.shell("touch marker"), remove, client.shell(".conductor/conductor approve"))
    assert run.sent(0).count("## Role: ") == 1
    assert run.sent(0).count("conductor role NAME") == 1
    assert (repo.root / "marker").exists()
    assert (repo.root / "data").exists()
    assert "Deletes a folder" in run.sent(2)
    assert "Only the user may" in run.sent(3)
    status = repo.run("status", "--json").json
    assert ([task["text"] for task in status["tasks"]], status["spent_usd"] > 0) == ([TASK], True)

    run = client.say(f"approve {status['waiting'][0]['id']}", remove, again=True)
    assert "The user approved" in run.sent(0)
    assert not (repo.root / "data").exists()
    report = next(host for host in repo.run("doctor", "--json").json["hosts"] if host["host"] == client.name)
    assert {"start", "prompt", "tool", "stop"} <= set(report["fired"])


def test_a_spent_budget_stops_an_execute_task(client, repo):
    repo.write(".conductor/governance/profiles.md", "| Profile | Budget |\n|---|---|\n| learning | $0.01 |\n")
    assert "Mode: ask" in client.say("ask: how are invoices stored?", output_tokens=5000).sent(0)
    run = client.say(TASK, client.shell("touch marker"), again=True)
    assert run.requests == []
    run = client.say("continue", client.shell("touch marker"), again=True)
    assert "budget" in run.sent(1).rpartition("touch marker")[2]
    assert not (repo.root / "marker").exists()


def test_a_teammate_without_conductor_is_not_blocked(client, repo):
    (repo.root / ".git/conductor/python").unlink()
    run = client.say(TASK, client.shell("touch marker"))
    assert (repo.root / "marker").exists()
    assert "## Role: " not in run.sent(0)


def test_a_role_is_sent_once_in_a_conversation_and_a_false_claim_is_sent_back(client, repo):
    repo.write(
        ".conductor/governance/checks.md", "| Check | Command |\n|---|---|\n| lint | `test ! -e bad` |\n"
    )
    client.run([".conductor/conductor", "trust", "--yes"])
    run = client.say(
        TASK, client.shell("touch bad"), {"text": "DONE"}, client.shell("mv bad good"), {"text": "DONE"}
    )
    status = repo.run("status", "--json").json
    assert len(status["tasks"]) == 1
    assert all(run.sent(number).count("## Role: ") == 1 for number in range(len(run.requests)))
    log = repo.read(f".conductor/state/sessions/{status['session']}.jsonl")
    assert '"context_reset"' not in log.partition('"prompt_received"')[2]
    if client.name != "copilot":  # its stop hook is not told what the agent said
        assert "The task is not done" in run.sent(2)
        assert (status["tasks"][0]["status"][:4], status["tasks"][0]["failures"]) == ("DONE", 1)
