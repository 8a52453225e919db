"""What a checkpoint costs, as a multiple of `python -c pass`.

    python benchmarks/checkpoints.py [FOLDER]
    python benchmarks/checkpoints.py --growth

FOLDER is copied into a scratch repository; the default is 200 small generated files. --growth gives the
processor time of a first checkpoint in 50,000 files as a multiple of that in 5,000.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from conductor_md import Conductor

ROUNDS = 15
# Timed inside a new process, so that imports count and the start-up that a hook pays anyway does not.
TIMED = """
import sys, time
from conductor_md import Conductor
from conductor_md.tasks.checkpoints import checkpoint
conductor = Conductor.load()
conductor.workspace.task(sys.argv[1])
start = time.perf_counter()
taken = checkpoint(conductor.workspace, sys.argv[1])
assert taken is None or taken.tree
print(time.perf_counter() - start)
"""


def checkpoint(task: str) -> float:
    Conductor.load().workspace.log.append("task_started", {"task": task}, once=task)
    return float(subprocess.check_output([sys.executable, "-c", TIMED, task]))


def bare() -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", "pass"], check=True)
    return time.perf_counter() - start


def fill(root: Path, count: int = 0) -> None:
    if not count and len(sys.argv) > 1:
        shutil.copytree(sys.argv[1], root, ignore=shutil.ignore_patterns(".git", ".conductor"))
    else:
        root.mkdir()
        for number in range(count or 200):
            (root / f"part{number // 200}").mkdir(exist_ok=True)
            (root / f"part{number // 200}/module{number}.py").write_text(f"VALUE = {number}\n" * 100)
    os.chdir(root)
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "add", "-A"], check=True)
    time.sleep(1.1)  # git reads again any file that is as new as its index


def main(root: Path) -> None:
    fill(root)
    Conductor.load().workspace.check_policy.named([])
    times = {"bare": [], "first in a project": [checkpoint("first")]}
    for number in range(ROUNDS):
        times["bare"].append(bare())
        times.setdefault("nothing changed", []).append(checkpoint(f"same{number}"))
        (root / "edited.txt").write_text(str(number))
        times.setdefault("one file changed", []).append(checkpoint(f"edit{number}"))
        times.setdefault("already taken", []).append(checkpoint(f"edit{number}"))
    unit = statistics.median(times.pop("bare"))
    files = subprocess.check_output(["git", "ls-files"]).count(b"\n")
    size = sum(path.stat().st_size for path in Conductor.load().workspace.snapshots.folder.rglob("*"))
    print(f"{files:,} files, {size / 1e6:.1f} MB of snapshots; python -c pass takes {unit * 1000:.0f} ms")
    for name, values in times.items():
        print(f"{name:20}{statistics.median(values) / unit:8.2f}x")


def growth(scratch: Path) -> None:
    spent = {}
    for count in (5_000, 50_000):
        fill(scratch / str(count), count)
        Conductor.load().workspace.check_policy.named([])
        for task in ("first", "next"):
            before = os.times()
            checkpoint(task)
            spent[count, task] = sum(os.times()[2:4]) - sum(before[2:4])
    for task in ("first", "next"):
        small, large = spent[5_000, task], spent[50_000, task]
        print(f"{task:6}{small:6.2f} s in 5,000 files, {large:6.2f} s in 50,000: {large / small:.1f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        growth(Path(scratch)) if sys.argv[1:] == ["--growth"] else main(Path(scratch, "project"))
