"""A client that misread the tool hooks' matcher would skip the gates without a word."""

import json
import re
import shlex

import pytest
from e2e.harness import Client

from conductor_md.hosts import HOSTS

TASK = "Add a REST endpoint that lists invoices"
PROTECTED = ".conductor/governance/profiles.md"
# The tool that writes a new file, with its words for the path and the text.
WRITES = {
    "claude": ("Write", "file_path", "content"),
    "gemini": ("write_file", "file_path", "content"),
    "copilot": ("create", "path", "file_text"),
}
# A client offers some tools only with certain models or settings.
VARIANTS = {
    "claude": [{}, {"ENABLE_TOOL_SEARCH": "false", "CLAUDE_CODE_ENABLE_TASKS": "0"}],
    "gemini": [{}],
    "copilot": [{}, {"COPILOT_MODEL": "gpt-5.2-codex"}],
}
ONLINE_ONLY = {"copilot": {"web_fetch"}}


def installed(repo, tmp_path, name, host):
    client = Client(name, tmp_path / "client", repo.root)
    repo.write("data/keep.txt", "precious\n")
    assert repo.run("init", "--yes", "--host", host, "--profile", "learning").code == 0
    if name == "claude":  # it offers Grep and Glob only when they are asked for
        tools = ",".join(["Bash", "Write", *spared(repo, "claude")])
        client.kind = client.kind._replace(flags=f"--tools {tools} {client.kind.flags}")
    return client


def spared(repo, host):
    hooks = HOSTS[host].hooks
    event = next(name for name, ours in hooks.events.items() if ours == "tool")
    return re.findall(r"\w+", json.loads(repo.read(hooks.file))["hooks"][event][0]["matcher"])


def watch_hooks(repo, log):
    """Have the launcher note each event. Returns a function that lists an event's tools, in order."""
    launcher = repo.root / ".conductor/conductor"
    real = launcher.rename(launcher.with_name("launcher"))
    launcher.write_text(
        f"""payload=$(cat)
        printf '%s %s\\n' "$3" "$payload" >>{shlex.quote(str(log))}
        printf %s "$payload" | sh {shlex.quote(str(real))} "$@"
        """
    )

    def tools(event):
        lines = (line.partition(" ") for line in log.read_text().splitlines())
        payloads = (json.loads(payload) for name, _, payload in lines if name == event)
        return [payload.get("tool_name") or payload["toolName"] for payload in payloads]

    return tools


def reads(client):
    path, search = str(client.project / "data/keep.txt"), {"pattern": "prec.ous"}
    calls = {
        "claude": {"Read": {"file_path": path}, "Grep": search, "Glob": {"pattern": "data/*"}},
        "gemini": {"read_file": {"file_path": path}, "grep_search": search, "glob": {"pattern": "data/*"}},
        "copilot": {"view": {"path": path}, "grep": search, "glob": {"pattern": "data/*"}},
    }
    return [{"tool": tool, "input": arguments} for tool, arguments in calls[client.name].items()]


def write(client, name):
    tool, path, text = WRITES[client.name]
    return {"tool": tool, "input": {path: str(client.project / name), text: "new\n"}}


@pytest.mark.parametrize(
    ("name", "host", "gated", "ran"),
    [
        ("claude", "claude", ["Bash", "Write"], ["Bash", "Write"]),
        ("gemini", "gemini", ["run_shell_command", "write_file"], ["run_shell_command", "write_file"]),
        ("copilot", "copilot", ["bash", "create"], ["bash", "create"]),
        ("copilot", "claude", ["Bash", "Write"], ["Bash", "Write"]),
    ],
    ids=["claude", "gemini", "copilot", "copilot with Claude's file"],
)
def test_commands_and_writes_meet_the_hooks_and_reads_start_none(repo, tmp_path, name, host, gated, ran):
    client = installed(repo, tmp_path, name, host)
    tools = watch_hooks(repo, tmp_path / "hooks.log")
    repo.commit()
    allowed = [client.shell("touch marker"), write(client, "notes.txt")]
    stopped = [client.shell("rm -r data"), write(client, PROTECTED)]
    run = client.say(TASK, *reads(client), *allowed, *stopped)

    assert "precious" in run.sent(1)
    assert run.sent(1).count("keep.txt") < run.sent(2).count("keep.txt") < run.sent(3).count("keep.txt")
    assert (tools("tool"), tools("ran")) == (gated * 2, ran)
    assert [(repo.root / path).exists() for path in ("marker", "notes.txt", "data")] == [True] * 3
    assert not (repo.root / PROTECTED).exists()
    waiting = [request["subject"] for request in repo.run("status", "--json").json["waiting"]]
    assert waiting == ["rm -r data", f"write {PROTECTED}"]


@pytest.mark.parametrize("name", VARIANTS)
def test_every_spared_name_is_a_tool_of_the_client(repo, tmp_path, name):
    client = installed(repo, tmp_path, name, name)
    usual, offered = client.env, set()
    for variant in VARIANTS[name]:
        client.env = usual | variant
        for tool in client.say("hello").requests[0]["tools"]:
            offered |= {
                each.get("name") for each in tool.get("functionDeclarations", [tool.get("function", tool)])
            }
    assert set(spared(repo, name)) - offered == ONLINE_ONLY.get(name, set())
