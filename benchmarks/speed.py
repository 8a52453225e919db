"""What a route costs: a whole process, one task in process, a cold index, and bad input.

    python benchmarks/speed.py LIBRARIES

LIBRARIES holds agency-agents, gstack and voltagent. Run it with conductor-md installed, not editable.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from labelled import CASES, read_cases
from processes import measure

from conductor_md import Conductor

TASK = "add rate limiting to the login API"


def route(folders: list[Path], task: str = TASK) -> list:
    return [
        "-m",
        "conductor_md",
        "route",
        task,
        *(part for folder in folders for part in ("--library", folder)),
    ]


def multiplied(folders: list[Path], times: int, scratch: Path) -> list[Path]:
    """The libraries, and one more that brings the roles to *times* as many."""
    roles = Conductor.load(scratch, libraries=folders, builtin=False).roles()
    for copy in range(1, times):
        (place := scratch / f"times-{times}" / f"copy-{copy}").mkdir(parents=True)
        for number, role in enumerate(roles):
            shutil.copy(role.path, place / f"{Path(role.path).stem}-{copy}-{number}.md")
    return [*folders, scratch / f"times-{times}"]


def in_process(folders: list[Path], scratch: Path) -> float:
    """Milliseconds a task, over tasks that this object has not seen before."""
    tasks = [case["task"] for case in read_cases(CASES / "agency.jsonl", "all")]
    conductor = Conductor.load(scratch, libraries=folders)
    conductor.route(TASK)
    start = time.perf_counter()
    for task in tasks:
        conductor.route(task)
    return (time.perf_counter() - start) / len(tasks) * 1000


def timed(arguments: list, scratch: Path, stdin: str = "", cache: str = "cache") -> tuple[float, str]:
    """Seconds for one process, and the last thing it had to say."""
    env, start = {**os.environ, "CONDUCTOR_CACHE_DIR": str(scratch / cache)}, time.perf_counter()
    options = {"input": stdin, "capture_output": True, "encoding": "utf-8", "cwd": scratch, "env": env}
    done = subprocess.run([sys.executable, *map(str, arguments)], check=False, **options)
    assert "Traceback" not in done.stderr, done.stderr
    said = done.stderr.strip().split("\n")[-1] or done.stdout.split("\n")[1]
    return time.perf_counter() - start, said.replace(f"{scratch}{os.sep}", "")


def bad_input(scratch: Path) -> dict[str, tuple[list, str]]:
    bomb = "a: &a [x, x]\n" + "".join(
        f"{chr(98 + n)}: &{chr(98 + n)} [{f'*{chr(97 + n)}, ' * 9}]\n" for n in range(20)
    )
    files = {
        "binary": os.urandom(100_000),
        "50 MB": b"words " * 8_400_000,
        "alias bomb": f"---\n{bomb}---\n".encode(),
    }
    for name in (*files, "symlink loop"):
        (scratch / name).mkdir()
    for name, content in files.items():
        (scratch / name / "role.md").write_bytes(content)
    (scratch / "symlink loop" / "role.md").symlink_to("role.md")
    log = "fix this\n" + '  File "app/views.py", line 8, in get\nKeyError: user\n' * 2000
    tasks = {"empty task": "", "5 MB task": "word " * 1_000_000, "100 KB log": log}
    return {name: (route([], "-"), task) for name, task in tasks.items()} | {
        f"{name} role file": (route([scratch / name]), "") for name in (*files, "symlink loop")
    }


def main(libraries: Path, scratch: Path) -> None:
    os.environ["CONDUCTOR_CACHE_DIR"] = str(scratch / "cache")
    real = [libraries / name for name in ("agency-agents", "gstack", "voltagent")]
    sizes = {1: real, 4: multiplied(real, 4, scratch), 10: multiplied(real, 10, scratch)}
    warm = measure({"1": route(real), "10": route(sizes[10]), "kit": route([])}, 31, scratch)
    print(f"route, the kit alone: {warm['kit'].ratio:.1f}x python -c pass")
    print(f"route, three libraries: {warm['1'].ratio:.1f}x python -c pass, {warm['1'].megabytes:.0f} MB")
    growth = warm["10"].ratio / warm["1"].ratio
    print(f"route, ten times the roles: {growth:.2f}x that, {warm['10'].megabytes:.0f} MB")
    print(f"in process: {median(in_process(real, scratch) for _ in range(5)):.2f} ms a task")
    usual = median(timed(route([]), scratch)[0] for _ in range(9))
    kit = timed(route([]), scratch, cache="cold")[0]
    cold = {
        times: timed(route(folders), scratch, cache=f"cold-{times}")[0] - kit
        for times, folders in sizes.items()
    }
    print(
        f"cold index of the kit: {kit / usual:.0f}x a warm route; three libraries add {cold[1] / usual:.0f}x"
    )
    print(
        *(f"cold index, {n} times the roles: {cold[n] / cold[1]:.1f}x those libraries" for n in (4, 10)),
        sep="\n",
    )
    for name, (arguments, stdin) in bad_input(scratch).items():
        seconds, said = timed(arguments, scratch, stdin)
        print(f"{name}: {seconds / usual:.1f}x a warm route: {said}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]).resolve(), Path(folder).resolve())
