"""Refusals in VS Code and Cursor, in the shapes that their vendors' docs give."""

import json
import sys

import pytest
from hosts.chatting import TASK, Chat, set_up

VS_CODE = {"hook_event_name": "any", "timestamp": "2026-01-01T00:00:00Z"}
CURSOR = {"cursor_version": "3"}


@pytest.fixture
def spent(repo, tmp_path):
    """A session whose budget is used up."""
    set_up(repo, profile="learning")
    message = {"id": "m1", "model": "claude-sonnet-4-5", "usage": {"output_tokens": 2_000_000}}
    (transcript := tmp_path / "t.jsonl").write_text(
        json.dumps({"type": "assistant", "message": message}) + "\n"
    )
    Chat(repo).stop(transcript_path=str(transcript))
    return repo


@pytest.mark.parametrize(
    ("host", "fields", "key"), [("copilot", VS_CODE, "stopReason"), ("cursor", CURSOR, "user_message")]
)
def test_a_prompt_over_the_budget_is_refused_with_the_reason(spent, host, fields, key):
    reply = Chat(spent, host).reply("prompt", prompt=TASK, **fields)
    assert "budget" in reply.pop(key)
    assert reply == {"continue": False}


def test_a_failure_is_shown_in_cursor_and_lets_the_prompt_through(chat):
    chat.repo.write(".conductor/state/sessions/old.jsonl", "")
    chat.repo.commit()  # logs that git tracks are refused
    reply = Chat(chat.repo, "cursor").send("prompt", prompt=TASK, **CURSOR).json
    assert "conductor doctor" in reply.pop("user_message")
    assert reply == {"continue": True}


def test_a_false_claim_sends_vs_code_back_to_work(chat):
    repo, editor = chat.repo, Chat(chat.repo, "copilot")
    lint = f'"{sys.executable}" -c "import os; raise SystemExit(len(os.listdir()) > 2)"'
    repo.write(".conductor/governance/checks.md", f"| Check | Command |\n|---|---|\n| lint | `{lint}` |\n")
    repo.run("trust", "--yes")
    repo.commit()
    editor.say(TASK, **VS_CODE)
    editor.tool("create_file", {"filePath": "app.py"}, **VS_CODE)
    repo.write("app.py", "bad = 1\n")
    reply = editor.stop("DONE", **VS_CODE)["hookSpecificOutput"]
    assert (reply["hookEventName"], reply["decision"]) == ("Stop", "block")
    assert "lint" in reply["reason"]


@pytest.mark.parametrize(("profile", "code"), [("mvp", 0), ("production-strict", 2)])
def test_a_tool_whose_input_cannot_be_read_is_reported_and_a_strict_profile_stops_it(repo, profile, code):
    set_up(repo, profile=profile)
    result = Chat(repo).send("tool", tool_name="Bash", tool_input=["git", "push", "--force"])
    assert (result.code, "the tool's input is not a JSON object" in result.err) == (code, True)
