"""A whole hook process, shell and launcher included, as a multiple of `python -c pass`.

    python benchmarks/hooks.py LIBRARIES [--source TREE] [--work FOLDER] [--rounds N]

LIBRARIES holds agency-agents, gstack and voltagent. This checkout is installed, not editable, into a
new environment. The project is a copy of TREE, or of this repository's files, under
production-lite, with a domain, a scenario, trusted checks and decisions, and a transcript that has a new
model call before every event.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from pathlib import Path
from statistics import median

CHECKOUT = Path(__file__).resolve().parent.parent
TASKS = [
    "Add a REST endpoint that lists sessions by cost",
    "The settings page is slow on phones, find out why",
    "review the changes to src/conductor_md/session/store.py",
    "write unit tests for the routing rules and then update the docs",
    "plan: split the code map into its own package",
    "修复日志文件损坏时的崩溃",
]


def run(*command: object, **options: object) -> None:
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL, **options)


def install(environment: Path) -> Path:
    uv, python = [sys.executable, "-m", "uv", "-q"], environment / "bin/python"
    if not python.exists():
        run(*uv, "venv", "--python", sys.executable, environment)
    run(*uv, "pip", "install", "--python", python, "--reinstall-package", "conductor-md", CHECKOUT)
    run(python, "-m", "compileall", "-q", next(environment.glob("lib/*/site-packages/conductor_md")))
    return python


def set_up(root: Path, python: Path, libraries: Path, source: Path | None) -> None:
    shutil.rmtree(root, ignore_errors=True)
    ignore = shutil.ignore_patterns("__pycache__", ".git", ".conductor")
    for name in (".",) if source else ("src", "tests", "docs"):
        shutil.copytree((source or CHECKOUT) / name, root / name, ignore=ignore)
    shutil.copy((source or CHECKOUT) / "pyproject.toml", root)
    (root / "src").mkdir(exist_ok=True)
    os.chdir(root)
    run("git", "init", "-q")
    conductor = [python, "-P", "-m", "conductor_md"]
    for name in ("agency-agents", "gstack", "voltagent"):
        run(*conductor, "library", "add", libraries / name)
    choices = ["--profile", "production-lite", "--domain", "e-commerce", "--scenario", "team-iterating"]
    run(*conductor, "init", "--yes", "--host", "claude,gemini", *choices)
    run(*conductor, "trust", "--yes")
    for number in range(5):
        run(*conductor, "decide", f"Sessions are listed {number + 1}0 to a page", "--why", "it fits a screen")
    run("git", "add", "-A")
    run(*conductor, "map", "sessions")


class Host:
    def __init__(self, root: Path, file: str) -> None:
        self._hooks, self._root = json.loads((root / file).read_text())["hooks"], root
        self._transcript = root.parent / f"{uuid.uuid4().hex}.jsonl"

    def fire(self, event: str, expected: str, **fields: object) -> float:
        id, usage = uuid.uuid4().hex, {"input_tokens": 900, "output_tokens": 50}
        line = {"type": "assistant", "message": {"id": id, "model": "claude-sonnet-4-5", "usage": usage}}
        with self._transcript.open("a") as file:
            print(json.dumps(line), file=file)
        payload = {"session_id": self._transcript.stem, "cwd": str(self._root), "prompt_id": id}
        payload |= {"tool_use_id": id, "transcript_path": str(self._transcript), **fields}
        command = self._hooks[event][0]["hooks"][0]["command"]
        seconds, done = timed(["/bin/sh", "-c", command], json.dumps(payload).encode())
        assert not done.stderr, done.stderr
        assert expected.encode() in done.stdout, done.stdout
        return seconds


def timed(command: list[str], stdin: bytes = b"") -> tuple[float, "subprocess.CompletedProcess[bytes]"]:
    start = time.perf_counter()
    done = subprocess.run(command, input=stdin, capture_output=True, check=True)
    return time.perf_counter() - start, done


def measure(root: Path, python: Path, rounds: int) -> None:
    gemini = Host(root, ".gemini/settings.json")

    def shell(command: str) -> dict[str, object]:
        return {"tool_name": "Bash", "tool_input": {"command": command}}

    ratios, bare = defaultdict(list), []
    for number in range(-len(TASKS), rounds):  # the first pass fills the caches
        claude = Host(root, ".claude/settings.json")  # a new chat, which has been sent nothing yet
        write = {"tool_name": "Write", "tool_input": {"file_path": "src/new.py"}, "tool_use_id": "first"}
        edit = {"tool_name": "Write", "tool_input": {"file_path": "src/edited.py"}, "tool_use_id": "edit"}
        script = shell("python make_tables.py") | {"tool_use_id": "script"}
        after = {"hook_event_name": "PostToolUse", "tool_response": {}}
        cases = {
            "prompt, the first of a chat": (
                claude,
                "UserPromptSubmit",
                "# Conductor",
                {"prompt": TASKS[number % len(TASKS)]},
            ),
            "prompt, a follow-up": (claude, "UserPromptSubmit", "", {"prompt": "continue"}),
            "tool, the first that changes things": (claude, "PreToolUse", "", write),
            "tool, a write": (claude, "PreToolUse", "", edit),
            "after a write": (claude, "PostToolUse", "", edit | after),
            "tool, a command that may change files": (claude, "PreToolUse", "", script),
            "after that command": (claude, "PostToolUse", "", script | after),
            "tool, a command": (claude, "PreToolUse", "", shell("cd src && npm test 2>&1 | tail -20")),
            "tool, a command that is stopped": (
                claude,
                "PreToolUse",
                "approve",
                shell(f"git push -f o b{number}"),
            ),
            "tool, a read": (
                claude,
                "PreToolUse",
                "",
                {"tool_name": "Read", "tool_input": {"file_path": "a"}},
            ),
            "tool, a command, started by git": (gemini, "BeforeTool", "", shell("npm test")),
        }
        for name, (host, event, expected, fields) in cases.items():
            if event == "PostToolUse":
                (root / "src/edited.py").write_text(f"# {name} {number}\n")
            bare.append(timed([str(python), "-c", "pass"])[0])
            seconds = host.fire(event, expected, **fields)
            ratios[name] += [seconds / bare[-1]] * (number >= 0)
        claude.fire("PostToolUse", "", **write, **after)
    print(f"python -c pass: {median(bare) * 1000:.1f} ms")
    for name, values in ratios.items():
        print(f"{name:40}{median(values):5.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", type=lambda text: Path(text).resolve())
    parser.add_argument("--source", type=lambda text: Path(text).resolve(), help="a Python project")
    parser.add_argument("--work", type=Path, help="keep the environment and the project here")
    parser.add_argument("--rounds", type=int, default=30)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = (args.work or Path(scratch)).resolve()
        python = install(work / "venv")
        os.environ["XDG_STATE_HOME"] = str(work / "state")
        set_up(work / "project", python, args.libraries, args.source)
        measure(work / "project", python, args.rounds)


if __name__ == "__main__":
    main()
