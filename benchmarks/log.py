"""The session log under concurrent writers and kills, and a gate decision's time as the log grows.

python benchmarks/log.py [writers] [kills] [growth]
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from conductor_md import Conductor
from conductor_md.project.root import Project
from conductor_md.session.log import Log

WRITER = """
import sys
from pathlib import Path
from conductor_md.project.root import Project
from conductor_md.session.log import Log
log = Log(Project(Path.cwd()), "s")
for number in range(int(sys.argv[2])):
    log.append("task_resumed", {"task": f"{sys.argv[1]}-{number}", "padding": "x " * int(sys.argv[3])})
    print(f"{sys.argv[1]}-{number}", flush=True)
"""
DECISION = """
from conductor_md import Conductor
conductor = Conductor.load(session="s")
conductor.record_usage("claude", "transcript.jsonl")
assert conductor.gate("echo done > notes.txt").allowed
"""


def writer(root: Path, name: int, count: int, padding: int = 0) -> "subprocess.Popen[str]":
    command = [sys.executable, "-c", WRITER, str(name), str(count), str(padding)]
    return subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True)


def audit(root: Path, acknowledged: list[str]) -> str:
    lines = Log(Project(root), "s").path.read_bytes().splitlines()
    lost = set(acknowledged) - {json.loads(line)["data"].get("task") for line in lines}
    severities = [problem.severity for problem in Conductor.load(root).verify_log()]
    found = f"{severities.count('error')} chain errors, {severities.count('warning')} torn lines repaired"
    return f"{len(acknowledged):,} acknowledged, {len(lost)} lost, {found}"


def writers(root: Path) -> str:
    processes = [writer(root, name, 1000) for name in range(8)]
    return audit(root, [line for process in processes for line in process.communicate()[0].split()])


def kills(root: Path) -> str:
    acknowledged, chance = [], random.Random(0)
    for name in range(200):
        with writer(root, name, 10**9, padding=10_000) as process:
            assert process.stdout
            acknowledged.append(process.stdout.readline().strip())
            time.sleep(chance.uniform(0, 0.01))
            process.kill()
            acknowledged += process.stdout.read().split("\n")[:-1]
    return audit(root, acknowledged)


def session(root: Path, events: int, megabytes: int) -> Path:
    """A session with a mix of tasks, requests and usage, and a transcript that has been read once."""
    (root / ".conductor").mkdir(parents=True)
    conductor = Conductor.load(root, session="s")
    log = conductor.workspace.log
    with log.locked():
        for number in range(events // 5):
            task = {"task": f"t{number}", "text": f"task {number}"}
            request = {"id": f"r{number}", "task": task["task"], "fingerprint": str(number)}
            log.append("task_started", task)
            log.append("approval_requested", request)
            log.append("approval_answered", {**request, "approved": True, "clears": []})
            log.append("usage_recorded", {"usd": 1e-6, "measured": True})
            log.append("task_finished", {**task, "status": "DONE", "summary": ""})
    with (root / "transcript.jsonl").open("w") as transcript:
        for number in range(megabytes * 100 + 1):
            usage = {"input_tokens": 1, "output_tokens": 1}
            message = {
                "id": f"m{number}",
                "model": "claude-haiku-4-5",
                "usage": usage,
                "content": "x" * 10_000,
            }
            print(json.dumps({"type": "assistant", "message": message}), file=transcript)
    conductor.start("add a footer", mode="execute")
    assert conductor.record_usage("claude", root / "transcript.jsonl").tokens == 2 * (megabytes * 100 + 1)
    return root


def growth(root: Path) -> str:
    times: dict[Path, list[float]] = {
        session(root / "new", 0, 0): [],
        session(root / "old", 100_000, 200): [],
    }
    for _ in range(31):
        for folder, taken in times.items():
            start = time.perf_counter()
            subprocess.run([sys.executable, "-c", DECISION], cwd=folder, check=True)
            taken.append(time.perf_counter() - start)
    new, old = (statistics.median(taken[1:]) for taken in times.values())
    return f"{old / new:.2f}x a new session ({old * 1000:.0f} ms against {new * 1000:.0f} ms, whole process)"


if __name__ == "__main__":
    os.environ.pop("CONDUCTOR_SESSION", None)
    for measure in (writers, kills, growth):
        if measure.__name__ in (sys.argv[1:] or [measure.__name__]):
            with tempfile.TemporaryDirectory() as folder:
                (Path(folder) / ".conductor").mkdir()
                print(f"{measure.__name__}: {measure(Path(folder).resolve())}", flush=True)
