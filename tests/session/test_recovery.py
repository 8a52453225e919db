"""The log when its files are deleted or edited, or its index cannot be written."""

import json
import os
import subprocess
import sys

import pytest

from conductor_md import Conductor

INDEX = ".conductor/state/index-1.sqlite"
ON_A_FULL_DISK = """
import resource, sys
from conductor_md.cli import main
before = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))
code = main(sys.argv[1:])
resource.setrlimit(resource.RLIMIT_FSIZE, before)
sys.exit(code)
"""

posix = pytest.mark.skipif(os.name == "nt", reason="needs a limit on file size, or to delete an open file")


def decide(repo, text, session="s"):
    assert repo.run("decide", text, "--session", session).code == 0
    return repo.root / f".conductor/state/sessions/{session}.jsonl"


def decisions(output):
    return [decision["text"] for decision in json.loads(output)["decisions"]]


def test_deleting_the_latest_log_forgets_it_and_makes_the_one_before_the_latest(repo):
    decide(repo, "keep this", "earlier")
    decide(repo, "forget this", "later").unlink()
    assert repo.run("status", "--json").json["session"] == "earlier"
    assert [session["id"] for session in repo.run("session", "--json").json] == ["earlier"]
    assert repo.run("log", "--verify").code == 0


@posix
def test_a_running_program_follows_the_index_when_it_is_deleted_and_rebuilt(repo):
    running = Conductor.load(session="s")
    running.decide("first")
    (repo.root / INDEX).unlink()
    running.decide("second")
    decide(repo, "third")
    running.decide("fourth")
    assert decisions(repo.run("status", "--json").out) == ["first", "second", "third", "fourth"]
    assert running.verify_log() == []


def test_an_index_that_cannot_be_opened_stops_writing_but_not_reading(repo):
    log = decide(repo, "first")
    before = log.read_bytes()
    (repo.root / INDEX).unlink()
    (repo.root / INDEX).mkdir()
    assert decisions(repo.run("status", "--json").out) == ["first"]
    refused = repo.run("decide", "second")
    assert (refused.code, "the logs are unharmed" in refused.err) == (2, True)
    assert log.read_bytes() == before


@posix
@pytest.mark.parametrize("index", ["behind", "deleted"])
def test_on_a_full_disk_every_event_can_still_be_read(repo, index):
    decide(repo, "first")
    behind = (repo.root / INDEX).read_bytes()
    log = decide(repo, "second")
    log.write_bytes(before := log.read_bytes() + b'{"v":1,"seq":')
    repo.write(INDEX, behind)
    if index == "deleted":
        (repo.root / INDEX).unlink()
    command = [sys.executable, "-c", ON_A_FULL_DISK, "status", "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert decisions(done.stdout) == ["first", "second"]
    assert log.read_bytes() == before


def test_an_event_with_a_field_of_the_wrong_type_is_reported_and_the_rest_is_read(repo):
    decide(repo, "first")
    log = decide(repo, "second")
    log.write_bytes(log.read_bytes().replace(b'"seq":2,', b'"seq":"2",'))
    assert "s.jsonl:2: this line is not an event" in repo.run("log", "--verify").out
    assert decisions(repo.run("status", "--json").out) == ["second"]


def test_a_log_that_lost_an_incidents_opening_still_opens_and_the_loss_is_reported(repo):
    conductor = Conductor.load(session="s")
    conductor.resolve_incident(conductor.open_incident("the site is down"))
    log = decide(repo, "add a health check")
    lines = log.read_bytes().splitlines(keepends=True)
    log.write_bytes(b"".join(line for line in lines if b"incident_opened" not in line))
    status = repo.run("status", "--json")
    assert (decisions(status.out), status.json["waiting"]) == (["add a health check"], [])
    assert "lines were removed or replaced" in repo.run("log", "--verify").out


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"seq":2,', b'"seq":99999999999999999999,'),
        (b'"task":"t', b'"task":["t"],"was":"t'),
        (b'"at":"', b'"at":"\\ud800'),
    ],
)
def test_an_edit_that_the_index_cannot_hold_is_reported_like_any_other(repo, old, new):
    repo.run("start", "plan: a footer", "--session", "s")
    log = repo.root / ".conductor/state/sessions/s.jsonl"
    log.write_bytes(log.read_bytes().replace(old, new, 1))
    result = repo.run("log", "--verify")
    assert (result.code, result.out.splitlines()[-1]) == (1, "The hash chain is broken.")
