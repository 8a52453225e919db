"""Timing whole processes against `python -c pass`, in turns, so that a busy machine slows both alike."""

import os
import subprocess
import sys
from statistics import median
from typing import NamedTuple


class Cost(NamedTuple):
    ratio: float
    megabytes: float


def measure(commands: dict[str, list], rounds: int, cwd) -> dict[str, Cost]:
    """The median cost of each list of arguments to Python, after one run that fills the caches."""
    env = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    # A child's peak memory starts at its parent's, so a small process starts and times it.
    timer = (
        "import os, sys, time; start = time.perf_counter()\n"
        "child = os.posix_spawn(sys.executable, [sys.executable, *sys.argv[1:]], os.environ)\n"
        "_, status, usage = os.wait4(child, 0)\n"
        "print(time.perf_counter() - start, usage.ru_maxrss); sys.exit(status != 0)"
    )

    def once(arguments: list) -> tuple[float, float]:
        command = [sys.executable, "-c", timer, *map(str, arguments)]
        done = subprocess.run(command, cwd=cwd, env=env, check=True, capture_output=True)
        seconds, peak = map(float, done.stdout.split()[-2:])
        return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)

    for arguments in commands.values():
        once(arguments)
    runs = [{name: once(a) for name, a in {"": ["-c", "pass"], **commands}.items()} for _ in range(rounds)]
    bare = median(run[""][0] for run in runs)
    return {
        name: Cost(median(run[name][0] for run in runs) / bare, max(run[name][1] for run in runs))
        for name in commands
    }
