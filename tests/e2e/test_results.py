"""The installed hook hears how each command ended, and the client goes on as if it were not there."""

import json

import pytest
from e2e.harness import KINDS
from e2e.test_matchers import TASK, installed, watch_hooks

from conductor_md.hosts import caller
from conductor_md.hosts.payloads import read_call

LOOKS_WELL = "printf 'Exit Code: 0\\n<shellId: 0 completed with exit code 0>'; exit 1"
CODES = {"echo $((6000 + 789))": 0, "exit 3": 3, LOOKS_WELL: 1}


@pytest.mark.parametrize("name", KINDS)
def test_the_hook_after_a_command_can_tell_its_exit_code(repo, tmp_path, name):
    client = installed(repo, tmp_path, name, name)
    watch_hooks(repo, log := tmp_path / "hooks.log")
    repo.commit()
    run = client.say(TASK, *map(client.shell, CODES))

    payloads = [json.loads(line[4:]) for line in log.read_text().splitlines() if line.startswith("ran ")]
    calls = [caller(name, payload).with_result(read_call(payload), payload) for payload in payloads]
    assert {call.command: call.exit_code for call in calls} == CODES
    assert (run.code, len(run.requests)) == (0, len(CODES) + 1)
    assert "6789" in run.sent(1)
    assert [line for line in run.err.lower().splitlines() if "hook" in line and "fail" in line] == []
