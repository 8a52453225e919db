"""The layers and the import rules are contracts in pyproject.toml. These are the rules it cannot state."""

import json
import subprocess
import sys
from typing import get_args

import pytest
from support import CHECKOUT

import conductor_md
from conductor_md.session.events import EventType

SLOW = {
    *("anthropic", "filelock", "frontmatter", "genai_prices", "git", "jsonschema", "mcp", "mistune", "numpy"),
    *("psutil", "rapidfuzz", "yaml", "dataclasses", "logging", "subprocess", "tempfile"),
    "conductor_md.conductor",
}
TASK = "add rate limiting to the login API"


def modules_of_a_warm(*arguments, **payload):
    script = (
        "import sys; before = set(sys.modules); from conductor_md.cli import main; main();"
        "print(*set(sys.modules) - before, file=sys.stderr)"
    )
    for id in "123":
        stdin = json.dumps({"session_id": id, **payload})
        command = [sys.executable, "-c", script, *arguments]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=True)
    return done.stdout, set(done.stderr.split())


def test_the_public_names_are_few_and_all_resolve():
    names = "Bundle Choice Conductor ConductorError Decision Problem Role Route Workflow"
    assert [getattr(conductor_md, name).__name__ for name in conductor_md.__all__] == names.split()


def test_every_event_type_has_a_schema_and_no_schema_is_left_over():
    schemas = {path.stem for path in (CHECKOUT / "session/schemas").glob("*.json")}
    assert set(get_args(EventType)) == schemas - {"event"}


def test_only_the_tasks_package_writes_task_events():
    package = CHECKOUT / "src/conductor_md"
    files = (path for path in package.rglob("*.py") if b'.append("task_' in path.read_bytes())
    assert {path.parent.name for path in files} == {"tasks"}


def test_a_warm_route_imports_nothing_slow(repo):
    said, modules = modules_of_a_warm("route", TASK)
    assert "backend" in said
    assert modules & {*SLOW, "tree_sitter"} == set()


@pytest.mark.parametrize(
    ("event", "payload", "answer", "needless"),
    [
        ("prompt", {"prompt": TASK}, "# Conductor", "verify.checks"),
        ("tool", {"tool_name": "Bash", "tool_input": {"command": "git push -f"}}, "approve", "registry"),
        ("tool", {"tool_name": "Read", "tool_input": {"file_path": "a"}}, "", "workspace"),
    ],
)
def test_a_warm_hook_imports_only_what_its_event_needs(repo, event, payload, answer, needless):
    repo.write(".conductor/settings.md", "---\nformat: 1\n---\n")
    said, modules = modules_of_a_warm("hook", "claude", event, **payload)
    assert answer in said
    assert modules & {*SLOW, f"conductor_md.{needless}"} == set()
