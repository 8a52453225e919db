"""Giving a step to the Anthropic API: a tool loop behind the gates. Importing this takes seconds."""

import json
import time
from typing import Any

import anthropic
from anthropic.types import Message

from conductor_md.hosts.usage import Tokens, call_line
from conductor_md.project.errors import ConductorError
from conductor_md.project.files import write_atomically
from conductor_md.runner.assignment import hold, stop_for
from conductor_md.runner.executors import API, Executors, Job, Reply, charge
from conductor_md.runner.model import Stop
from conductor_md.runner.prompt import say
from conductor_md.runner.tools import Stopped, Tools, project_tools
from conductor_md.workspace import Workspace

CALL_SECONDS = 600
Block = dict[str, Any]
_CACHED = {"cache_control": {"type": "ephemeral"}}
_HALTS = ("budget", "incident", "loop")


class Unavailable(ConductorError):
    """The API gave no reply, after the SDK's own retries."""


class Model:
    """One client for the tool loop and for single questions. Every reply is charged, usable or not."""

    def __init__(self, policy: Executors) -> None:
        self._policy = policy
        self._client = anthropic.Anthropic(max_retries=policy.limits["retries"])
        if not (self._client.api_key or self._client.auth_token or self._client.credentials):
            raise ConductorError("the API needs a key: set ANTHROPIC_API_KEY, or use an agent program")

    def ask(self, workspace: Workspace, task: str | None, tier: str, **request: Any) -> Message:
        model, limits = self._policy.model(workspace, API, tier), self._policy.limits
        request.setdefault("timeout", CALL_SECONDS)
        try:
            reply: Message = self._client.messages.create(
                model=model, max_tokens=limits["reply-tokens"], **request
            )
        except anthropic.APIError as error:
            raise Unavailable(f"the API gave no reply: {error.message[:500]}") from None
        used = reply.usage
        cached = used.cache_read_input_tokens or 0, used.cache_creation_input_tokens or 0
        charge(workspace, task, API, model, Tokens(used.input_tokens, used.output_tokens, *cached))
        return reply

    def complete(self, workspace: Workspace, prompt: str, tier: str) -> str:
        messages, text = [_said("user", prompt)], ""
        for _ in range(self._policy.limits["turns"]):
            reply = self.ask(workspace, None, tier, messages=messages)
            text += (part := _text(reply))
            if reply.stop_reason in ("end_turn", "stop_sequence"):
                return text
            if reply.stop_reason != "max_tokens" or not part.strip():
                break
            messages += [_said("assistant", part), _said("user", say(workspace, "cut off"))]
        raise ConductorError(f"the model gave no whole answer ({reply.stop_reason})")


class Api:
    def __init__(self, workspace: Workspace, policy: Executors) -> None:
        self._model, self._limits, self._own = Model(policy), policy.limits, project_tools(workspace.project)

    def __call__(self, job: Job) -> Reply:
        """A conversation that a gate or the API stops is kept, and goes on from there next time."""
        kept = job.scratch.with_suffix(".json")
        saved = json.loads(kept.read_bytes()) if kept.exists() else {}
        kept.unlink(missing_ok=True)
        messages = saved["messages"] if saved.get("v") == 1 else [_said("user", job.prompt)]
        talk = _Talk(job, self._model, Tools(job, self._limits, self._own), messages)
        try:
            reply = talk.run(self._limits["turns"], self._limits["seconds"])
        except Unavailable as error:
            reply = Reply(stop=Stop("BLOCKED", str(error)))
        if reply.stop and len(messages) > 1:
            write_atomically(kept, json.dumps({"v": 1, "messages": messages}))
        return reply


class _Talk:
    def __init__(self, job: Job, model: Model, tools: Tools, messages: list[Block]) -> None:
        self._job, self._model, self._tools, self._messages = job, model, tools, messages
        self._offered = {tool.__name__: (tool, anthropic.beta_tool(tool)) for tool in tools.offered()}

    def run(self, turns: int, seconds: int) -> Reply:
        job, messages, text = self._job, self._messages, ""
        deadline = time.monotonic() + seconds
        for _ in range(turns):
            if stop := self._answer_calls() or hold(job.workspace, job.task):
                return Reply(stop=stop)
            if (left := deadline - time.monotonic()) <= 0:
                return Reply(problem=f"stopped at its limit of {seconds} s")
            reply = self._model.ask(
                job.workspace, job.task, job.tier, timeout=min(left, CALL_SECONDS), **self._request()
            )
            if said := _text(reply):
                job.show(said)
            if reply.stop_reason in ("end_turn", "stop_sequence"):
                return Reply(text + said)
            if reply.stop_reason == "max_tokens":
                # A call that was cut off may have half its arguments, so none of this reply's is made.
                calling = any(block.type == "tool_use" for block in reply.content)
                text = "" if calling else text + said
                again = say(job.workspace, "call cut off" if calling else "cut off")
                messages += [_said("assistant", said.strip() or "..."), _said("user", again)]
            elif reply.stop_reason in ("tool_use", "pause_turn"):
                text, blocks = "", [block.to_dict(exclude_none=True) for block in reply.content]
                messages.append({"role": "assistant", "content": [b for b in blocks if b.get("text") != ""]})
            else:
                return Reply(problem=f"the model stopped without a result ({reply.stop_reason})")
        return Reply(problem=f"stopped at its limit of {turns} turns")

    def _request(self) -> dict[str, Any]:
        """Cache marks follow the tools with the system prompt, and the conversation so far."""
        *earlier, last = self._messages
        marked = last | {"content": [*last["content"][:-1], last["content"][-1] | _CACHED]}
        system = [{"type": "text", "text": say(self._job.workspace, "unattended"), **_CACHED}]
        tools = [described.to_dict() for _, described in self._offered.values()]
        return {"system": system, "messages": [*earlier, marked], "tools": tools or anthropic.omit}

    def _answer_calls(self) -> Stop | None:
        """Make the calls of the last reply that have no result yet."""
        messages, job = self._messages, self._job
        asked: list[Block] = next((m["content"] for m in reversed(messages) if m["role"] == "assistant"), [])
        if not (calls := [block for block in asked if block["type"] == "tool_use"]):
            return None
        if messages[-1]["role"] == "assistant":
            messages.append({"role": "user", "content": []})
        results = messages[-1]["content"]
        for call in calls[len(results) :]:
            if stop := hold(job.workspace, job.task):
                return stop
            job.show(call_line(call["name"], call["input"]))
            try:
                output, failed = self._make(call), False
            except Stopped as stopped:
                decision = stopped.decision
                # A step can keep within its grant by itself; the other confirmations are the user's.
                if decision.gate in _HALTS or (
                    decision.decision == "confirm" and decision.gate != "authority"
                ):
                    return stop_for(decision)
                output, failed = f"Not allowed. {decision.reason}", True
            except Exception as error:  # noqa: BLE001 (a project's tool may raise anything; the model is told)
                output, failed = f"{error.__cause__ or error}", True
            content = self._tools.shorten(output) or "(no output)"
            results.append(
                {"type": "tool_result", "tool_use_id": call["id"], "content": content, "is_error": failed}
            )
        return None

    def _make(self, call: Block) -> str:
        if call["name"] not in self._offered:
            raise ConductorError(f"this step has no tool {call['name']!r}")
        tool, described = self._offered[call["name"]]
        self._tools.clear(tool, call["input"])
        return str(described.call(call["input"]))


def _said(role: str, text: str) -> Block:
    return {"role": role, "content": [{"type": "text", "text": text}]}


def _text(reply: Message) -> str:
    return "".join(block.text for block in reply.content if block.type == "text")
