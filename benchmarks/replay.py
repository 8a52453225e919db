"""Replay whole conversations through the installed hooks, and score what the agent was sent.

    python benchmarks/replay.py [LIBRARIES] [--part held-out|training|all] [--misses]

LIBRARIES holds agency-agents and gstack; without it the kit is alone. docs/benchmarks.md has the figures.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from chats import job, read_chats

Json = dict[str, Any]
QUIET_BYTES = 500
NOTHING_INSTALLED = {"sent": "", "roles": [], "mode": "execute", "workflow": None}


class Project:
    """A scratch repository with Conductor activated for Claude Code."""

    def __init__(self, root: Path, libraries: list[Path]) -> None:
        self.root = root / "app"
        self.root.mkdir()
        self.environment = {**os.environ, "HOME": str(root), "CLAUDE_PROJECT_DIR": str(self.root)}
        self.environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        (self.root / "README.md").write_text("# app\n")
        self.run("git", "init", "-q")
        self.run("conductor", "init", "--yes", "--host", "claude")
        for folder in libraries:
            self.run("conductor", "library", "add", str(folder))
        self.run("git", "add", "-A")
        self.run("git", "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm", "start")
        self.hooks = json.loads((self.root / ".claude/settings.json").read_text())["hooks"]

    def run(self, *command: str, stdin: str = "") -> str:
        options: Json = {"cwd": self.root, "env": self.environment, "encoding": "utf-8"}
        return str(subprocess.run(command, input=stdin, capture_output=True, check=True, **options).stdout)

    def fire(self, event: str, session: str, **fields: Any) -> str:
        """What the hook adds to the agent's context."""
        payload = {"session_id": session, "hook_event_name": event, "cwd": str(self.root), **fields}
        payload |= {"transcript_path": str(self.root.parent / "none.jsonl"), "permission_mode": "default"}
        reply = self.run("sh", "-c", self.hooks[event][0]["hooks"][0]["command"], stdin=json.dumps(payload))
        return str(
            json.loads(reply.strip() or "{}").get("hookSpecificOutput", {}).get("additionalContext", "")
        )

    def replay(self, session: str, prompts: list[str]) -> Iterator[Json]:
        """For each prompt, the text sent and the roles, mode and workflow that are then in force."""
        sent, carried = [], self.fire("SessionStart", session, source="startup")
        for number, prompt in enumerate(prompts):
            turn = {"prompt_id": f"{session}-{number}"}
            sent.append(self.fire("UserPromptSubmit", session, prompt=prompt, **turn))
            self.fire("Stop", session, stop_hook_active=False, last_assistant_message="Here it is.", **turn)
        sent[0] = carried + sent[0]
        state: Json = {"roles": [], "mode": "execute", "workflow": None}
        states = []
        for line in self.run("conductor", "log", "--json", "--session", session).splitlines():
            event = json.loads(line)
            if event["type"].startswith("task_"):
                state = {key: event["data"].get(key, value) for key, value in state.items()}
            elif event["type"] == "prompt_received":
                states.append(state)
                state = {**state, "workflow": None}
        for text, state in zip(sent, states, strict=True):
            yield {"sent": text, **state}


def named(text: str) -> set[str]:
    """The roles that a text offers, by id or by a stem in backticks."""
    return {job("".join(found)) for found in re.findall(r"((?:core|agency-agents)/[\w-]+)|`([\w-]+)`", text)}


def mark(label: Json, before: Json, after: Json, told: str) -> Iterator[tuple[str, bool]]:
    was, now = (job(next(iter(state["roles"]), None)) for state in (before, after))
    is_long = len(after["sent"].encode()) > QUIET_BYTES
    if label["turn"] == "new":
        best = {*label["roles"][:1], *label["specialists"]}
        yield "role.best", now in best
        yield "role.offered", bool(best & {now, "builder", *named(told)})
        if now != "builder" and (now != was or is_long):
            yield "role.precise", now in label["roles"] + label["specialists"]
        if label["mode"]:
            yield "mode.right", after["mode"] == label["mode"]
    else:
        yield "follow-up.quiet", now in (was, "builder") and not is_long
    if label["mode"] == "execute":
        yield "mode.unhindered", after["mode"] == "execute"
    if not label["workflow"]:
        yield "workflow.withheld", not after["workflow"] and "## Workflow" not in after["sent"]


def score(
    chats: list[Json], replies: Iterable[Iterable[Json]], misses: bool = False
) -> dict[str, list[float]]:
    marks: dict[str, list[float]] = defaultdict(list)
    for chat, states in zip(chats, replies, strict=True):
        before, told = {"roles": []}, ""
        for label, after in zip(chat["turns"], states, strict=True):
            told += after["sent"]
            got = dict(mark(label, before, after, told))
            for name, value in [*got.items(), ("bytes.turn", len(after["sent"].encode()))]:
                marks[name].append(value)
            if misses and (missed := [name for name, value in got.items() if not value]):
                print(json.dumps({"missed": missed, "label": label, "got": after}, ensure_ascii=False))
            before = after
    return marks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("libraries", type=Path, nargs="?")
    parser.add_argument("--part", default="held-out", choices=["held-out", "training", "all"])
    parser.add_argument("--misses", action="store_true", help="print each turn that fails")
    args = parser.parse_args()
    chats = read_chats(part=args.part)
    folders = [args.libraries.resolve() / name for name in ("agency-agents", "gstack") if args.libraries]
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(Path(scratch), folders)
        replies = (project.replay(f"chat-{n}", [t["text"] for t in c["turns"]]) for n, c in enumerate(chats))
        marks = score(chats, replies, args.misses)
    baseline = score(chats, ([NOTHING_INSTALLED] * len(chat["turns"]) for chat in chats))
    print(f"{'':20}{'Conductor':>10}{'of':>6}  always builder, always execute")
    for name, values in sorted(marks.items()):
        plain = f"{statistics.fmean(baseline[name]):.3f}" if baseline[name] else "-"
        print(f"{name:20}{statistics.fmean(values):10.3f}{len(values):6}  {plain}")


if __name__ == "__main__":
    main()
