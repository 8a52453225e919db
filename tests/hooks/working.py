"""An agent that really edits and runs things, between the hooks that Claude Code would fire."""

import os
import subprocess
import uuid

import pytest
from hosts.chatting import TASK, Chat
from verifying import set_checks

posix = pytest.mark.skipif(os.name == "nt", reason="the checks are shell scripts")


class Agent(Chat):
    def act(self, name, arguments, perform):
        """Returns False if the hook stopped the tool."""
        id = uuid.uuid4().hex
        if self.tool(name, arguments, tool_use_id=id).get("permissionDecision"):
            return False
        failed = perform()
        ending = {"hook_event_name": "PostToolUse", "tool_response": {}}
        if failed:
            ending = {"hook_event_name": "PostToolUseFailure", "error": f"Exit code {failed}"}
        self.tool(name, arguments, event="ran", tool_use_id=id, **ending)
        return True

    def edit(self, path, text):
        return self.act(
            "Write", {"file_path": path, "content": text}, lambda: not self.repo.write(path, text)
        )

    def run(self, command, meanwhile=lambda: None):
        def perform():
            code = subprocess.run(["bash", "-c", command], cwd=self.repo.root, capture_output=True).returncode
            meanwhile()
            return code

        return self.act("Bash", {"command": command}, perform)

    @property
    def ending(self):
        return self.status["tasks"][-1]["status"]


def at_work(chat, *rows, files=(), task=TASK, **options):
    """An agent that has been given a task, in a project with these checks and files."""
    for path, text in dict(files).items():
        chat.repo.write(path, text)
    set_checks(chat.repo, *rows, **options)
    chat.repo.commit()
    agent = Agent(chat.repo)
    agent.say(task)
    return agent
