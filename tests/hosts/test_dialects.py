import json

import pytest
from hosts.chatting import TASK
from support import CHECKOUT

from conductor_md.hosts.payloads import read_call

PUSH = "git push --force"


def samples(name):
    lines = (CHECKOUT / "tests/samples" / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return [payload.get("stdin", payload) for payload in map(json.loads, lines)]


def send(repo, host, event, payload):
    result = repo.run("hook", host, event, stdin=json.dumps(payload | {"cwd": str(repo.root)}))
    assert (result.code, result.err) == (0, "")
    return result.json if result.out else {}


def shape(reply):
    return sorted([*reply, *reply.get("hookSpecificOutput", ())])


NESTED = ["additionalContext", "hookEventName", "hookSpecificOutput"]
DENY = ["permissionDecision", "permissionDecisionReason"]


@pytest.mark.parametrize(
    ("host", "name", "injects", "denies"),
    [
        ("claude", "claude-hooks", NESTED, [*NESTED[1:], *DENY]),
        ("codex", "codex-hooks", NESTED, [*NESTED[1:], *DENY]),
        ("gemini", "gemini-hooks", NESTED, ["decision", "reason"]),
        ("copilot", "copilot-hooks", NESTED[:1], DENY),
        ("claude", "copilot-hooks-via-claude-settings", NESTED[:1], DENY),
    ],
)
def test_each_client_is_answered_in_exactly_its_own_shape(chat, host, name, injects, denies):
    payloads = samples(name)
    assert shape(send(chat.repo, host, "prompt", payloads[1])) == injects
    assert chat.repo.run("status", "--json").json["task"]["text"] == "Add a health endpoint"
    shell = next(json.dumps(p) for p in payloads if "touch marker" in json.dumps(p))
    assert shape(send(chat.repo, host, "tool", json.loads(shell.replace("touch marker", PUSH)))) == denies
    writes = {path.rpartition("/")[2] for payload in payloads for path in read_call(payload).writes}
    assert "b.txt" in writes


def test_codex_is_never_asked_since_it_would_run_the_tool(chat):
    payload = {"tool_name": "Bash", "tool_input": {"command": PUSH}}
    assert send(chat.repo, "codex", "tool", payload)["hookSpecificOutput"]["permissionDecision"] == "deny"


def test_copilot_running_both_files_is_answered_once(chat):
    own, borrowed = samples("copilot-hooks")[1], samples("copilot-hooks-via-claude-settings")[1]
    borrowed["session_id"] = own["sessionId"]
    replies = [send(chat.repo, "claude", "prompt", borrowed), send(chat.repo, "copilot", "prompt", own)]
    assert list(map(bool, replies)) == [True, False]
    assert (
        send(chat.repo, "claude", "tool", borrowed | {"tool_name": "Bash", "tool_input": {"command": PUSH}})
        == {}
    )


def test_cursor_records_the_task_and_asks_only_from_its_shell_event(chat):
    base = {"conversation_id": "one", "generation_id": "g", "cursor_version": "3"}
    assert shape(send(chat.repo, "cursor", "start", base)) == ["additional_context"]
    assert send(chat.repo, "cursor", "prompt", base | {"prompt": TASK}) == {}
    assert chat.status["task"]["text"] == TASK
    shell = base | {"hook_event_name": "beforeShellExecution", "command": PUSH}
    assert send(chat.repo, "cursor", "tool", shell)["permission"] == "ask"
    write = base | {
        "conversation_id": "two",
        "tool_name": "Delete",
        "tool_input": {"path": ".cursor/hooks.json"},
    }
    assert send(chat.repo, "claude", "tool", write)["permission"] == "deny"


def test_vs_code_is_told_from_the_copilot_client(chat):
    edits = {"replacements": [{"filePath": "a.py"}, {"filePath": ".github/hooks/conductor.json"}]}
    payload = {
        "hookEventName": "PreToolUse",
        "tool_name": "multi_replace_string_in_file",
        "tool_input": edits,
    }
    assert send(chat.repo, "copilot", "tool", payload)["hookSpecificOutput"]["permissionDecision"] == "ask"


@pytest.mark.parametrize(
    ("name", "arguments", "command", "writes"),
    [
        ("apply_patch", {"command": "*** Update File: a\n*** Move to: b\n+*** Add File: c"}, "", ("a", "b")),
        ("PowerShell", {"command": "rd x"}, "rd x", ()),
        ("shell", {"command": ["rm", "a b"]}, "rm 'a b'", ()),
        ("write_bash", {"input": "rm a"}, "rm a", ()),
        ("str_replace_editor", {"command": "view", "path": "a"}, "", ()),
        ("mcp__files__move_file", {"source": "a", "destination": "b"}, "", ("a", "b")),
        ("edit", '{"path": "a"}', "", ("a",)),
        ("Grep", {"path": "a"}, "", ()),
    ],
)
def test_a_tool_is_read_by_its_name_and_arguments(name, arguments, command, writes):
    call = read_call({"tool_name": name, "tool_input": arguments})
    assert (call.command, call.writes) == (command, writes)
