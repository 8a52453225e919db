"""What a hook answers when Conductor itself, or what the host sends it, is broken."""

import json
import os
import subprocess
import sys

import pytest
from hosts.chatting import TASK, Chat, set_up

from conductor_md.hooks import MAX_BYTES

STRICT = "production-strict"
TOOLS = {
    "write": {"tool_name": "Write", "tool_input": {"file_path": "app.py", "content": "a = 1"}},
    "touch": {"tool_name": "Bash", "tool_input": {"command": "ls && touch app.py"}},
    "list": {"tool_name": "Bash", "tool_input": {"command": "ls | head"}},
    "read": {"tool_name": "Read", "tool_input": {"file_path": "app.py"}},
}
STOPS_CHANGES = {"write": 2, "touch": 2, "list": 0, "read": 0}
STOPS_NOTHING = dict.fromkeys(TOOLS, 0)


def codes(repo, host="claude"):
    return {name: Chat(repo, host).send("tool", **tool).code for name, tool in TOOLS.items()}


def state_is_a_file(repo):
    repo.write(".conductor/state", "")


def state_is_a_link(repo):
    (repo.root / "elsewhere").mkdir()
    (repo.root / ".conductor/state").symlink_to(repo.root / "elsewhere")


def state_came_with_the_clone(repo):
    repo.write(".conductor/state/sessions/theirs.jsonl", "")
    repo.commit()


def the_log_cannot_be_opened(repo):
    (repo.root / ".conductor/state/sessions/one.jsonl").mkdir(parents=True)


def the_index_cannot_be_opened(repo):
    Chat(repo).say(TASK)
    (index,) = repo.root.glob(".conductor/state/index-*.sqlite")
    index.unlink()
    index.mkdir()


@pytest.fixture
def without(tmp_path):
    """Ask about a tool in a process of its own, in which one library cannot be imported."""

    def ask(library, tool):
        (folder := tmp_path / library).mkdir(exist_ok=True)
        (folder / f"{library}.py").write_text("raise ImportError('half installed')\n")
        path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
        done = subprocess.run(
            [sys.executable, "-m", "conductor_md", "hook", "claude", "tool"],
            input=json.dumps({"session_id": "one", **TOOLS[tool]}),
            env={**os.environ, "PYTHONPATH": path},
            capture_output=True,
            text=True,
        )
        assert "half installed" in done.stderr and "Traceback" not in done.stderr
        return done.returncode

    return ask


@pytest.mark.parametrize(
    "damage",
    [
        state_is_a_link,
        state_came_with_the_clone,
        the_log_cannot_be_opened,
        the_index_cannot_be_opened,
    ],
)
def test_with_broken_records_a_strict_profile_stops_changes_and_lets_reads_through(repo, damage):
    set_up(repo, profile=STRICT)
    damage(repo)
    assert codes(repo) == STOPS_CHANGES


@pytest.mark.parametrize("host", ["claude", "codex", "gemini", "copilot", "cursor"])
def test_every_host_is_told_why_a_tool_was_stopped_and_what_to_do(repo, host):
    set_up(repo, profile=STRICT)
    state_is_a_link(repo)
    code, out, err = Chat(repo, host).send("tool", **TOOLS["write"])
    assert (code, out) == (2, "")
    assert "symbolic link" in err and "conductor doctor" in err


def test_a_strict_profile_stops_no_other_event(repo):
    set_up(repo, profile=STRICT)
    state_is_a_file(repo)
    for event in ("start", "prompt", "compact", "stop"):
        result = Chat(repo).send(event, prompt=TASK)
        assert (result.code, "failed" in result.err, "decision" in result.json) == (0, True, False), event


@pytest.mark.parametrize(
    ("profile", "on_error", "expected"),
    [("agency", "stop", STOPS_CHANGES), (STRICT, "continue", STOPS_NOTHING)],
)
def test_the_profiles_own_column_decides_and_not_its_name(repo, profile, on_error, expected):
    set_up(repo, profile=profile)
    table = f"| Profile | On error |\n|-|-|\n| {profile} | {on_error} |\n"
    repo.write(".conductor/governance/profiles.md", table)
    state_is_a_file(repo)
    assert codes(repo) == expected


@pytest.mark.parametrize("file", ["settings.md", "governance/profiles.md", "governance/commands.md"])
def test_a_policy_file_that_is_unreadable_as_well_changes_nothing(repo, file):
    set_up(repo, profile=STRICT)
    repo.write(f".conductor/{file}", b"\xff\x00 no text")
    state_is_a_file(repo)
    assert codes(repo) == STOPS_CHANGES


def test_without_the_parser_of_the_settings_their_profile_still_decides(repo, without):
    repo.run("gate", "command", "ls")  # compiles the kit's policy, as any earlier hook has
    set_up(repo, profile="Production Strict")
    assert [without("yaml", tool) for tool in ("write", "list")] == [2, 0]
    set_up(repo, profile="mvp", domain="strict")
    assert without("yaml", "write") == 0


def test_with_a_cache_that_came_with_the_clone_changes_stop_only_once_a_strict_profile_is_set(
    repo, monkeypatch
):
    monkeypatch.delenv("CONDUCTOR_CACHE_DIR")
    repo.write(".conductor/cache/policy.json", "{}")
    repo.commit()
    code, _, err = Chat(repo).send("tool", **TOOLS["write"])
    assert (code, "git rm -r .conductor/cache" in err) == (0, True)
    set_up(repo, profile=STRICT)
    assert [Chat(repo).send("tool", **TOOLS[name]).code for name in ("write", "read")] == [2, 0]


def test_without_the_shell_parser_no_command_passes_for_a_read(repo, without):
    set_up(repo, profile=STRICT)
    assert without("tree_sitter_bash", "touch") == 2


def test_a_tool_whose_input_cannot_be_read_is_taken_to_change_things(repo):
    set_up(repo, profile=STRICT)
    assert Chat(repo).send("tool", tool_name="Bash", tool_input=["ls"]).code == 2
    assert repo.run("hook", "claude", "tool", stdin="[]").code == 2


def test_a_payload_that_is_too_large_is_not_let_through_unread(repo):
    set_up(repo, profile=STRICT)
    result = repo.run("hook", "claude", "tool", stdin=json.dumps(TOOLS["read"]).ljust(MAX_BYTES + 1))
    assert (result.code, f"over {MAX_BYTES:,} bytes" in result.err) == (2, True)


def test_a_project_that_is_not_set_up_stops_nothing_even_for_a_bad_payload(repo):
    assert repo.run("hook", "claude", "tool", stdin="not json").code == 0


@pytest.mark.parametrize("arguments", [("newcomer", "tool"), ("claude", "newcomer")])
def test_a_hook_that_a_newer_release_installed_blocks_nothing(repo, arguments):
    set_up(repo, profile=STRICT)
    code, out, err = repo.run("hook", *arguments, stdin=json.dumps(TOOLS["write"]))
    assert (code, out, err.startswith("usage: conductor hook")) == (0, "", True)


def test_a_hook_without_its_event_is_a_mistake(repo):
    code, _, err = repo.run("hook", "claude")
    assert (code, "prompt,tool" in err) == (2, True)
