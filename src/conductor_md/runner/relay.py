"""A folder of numbered requirements: following the highest, and collecting the next."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from conductor_md.planning import Planner
from conductor_md.project.errors import ConductorError
from conductor_md.project.files import stamp
from conductor_md.project.paths import inside
from conductor_md.runner.executors import load_executors
from conductor_md.runner.loader import load_flow
from conductor_md.runner.report import Report
from conductor_md.runner.run import POLL_SECONDS, Driver
from conductor_md.runner.runs import Busy, load_runs

MAX_CONVERSATION_CHARS = 200_000
_REQUIREMENT = re.compile(r"v(\d{1,9})_requirement\.md")


def watch(planner: Planner, folder: Path, executor: str, *, once: bool = False) -> Iterator[Report]:
    """Relay each new highest version, and yield how it went. With *once*, only the present one.

    A version is one run in the log, so no event and no second watcher can start it again.
    """
    name, driver = _relative(planner.workspace.root, folder), Driver(planner, executor, wait=not once)
    if not folder.is_dir():
        raise ConductorError(f"{folder} is not a folder; create it, and put v1_requirement.md there")
    settle = load_executors(planner.workspace.project).limits["settle-milliseconds"] / 1000
    relayed = None
    while True:
        if (version := _highest(folder)) not in (None, relayed):
            path = folder / f"v{version}_requirement.md"
            before = stamp(path)
            time.sleep(settle)
            if stamp(path) != before or _highest(folder) != version:
                continue
            try:
                if _has_text(path):
                    yield from _relay(planner, driver, name, str(version))
                    relayed = version
            except Busy:
                if once:
                    raise
        if once:
            return
        time.sleep(POLL_SECONDS)


def collect(planner: Planner, folder: Path, conversation: str | None, executor: str) -> Report:
    """Turn a conversation into the next requirement. The IDE agent needs none: it has its own."""
    values = {
        "dir": _relative(planner.workspace.root, folder),
        "version": str(int(_highest(folder) or 0) + 1),
    }
    if conversation is not None:
        if not (text := _spoken(conversation)).strip():
            raise ConductorError("the conversation is empty")
        if len(text) > MAX_CONVERSATION_CHARS:
            raise ConductorError(
                f"the conversation is over the limit of {MAX_CONVERSATION_CHARS:,} characters"
            )
        values["conversation"] = text
    elif executor != "ide":
        raise ConductorError("name the file that holds the conversation, or - for stdin")
    return Driver(planner, executor).begin(load_flow(planner, "collect", values))


def _relay(planner: Planner, driver: Driver, name: str, version: str) -> Iterator[Report]:
    """Files that a person wrote count as done. Those of a run that was cut short do not."""
    todo, log = (f"{name}/v{version}_{kind}.md" for kind in ("todo", "dev_log"))
    values = {
        "dir": name,
        "version": version,
        "todo": "no" if _has_text(planner.workspace.root / todo) else "yes",
    }
    runs = load_runs(planner.workspace, finished=True)
    begun = any(log in step.produces for run in runs for step in run.flow.steps)
    if begun or not _has_text(planner.workspace.root / log):
        yield driver.begin(load_flow(planner, "relay", values), key=log)


def _relative(root: Path, folder: Path) -> str:
    if (name := inside(root, folder.absolute())) is None:
        raise ConductorError(f"{folder} is outside the project {root}")
    return name


def _highest(folder: Path) -> str | None:
    found = (_REQUIREMENT.fullmatch(path.name) for path in folder.glob("v*_requirement.md"))
    return max((each[1] for each in found if each), key=int, default=None)


def _has_text(path: Path) -> bool:
    return path.is_file() and bool(path.read_bytes().strip())


def _spoken(text: str) -> str:
    """Of a JSONL transcript, what the user and the assistant said; any other text as it is."""
    turns = []
    for line in text.splitlines():
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            entry = json.loads(line)
            message = entry.get("message") or entry.get("payload") or entry
            content = message["content"]
            said = (
                content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
            )
            if message["role"] in ("user", "assistant") and said.strip():
                turns.append(f"{message['role']}: {said.strip()}")
    return "\n\n".join(turns) if turns and text.lstrip().startswith("{") else text
