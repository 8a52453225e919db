"""Activate and use a small project with a release, and keep all that the release stored.

    python tests/upgrade/make_project.py PATH/TO/bin/conductor tests/upgrade/releases/VERSION

Run it once for each release. A release's folder is never edited or made again.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from stored import HOOKS, Project, edit, isolate, pack, shell, trust_record, write

# A run's events name the root and cannot be edited afterwards, so it is the same on every machine.
SCRATCH = Path("/tmp/example")
OWN = {
    "README.md": "# Shop\n\nA small web shop.\n",
    "check.sh": "grep -q 'def total' shop/cart.py\n",
    "shop/cart.py": "def total(prices):\n    return sum(prices)\n",
    "shop/stock.py": "LOW = 3\r\n",
    "CLAUDE.md": "# Our rules\r\n\r\nKeep functions short.\r\n",
    "AGENTS.md": "# 约定\n\nThis file has no final line end.",
    "GEMINI.md": "Answer briefly.\n\n\n",
    ".github/copilot-instructions.md": "Prefer the standard library.\n",
    ".claude/settings.json": '{\n\t"permissions": {"allow": ["Bash(ls:*)"]},\n\t"hooks": {\n'
    '\t\t"Stop": [{"hooks": [{"type": "command", "command": "echo stopped"}]}]\n\t}\n}\n',
    ".codex/hooks.json": '{"hooks": {}}',
    ".gemini/settings.json": '{\r\n    "ui": {"theme": "Default"}\r\n}\r\n',
    ".cursor/hooks.json": '{\n  "version": 1,\n'
    '  "hooks": {"afterFileEdit": [{"command": "echo edited"}]}\n}\n',
    ".cursor/mcp.json": '{\n  "mcpServers": {}\n}\n',
    ".vscode/mcp.json": '{\n  // ours\n  "servers": {"docs": {"command": "docs-server"},},\n}\n',
}
TUNED = {
    ".conductor/business/ROUTING.md": "| Keywords | Paths | Role |\n|---|---|---|\n"
    "| voucher | shop/vouchers/** | docs |\n",
    ".conductor/governance/checks.md": "| Check | Command |\n|---|---|\n| tests | `sh check.sh` |\n",
    ".conductor/tools/tickets.py": "def ticket(number: int) -> str:\n"
    '    """A ticket."""\n    return str(number)\n',
    ".conductor/workflows/announce.md": """---
name: Announce
description: Write the news of a release, then its summary.
format: 1
steps: true
parameters:
  task:
---

## Step 1: Draft

- Role: docs
- Writes: NEWS.md

Write the news.

## Step 2: Shorten

- Role: docs
- Writes: SUMMARY.md

Write one line about it.

## Step 3: Review

- Role: reviewer
- Reads: draft
- Answer: verdict

Read both.
""",
}
USAGE = {"input_tokens": 1000, "output_tokens": 500, "cache_read_input_tokens": 20000}
CALL = {"id": "msg_1", "model": "claude-sonnet-4-5", "usage": USAGE}
TRANSCRIPT = json.dumps({"type": "assistant", "timestamp": "2026-01-05T10:00:00Z", "message": CALL}) + "\n"
# They are derived, and hold this machine's inodes and file times.
CACHES = ("cache/", "state/index-", "state/untracked", "state/snapshots/index", "state/runs/tree.lock")


class Released(Project):
    def __init__(self, program, root):
        super().__init__(root)
        self._program = program

    def run(self, *arguments):
        done = subprocess.run([self._program, *arguments], cwd=self.root, capture_output=True, text=True)
        assert done.returncode == 0, (arguments, done.stdout, done.stderr)
        return done.stdout

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json"))

    def request(self, **call):
        """The id of the request that a stopped tool call waits as."""
        assert self.hook("claude", "tool", "chat", permission_mode="bypassPermissions", **call)
        return self.json("intervene")[-1]["id"]

    def change(self, name, content):
        assert not self.hook("claude", "tool", "chat", **edit(self.root / name))
        self.write({name: content})

    def task(self):
        return self.json("status", "--session", "chat")["task"]["id"]


def activate(project):
    project.write(OWN)
    project.commit()
    project.run("init", "--yes", "--host", ",".join(HOOKS), "--profile", "learning", "--domain", "e-commerce")
    project.write(TUNED)
    project.run("teach", "the nightly zebra ledger export times out", "--role", "frontend")
    project.run("trust", "--yes")
    project.commit()


def work_and_archive(project):
    project.run("session", "start", "--session", "early")
    project.run("start", "explain how the cart adds up", "--mode", "ask", "--role", "backend")
    project.run("decide", "Keep prices in cents", "--why", "floats drift")
    project.run("note", "Round once", "Round the total of the cart, never a line.", "--path", "shop/cart.py")
    project.run("finish", "--summary", "explained")
    project.run("session", "end")
    project.run("session", "archive", "--days", "0")


def chat(project):
    write(transcript := Path.home() / "transcript.jsonl", TRANSCRIPT)
    project.hook("claude", "start", "chat")
    project.hook(
        "claude", "prompt", "chat", prompt="@backend add a function that counts the items of the cart"
    )
    project.change("shop/cart.py", OWN["shop/cart.py"] + "\n\ndef count(prices):\n    return len(prices)\n")
    ids = {"finished task": project.task()}
    project.hook("claude", "stop", "chat", last_assistant_message="DONE", transcript_path=str(transcript))

    project.hook("claude", "prompt", "chat", prompt="@database raise the low stock threshold to five 库存")
    project.change("shop/stock.py", "LOW = 5\r\n")
    project.run("decide", "Warn at five items", "--why", "deliveries take a week")
    ids["open task"] = project.task()
    # A command is approved for one folder, and / is the only one that every machine has.
    ids["approved command"] = project.request(**shell("git push --force"), cwd="/")
    ids["approved write"] = project.request(**edit(".conductor/settings.md"))
    for name in ("approved command", "approved write"):
        project.run("approve", ids[name], "--why", "agreed")
    ids["waiting request"] = project.request(**edit(".conductor/governance/checks.md"))
    return ids


def run_half_way(project):
    project.run("session", "start", "--session", "flow")
    project.run("run", "announce", "announce the new cart")
    project.write({"NEWS.md": "The cart counts its items.\n"})
    return {"run": project.json("next", "--result", "Wrote the news about counting.")["run"]}


def records(project):
    """What lies outside the work tree, with placeholders for this machine's paths."""
    version, _, entry = (project.root / ".git/conductor/python").read_text().splitlines()
    launcher = f"{version}\n{{python}}\n{{package}}/{entry.rpartition('/conductor_md/')[2]}\n"
    paths = {
        text: trust_record(project.root, text)
        for text in ("sh check.sh", TUNED[".conductor/tools/tickets.py"])
    }
    assert set(paths.values()) == set(paths["sh check.sh"].parent.iterdir())
    trust = {text: path.read_text().replace(project.root.as_uri(), "{root}") for text, path in paths.items()}
    return {"launcher record": launcher, "trust records": trust}


def use(project):
    """The files that the release stored, and the facts that go with them."""
    activate(project)
    work_and_archive(project)
    facts = {"ids": chat(project) | run_half_way(project), "transcript": TRANSCRIPT, **records(project)}
    questions = ("status --session chat", "status --session early", "cost", "session list", "intervene")
    facts["answers"] = {question: project.json(*question.split()) for question in questions}
    caches = tuple(f".conductor/{name}" for name in CACHES)
    files = {name: data for name, data in project.files().items() if not name.startswith(caches)}
    facts["executable"] = [name for name in files if os.access(project.root / name, os.X_OK)]
    return files, facts


def main(program, folder):
    SCRATCH.mkdir()
    try:
        isolate(SCRATCH / "home")
        files, facts = use(Released(program, SCRATCH.resolve() / "shop"))
    finally:
        shutil.rmtree(SCRATCH)
    for name, data in files.items():
        assert bytes(program.parent.parent) not in data, f"{name} tells where the release is installed"
    folder.mkdir(parents=True)
    pack(files, folder / "project")
    pack({name: text for name, text in OWN.items() if not name.startswith("shop/")}, folder / "own")
    write(folder / "facts.json", json.dumps(facts, indent=1, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main(*(Path(argument).absolute() for argument in sys.argv[1:]))
