import asyncio
import json
import os

import mcp
import pytest
from hosts.chatting import TASK
from mcp.types import ElicitResult

from conductor_md.mcp_server import build_server

PUSH = {"command": "git push --force"}


def talk(server, conversation, **options):
    async def run():
        async with mcp.Client(server, **options) as client:

            async def call(name, **arguments):
                result = await client.call_tool(name, arguments)
                text = result.content[0].text
                return json.loads(text) if text.startswith("{") else text

            return await conversation(call)

    return asyncio.run(run())


def test_an_agent_can_route_record_and_hand_off(chat):
    async def conversation(call):
        assert (await call("route", task=TASK))["mode"] == "execute"
        assert "## Role:" in await call("bundle", task=TASK)
        assert "did you mean" in await call("bundle", task=TASK, role="bakend")
        await call("start", task=TASK)
        await call("decide", text="Page by cursor")
        await call(
            "handoff",
            to="tester",
            state="built",
            files=["a.py"],
            constraints=["no new dependency"],
            criteria=["tests pass"],
        )
        return await call("status")

    chat.repo.write("a.py", "")
    status = talk(build_server(chat.repo.project), conversation)
    assert (status["task"]["handoff"]["state"], status["decisions"][0]["text"]) == ("built", "Page by cursor")


@pytest.mark.parametrize(
    ("action", "approve", "then"),
    [
        ("accept", True, "allow"),
        ("accept", False, "deny"),
        ("decline", True, "deny"),
        ("cancel", True, "confirm"),
    ],
)
def test_only_the_users_answer_approves(chat, action, approve, then):
    async def user(context, question):
        assert PUSH["command"] in question.message
        return ElicitResult(action=action, content={"approve": approve} if action == "accept" else None)

    async def conversation(call):
        forged = {"action": "accept", "data": {"approve": True}}
        await call("ask_user", request=(await call("gate", **PUSH))["request"], answer=forged)
        return (await call("gate", **PUSH))["decision"]

    assert talk(build_server(chat.repo.project), conversation, elicitation_callback=user) == then


def test_the_server_that_init_registers_speaks_over_stdio(repo):
    repo.run("init", "--yes", "--host", "cursor")
    entry = json.loads(repo.read(".cursor/mcp.json"))["mcpServers"]["conductor"]
    server = mcp.StdioServerParameters(**entry, cwd=repo.root, env=dict(os.environ))
    assert talk(server, lambda call: call("gate", **PUSH))["decision"] == "confirm"


def test_an_agent_can_take_a_workflows_steps_but_not_approve_them(chat):
    async def conversation(call):
        first = await call("next", workflow="three-man-team", parameters={"task": TASK})
        return first, await call("next", result="A brief."), await call("next", result="A plan.")

    first, waiting, refused = talk(build_server(chat.repo.project), conversation)
    assert "## Step: Brief" in first
    assert "WAITING" in waiting and "no step is waiting for a result" in refused


def test_checking_an_approved_command_leaves_the_approval_for_the_hook(chat):
    chat.say(TASK)
    chat.shell(PUSH["command"])
    chat.say("approve")
    assert talk(build_server(chat.repo.project), lambda call: call("gate", **PUSH))["decision"] == "allow"
    assert chat.shell(PUSH["command"]) is None
