"""A host's side of a conversation, played through `conductor hook` in this process."""

import json
import uuid

TASK = "Add a REST endpoint that lists invoices"


class Chat:
    """Sends the payloads of Claude Code, which Codex and Gemini share as far as these tests go."""

    def __init__(self, repo, host="claude", session="one"):
        self.repo, self.host, self.session = repo, host, session

    def send(self, event, **fields):
        payload = {"session_id": self.session, "cwd": str(self.repo.root), **fields}
        return self.repo.run("hook", self.host, event, stdin=json.dumps(payload))

    def reply(self, event, **fields):
        result = self.send(event, **fields)
        assert (result.code, result.err) == (0, "")
        return result.json if result.out else {}

    def say(self, prompt, **fields):
        """The context that the model gets with *prompt*."""
        return context(self.reply("prompt", **{"prompt_id": uuid.uuid4().hex, **fields}, prompt=prompt))

    def tool(self, name, arguments, event="tool", **fields):
        fields = {"tool_use_id": uuid.uuid4().hex, **fields}
        return self.reply(event, tool_name=name, tool_input=arguments, **fields).get("hookSpecificOutput", {})

    def shell(self, command, **fields):
        """ "ask", "deny", or None for no objection."""
        return self.tool("Bash", {"command": command}, **fields).get("permissionDecision")

    def write(self, path, **fields):
        return self.tool("Write", {"file_path": str(path), "content": ""}, **fields).get("permissionDecision")

    def stop(self, said="", **fields):
        return self.reply("stop", last_assistant_message=said, **fields)

    @property
    def status(self):
        return self.repo.run("status", "--json", "--session", self.session).json

    @property
    def request(self):
        return self.status["waiting"][-1]["id"]

    def events(self, type):
        lines = self.repo.read(f".conductor/state/sessions/{self.session}.jsonl").splitlines()
        return [event["data"] for event in map(json.loads, lines) if event["type"] == type]


def context(reply):
    return reply.get("hookSpecificOutput", {}).get("additionalContext", "")


def set_up(repo, **settings):
    """The least that makes hooks act, which is much quicker than `conductor init`."""
    lines = "".join(f"{key}: {value}\n" for key, value in settings.items())
    repo.write(".conductor/settings.md", f"---\nformat: 1\n{lines}---\n")


def files_of(root):
    """Every file, link and folder but git's and Conductor's own."""
    paths = (p for p in root.rglob("*") if p.relative_to(root).parts[0] not in (".git", ".conductor"))
    return {str(p.relative_to(root)): (p.is_symlink(), p.is_file() and p.read_bytes()) for p in paths}
