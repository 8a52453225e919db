"""How each host wants a hook to answer, and how to tell which one is calling.

Some hosts discard a reply that has one unknown key, so each shape holds only what its host knows.
"""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

Json = dict[str, Any]
_EVENT_NAMES = {"start": "SessionStart", "prompt": "UserPromptSubmit", "tool": "PreToolUse"}


class Reply(NamedTuple):
    """`context` is for the model and `warning` for the user.

    An `objection` refuses a prompt, stops a tool or, at the end of a turn, sends the agent back to work.
    With `ask`, the host puts the tool to the user instead.
    """

    context: str = ""
    warning: str = ""
    objection: str = ""
    ask: bool = False


class Dialect(NamedTuple):
    """`injects` are the events whose context reaches the model. `asks` tells, from a payload, whether the
    host will really prompt the user. With `replays_stop`, a blocked stop comes back as a prompt.
    `transcript` finds a session's usage log when the payload does not name it."""

    name: str
    render: Callable[[str, Reply], Json]
    injects: tuple[str, ...]
    asks: Callable[[Json], bool] = lambda _payload: False
    replays_stop: bool = False
    transcript: Callable[[str], str] = lambda _session: ""
    hides_compaction: bool = False


def _permission(reply: Reply) -> Json:
    return {"permissionDecision": "ask" if reply.ask else "deny", "permissionDecisionReason": reply.objection}


def _claude(event: str, reply: Reply) -> Json:
    inner: Json = {"additionalContext": reply.context} if reply.context else {}
    outer: Json = {"systemMessage": reply.warning} if reply.warning else {}
    if reply.objection and event == "tool":
        inner = _permission(reply)
    elif reply.objection:
        return outer | {"decision": "block", "reason": reply.objection}
    return outer | ({"hookSpecificOutput": {"hookEventName": _EVENT_NAMES[event], **inner}} if inner else {})


def _gemini(event: str, reply: Reply) -> Json:
    if reply.objection and event == "tool":
        return {"decision": "deny", "reason": reply.objection}
    answer = _claude(event, reply)
    if event == "prompt" and "hookSpecificOutput" in answer:
        answer["hookSpecificOutput"]["hookEventName"] = "BeforeAgent"
    return answer


def _copilot(event: str, reply: Reply) -> Json:
    if reply.objection:
        return _permission(reply) if event == "tool" else {"decision": "block", "reason": reply.objection}
    return {"additionalContext": reply.context} if reply.context else {}


def _vscode(event: str, reply: Reply) -> Json:
    if reply.objection and event == "prompt":
        return {"continue": False, "stopReason": reply.objection}
    if reply.objection and event == "stop":
        return {"hookSpecificOutput": {"hookEventName": "Stop", **_claude(event, reply)}}
    return _claude(event, reply)


def _cursor(event: str, reply: Reply) -> Json:
    if event == "prompt" and (said := reply.objection or reply.warning):
        return {"continue": not reply.objection, "user_message": said}
    if reply.objection and event == "tool":
        told = dict.fromkeys(("user_message", "agent_message"), reply.objection)
        return {"permission": "ask" if reply.ask else "deny", **told}
    if reply.objection:
        return {"followup_message": reply.objection}
    return {"additional_context": reply.context} if reply.context else {}


def _claude_asks(payload: Json) -> bool:
    # In its other modes nobody may be there to answer.
    return payload.get("permission_mode", "default") in ("default", "manual", "acceptEdits", "plan")


def _cursor_asks(payload: Json) -> bool:
    return payload.get("hook_event_name") == "beforeShellExecution"


def _copilot_transcript(session: str) -> str:
    home = os.environ.get("COPILOT_HOME") or os.path.expanduser("~/.copilot")
    return os.path.join(home, "session-state", os.path.basename(session), "events.jsonl")


DIALECTS = {
    dialect.name: dialect
    for dialect in (
        Dialect("claude", _claude, ("start", "prompt", "tool"), _claude_asks),
        Dialect("codex", _claude, ("start", "prompt")),
        # Its PreCompress hook fires before every model call, whether or not anything is compressed.
        Dialect("gemini", _gemini, ("start", "prompt"), replays_stop=True, hides_compaction=True),
        Dialect("copilot", _copilot, ("start", "prompt"), lambda _payload: True, True, _copilot_transcript),
        Dialect("vscode", _vscode, ("start",), lambda _payload: True),
        Dialect("cursor", _cursor, ("start",), _cursor_asks, replays_stop=True),
    )
}


def caller(named: str, payload: Json) -> Dialect:
    """Who is calling a hook that was installed for *named*: hosts also run each other's files."""
    if "cursor_version" in payload:
        return DIALECTS["cursor"]
    if named == "claude" and "timestamp" in payload and "prompt_id" not in payload:
        is_cli = "COPILOT_CLI" in os.environ or "transcript_path" not in payload or "stop_reason" in payload
        return DIALECTS["copilot" if is_cli else "vscode"]
    if named == "copilot" and ("hook_event_name" in payload or "hookEventName" in payload):
        return DIALECTS["vscode"]
    return DIALECTS[named]
