"""Codex. It reads files through its shell, so every tool meets the gate."""

import json
import os
from contextlib import suppress

from conductor_md.hosts import claude
from conductor_md.hosts.base import Dialect, HookCommand, Hooks, Host, Outcome
from conductor_md.hosts.usage import (
    Json,
    ModelCall,
    Stream,
    UsageLog,
    call_line,
    less_cache,
    model_call,
    token_counts,
)

_TAIL_BYTES = 2_000_000


def _outcome(payload: Json) -> Outcome:
    """Its payload has only the command's output. The exit code is in the rollout file by then."""
    id, path = str(payload.get("tool_use_id")), str(payload.get("transcript_path"))
    for line in reversed(_last_lines(path)):
        if b'"CommandExecution"' in line:
            with suppress(ValueError, LookupError, TypeError):
                item = json.loads(line)["payload"]["item"]
                if item["id"] == id and type(item["exit_code"]) is int:
                    return Outcome(item["exit_code"])
    return Outcome()


def _last_lines(path: str) -> list[bytes]:
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            file.seek(max(0, os.path.getsize(path) - _TAIL_BYTES))
            return file.read().split(b"\n")
    return []


def _entry(command: HookCommand) -> Json:
    handler: Json = {"type": "command", "command": command.posix(""), "commandWindows": command.portable}
    handler["timeout"] = command.seconds
    if command.event in ("SessionStart", "UserPromptSubmit"):
        handler["additionalContextLimit"] = 0
    return {"hooks": [handler]}


def _read_usage(line: Json, notes: Json) -> ModelCall | None:
    payload = line["payload"]
    if line["type"] == "turn_context":
        notes["model"] = str(payload["model"])[:200]
        return None
    if line["type"] == "token_usage_record":
        notes["records"] = True
        id, usage = payload.get("response_id"), payload["usage"]
    elif payload["type"] == "token_count":
        # Older releases write only these. One that is repeated or replayed has the same running total.
        id, usage = f"total {payload['info']['total_token_usage']}", payload["info"]["last_token_usage"]
    else:
        return None
    names = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
    return model_call(line, id, notes | payload, less_cache(*token_counts(usage, *names)))


def _read_event(stream: Stream, event: Json) -> str:
    item = event.get("item", {})
    if event["type"] == "turn.completed":
        used = event["usage"]
        stream.count(stream.model, used["input_tokens"], used["output_tokens"], used["cached_input_tokens"])
    elif event["type"] == "turn.failed":
        stream.error = event["error"]["message"]
    elif event["type"] == "item.completed" and item["type"] == "agent_message":
        stream.result = str(item["text"])
        return stream.result
    elif event["type"] == "item.started":
        return call_line(item["type"], {"command": item.get("command") or item.get("changes", "")})
    return ""


HOST = Host(
    "codex",
    "Codex",
    signs=(".codex",),
    instructions="AGENTS.md",
    next_step="restart it, trust the project and accept the hooks in /hooks, or it skips them",
    variables=("CODEX_THREAD_ID", "CODEX_SANDBOX"),
    reads=("AGENTS.override.md",),
    hooks=Hooks(".codex/hooks.json", claude.CORE_EVENTS | {"PostToolUse": "ran"}, _entry),
    dialects=(Dialect("codex", claude.render, ("start", "prompt"), outcome=_outcome),),
    usage=UsageLog((b"token_usage", b'"turn_context"'), _read_usage),
    stream=_read_event,
)
