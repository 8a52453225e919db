"""What agent programs print, read line by line into progress, a result and token counts."""

import json
from typing import Any

from conductor_md.usage.prices import Tokens

MAX_CHARS = 1_000_000


class Stream:
    """`usage` holds a model, its tokens, and its dollars if the program tells them."""

    def __init__(self, output: str, model: str) -> None:
        self._output, self.model = output, model
        self.result = self.error = ""
        self.out_of_turns = False
        self.usage: list[tuple[str, Tokens, float | None]] = []

    def read(self, line: str) -> str:
        """Take in one line, and return what to show the user of it."""
        if self._output == "text":
            self.result = (self.result + line)[-MAX_CHARS:]
            return line.rstrip()
        try:
            return str(getattr(self, f"_{self._output}")(json.loads(line)))
        except (ValueError, LookupError, TypeError, AttributeError):
            return line.rstrip()[:200]  # a notice, or an event of a later release

    def _claude(self, event: dict[str, Any]) -> str:
        if event["type"] == "assistant":
            blocks = event["message"]["content"]
            said = (
                call_line(b["name"], b["input"]) if b["type"] == "tool_use" else b.get("text") for b in blocks
            )
            return "\n".join(filter(None, said))
        if event["type"] == "result":
            self.result, self.out_of_turns = event.get("result") or "", event["subtype"] == "error_max_turns"
            self.error = (self.result or event["subtype"]) if event["is_error"] else ""
            keys = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
            self.usage = [
                (model, Tokens(*(used.get(key, 0) for key in keys)), used.get("costUSD"))
                for model, used in event["modelUsage"].items()
            ]
        return ""

    def _codex(self, event: dict[str, Any]) -> str:
        item = event.get("item", {})
        if event["type"] == "turn.completed":
            used = event["usage"]
            self._count(self.model, used["input_tokens"], used["output_tokens"], used["cached_input_tokens"])
        elif event["type"] == "turn.failed":
            self.error = event["error"]["message"]
        elif event["type"] == "item.completed" and item["type"] == "agent_message":
            self.result = str(item["text"])
            return self.result
        elif event["type"] == "item.started":
            return call_line(item["type"], {"command": item.get("command") or item.get("changes", "")})
        return ""

    def _gemini(self, event: dict[str, Any]) -> str:
        if event["type"] == "message" and event["role"] == "assistant":
            self.result += event["content"]
            return str(event["content"])
        if event["type"] == "tool_use":
            self.result = ""  # the result is what it says after its last call
            return call_line(event["tool_name"], event["parameters"])
        if event["type"] == "result":
            self.error = event.get("error", {}).get("message", "")
            for model, used in event["stats"]["models"].items():
                # The total is the only figure that includes the thoughts.
                output = used["total_tokens"] - used["input_tokens"]
                self._count(model, used["input_tokens"], output, used["cached"])
        return ""

    def _count(self, model: str, prompt: int, output: int, cached: int) -> None:
        self.usage.append((model, Tokens(max(prompt - cached, 0), max(output, 0), cached), None))


def call_line(name: str, arguments: dict[str, Any]) -> str:
    return f"{name} {' '.join(str(next(iter(arguments.values()), '')).split())[:100]}".strip()
