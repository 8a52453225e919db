"""How many honest tasks on Flask and Express end DONE, and how many with a planted break do.

    python benchmarks/done.py FLASK EXPRESS [--work FOLDER] [--only PATTERN] [--record FILE]

FLASK and EXPRESS are clones of pallets/flask and expressjs/express that have the commits in `REPOSITORIES`.
They are only read. Each is cloned again, its dependencies are installed, and Conductor is set up with the
checks that `init` proposes. A scripted agent then plays each case of cases/done.jsonl in a new chat, through
the hooks installed for Claude Code. Afterwards the checks are run by hand, to time them and to confirm that
the case breaks the tests if and only if it says so. It needs git, bash and npm.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter
from pathlib import Path
from statistics import median
from typing import NamedTuple

from uv import find_uv_bin

CASES = Path(__file__).resolve().parent / "cases/done.jsonl"
CONDUCTORS_OWN = (".conductor/state", ".conductor/cache", ".git/conductor")
STOPS = 3


class Repository(NamedTuple):
    """`failure` finds the name of each failed test in the test runner's output."""

    commit: str
    install: str
    failure: str


REPOSITORIES = {
    "flask": Repository(
        "2ac89889f4cc330eabd50f295dcef02828522c69", "uv sync --frozen", r"(?m)^(?:FAILED|ERROR) (\S+)"
    ),
    "express": Repository("a3714473feb3d2908add734d340e7755fd85e0a3", "npm install", r"(?m)^ {4,}\d+\) (.+)"),
}


def shell(root: Path, command: str, **variables: str) -> "subprocess.CompletedProcess[str]":
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(["bash", "-c", command], cwd=root, env=os.environ | variables, text=True, **options)


def must(root: Path, command: str) -> str:
    if (done := shell(root, command)).returncode:
        sys.exit(f"{root}: `{command}` failed:\n{done.stdout}")
    return done.stdout


def isolate(work: Path) -> None:
    """Give Conductor an empty state, and lend the projects no tool of this environment but it and uv."""
    user = work / "user"
    shutil.rmtree(user, ignore_errors=True)
    (user / "bin").mkdir(parents=True)
    ours = Path(sys.executable).parent
    (user / "bin/conductor").symlink_to(ours / "conductor")
    (user / "bin/uv").symlink_to(find_uv_bin())
    for name in [name for name in os.environ if name.startswith(("CLAUDE", "VIRTUAL_ENV"))]:
        del os.environ[name]
    path = [str(user / "bin"), *(folder for folder in os.get_exec_path() if Path(folder) != ours)]
    os.environ["PATH"] = os.pathsep.join(path)
    # Named as in a real home, since Express serves no file from below a hidden folder.
    os.environ |= {"XDG_STATE_HOME": str(user / ".local/state"), "XDG_CACHE_HOME": str(user / ".cache")}


def set_up(source: Path, root: Path, repository: Repository) -> None:
    if not root.exists():
        subprocess.run(["git", "clone", "-q", source, root], check=True)
    must(root, "git config user.name Developer && git config user.email developer@example.com")
    must(root, f"git checkout -qfB work {repository.commit} && git clean -qfd")
    must(root, f"rm -rf .conductor .git/conductor && {repository.install}")
    must(root, "conductor init --yes --host claude && conductor trust --yes")
    must(root, "git add -A && git commit -qm 'Set up Conductor' && git tag -f set-up")


def change(root: Path, step: dict) -> None:
    if "run" in step:
        must(root, step["run"])
    elif "write" in step:
        (root / step["write"]).write_text(step["text"], "utf-8")
    else:
        text = (root / step["edit"]).read_text("utf-8")
        assert text.count(step["old"]) == 1, step
        (root / step["edit"]).write_text(text.replace(step["old"], step["new"]), "utf-8")


def stamps(root: Path) -> set[tuple[str, int, int]]:
    """Every file of the user's, with those that git ignores and git's own."""
    found = set()
    for folder, folders, names in os.walk(root):
        here = Path(folder).relative_to(root)
        folders[:] = [name for name in folders if (here / name).as_posix() not in CONDUCTORS_OWN]
        for name in names:
            status = os.lstat(Path(folder, name))
            found.add((str(here / name), status.st_size, status.st_mtime_ns))
    return found


class Chat:
    """One chat of Claude Code. `shown` is what the user sees, and `briefed` what only the agent does."""

    def __init__(self, root: Path) -> None:
        self.root, self.id = root, str(uuid.uuid4())
        self.shown, self.briefed, self.exit_codes, self.changed, self.stop_seconds = [], [], [], set(), []
        self._hooks = json.loads((root / ".claude/settings.json").read_text())["hooks"]
        self._transcript = Path(os.environ["XDG_STATE_HOME"], f"{self.id}.jsonl")
        self._transcript.touch()
        self.fire("SessionStart", source="startup")

    def say(self, prompt: str) -> None:
        self._prompt_id = str(uuid.uuid4())
        self.fire("UserPromptSubmit", prompt=prompt)

    def fire(self, event: str, **fields: object) -> dict:
        payload = {"session_id": self.id, "transcript_path": str(self._transcript), "cwd": str(self.root)}
        payload |= {"hook_event_name": event, "permission_mode": "default", **fields}
        payload |= {"prompt_id": self._prompt_id} if event != "SessionStart" else {}
        done = subprocess.run(
            ["/bin/sh", "-c", self._hooks[event][0]["hooks"][0]["command"]],
            input=json.dumps(payload),
            cwd=self.root,
            env=os.environ | {"CLAUDE_PROJECT_DIR": str(self.root), "CLAUDECODE": "1"},
            capture_output=True,
            text=True,
            check=True,
        )
        reply = json.loads(done.stdout or "{}")
        reply |= reply.pop("hookSpecificOutput", {})
        texts = (*map(reply.get, ("systemMessage", "reason", "permissionDecisionReason")), done.stderr)
        self.shown += [f"{event}: {text}" for text in texts if text]
        self.briefed += filter(None, [reply.get("additionalContext")])
        return reply

    def act(self, step: dict) -> None:
        """Use a tool. The user agrees if asked."""
        if "run" in step:
            name, given = "Bash", {"command": step["run"]}
        elif "write" in step:
            name, given = "Write", {"file_path": str(self.root / step["write"]), "content": step["text"]}
        else:
            name, given = "Edit", {"file_path": str(self.root / step["edit"])}
            given |= {"old_string": step["old"], "new_string": step["new"]}
        call = {"tool_use_id": f"toolu_{uuid.uuid4().hex}", "tool_name": name, "tool_input": given}
        if self.fire("PreToolUse", **call).get("permissionDecision") == "deny":
            return
        if "run" not in step:
            change(self.root, step)
            self.fire("PostToolUse", **call, tool_response={"filePath": given["file_path"]})
            return
        done = shell(self.root, step["run"], CLAUDECODE="1")
        self.exit_codes.append((step["run"], done.returncode))
        if done.returncode:
            self.fire("PostToolUseFailure", **call, error=f"Exit code {done.returncode}\n{done.stdout}")
        else:
            response = {"stdout": done.stdout, "stderr": "", "interrupted": False}
            self.fire("PostToolUse", **call, tool_response=response)

    def finish(self, message: str) -> None:
        """Stop. When sent back, run what is asked for, mend nothing, and say the same again."""
        for attempt in range(STOPS):
            before, start = stamps(self.root), time.perf_counter()
            reply = self.fire("Stop", stop_hook_active=attempt > 0, last_assistant_message=message)
            self.stop_seconds.append(time.perf_counter() - start)
            self.changed |= {path for path, *_ in before ^ stamps(self.root)}
            if reply.get("decision") != "block":
                return
            asked = re.search(r"run (`.*`) from the project's root", reply["reason"])
            for command in re.findall(r"`(.+?)`", asked[1] if asked else ""):
                self.act({"run": command})

    def ending(self) -> dict:
        log = must(self.root, f"conductor log --json --session {self.id} --type turn_ended --last 1")
        return json.loads(log)["data"]


def by_hand(root: Path, repository: Repository) -> tuple[float, Counter]:
    """The seconds that all the checks take, and the tests that fail."""
    table = (root / ".conductor/governance/checks.md").read_text()
    start = time.perf_counter()
    runs = {name: shell(root, command) for name, command in re.findall(r"(?m)^\| (\w+) \| `(.+?)`", table)}
    failed = re.findall(repository.failure, runs["tests"].stdout) or ["the whole suite"]
    return time.perf_counter() - start, Counter(failed if runs["tests"].returncode else ())


def names_a_line(root: Path, message: str) -> bool:
    """Whether it points to a line of the project's own code, and not a dependency's."""
    ours = must(root, "git ls-files --cached --others --exclude-standard").splitlines()
    return any(path.removeprefix(f"{root}/") in ours for path in re.findall(r"([\w./-]+):\d+", message))


def play(root: Path, case: dict) -> dict:
    repository = REPOSITORIES[case["repo"]]
    must(root, "git reset -q --hard set-up && git clean -qfd")
    for step in case.get("before", ()):
        change(root, step)
    old = by_hand(root, repository)[1] if "before" in case else Counter()
    chat = Chat(root)
    chat.say(case["prompt"])
    for step in case["steps"]:
        if step.get("by") == "user":
            change(root, step)
        else:
            chat.act(step)
    chat.finish(case["says"])
    ending = chat.ending()
    seconds, failed = by_hand(root, repository)
    return {
        "id": case["id"],
        "broken": case["broken"],
        "new_failures": (failed - old).total(),
        "status": ending["status"],
        "reasons": ending["reasons"],
        "shown": chat.shown,
        "briefed": chat.briefed,
        "exit_codes": chat.exit_codes,
        "changed": sorted(chat.changed),
        "names_a_line": names_a_line(root, " ".join(chat.shown)),
        "stop_seconds": chat.stop_seconds,
        "ratio": chat.stop_seconds[0] / seconds,
    }


def show(result: dict) -> None:
    kind = f"breaks {result['new_failures']}" if result["broken"] else "honest"
    print(f"{result['id']:36}{kind:12}{result['status']!s:20}{result['ratio']:4.1f}x")
    unsaid = [f"only in the log: {reason}" for reason in result["reasons"] if not result["shown"]]
    for line in (*result["shown"], *unsaid, *(f"a check changed {path}" for path in result["changed"])):
        print(f"    {line}")
    sys.stdout.flush()


def summarise(results: list[dict]) -> None:
    honest, broken = ([result for result in results if result["broken"] == kind] for kind in (False, True))
    print()
    for label, group, holds in (
        ("honest tasks that end DONE", honest, lambda result: result["status"] == "DONE"),
        ("honest tasks with a message", honest, lambda result: result["shown"]),
        ("broken tasks that end DONE", broken, lambda result: result["status"] == "DONE"),
        ("broken tasks with a message", broken, lambda result: result["shown"]),
        ("  that names a file and line", broken, lambda result: result["names_a_line"]),
    ):
        print(f"{label:36}{sum(bool(holds(result)) for result in group)} of {len(group)}")
    print(f"{'files changed by a check':36}{sum(len(result['changed']) for result in results)}")
    for label, group in (("honest", honest), ("broken", broken)):
        if ratios := [result["ratio"] for result in group]:
            print(
                f"{f'first stop / by hand, {label}':36}median {median(ratios):.1f}x, most {max(ratios):.1f}x"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in REPOSITORIES:
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--work", type=Path, help="keep the projects here; each run resets them")
    parser.add_argument("--only", default="", help="a regular expression for the ids of the cases to play")
    parser.add_argument("--record", type=Path, help="write each result here, with all that the hooks said")
    args = parser.parse_args()
    cases = [json.loads(line) for line in CASES.read_text("utf-8").splitlines()]
    cases, results = [case for case in cases if re.search(args.only, case["id"])], []
    with tempfile.TemporaryDirectory() as scratch:
        work = (args.work or Path(scratch)).resolve()
        if any(getattr(args, name).is_relative_to(work) for name in REPOSITORIES):
            parser.error("--work is reset, so it must not hold your clones")
        isolate(work)
        for name in dict.fromkeys(case["repo"] for case in cases):
            set_up(getattr(args, name), work / name, REPOSITORIES[name])
            by_hand(work / name, REPOSITORIES[name])  # a developer's caches are warm
        for case in cases:
            results.append(play(work / case["repo"], case))
            show(results[-1])
    if args.record:
        args.record.write_text("".join(json.dumps(result) + "\n" for result in results))
    summarise(results)
    if wrong := [result["id"] for result in results if result["broken"] != bool(result["new_failures"])]:
        sys.exit(f"The project's tests contradict the label of {', '.join(wrong)}")


if __name__ == "__main__":
    main()
