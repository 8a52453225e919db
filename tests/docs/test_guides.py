"""Follow the tutorials as a reader does, and compare what is printed with what the page shows.

Each `sh` block is run, unless the line above it is `<!-- not run -->`. It must exit 0, or N after
`<!-- exit N -->`. Its standard output must be the `text` block that comes straight after it, or else
be empty. In that block a line of `...` stands for any lines.
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

DOCS = Path(__file__).parents[2] / "docs"
STEP = re.compile(
    r"^(?:<!-- (?P<note>not run|exit \d+) -->\n)?```sh\n(?P<commands>.*?)^```\n"
    r"(?:\n```text\n(?P<output>.*?)^```\n)?",
    re.MULTILINE | re.DOTALL,
)
VARYING = {r"\b([tr])[0-9a-f]{6}\b": r"\1-ID", r"\b\d+\.\d+ ?s\b": "SECONDS"}

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the pages are written for a POSIX shell")


class Step(NamedTuple):
    commands: str
    output: str
    code: int


def steps_of(page):
    return [
        Step(found["commands"], found["output"] or "", int((found["note"] or "0").removeprefix("exit ")))
        for found in STEP.finditer(page)
        if found["note"] != "not run"
    ]


def steady(text):
    for pattern, name in VARYING.items():
        text = re.sub(pattern, name, text)
    return text


def shows(shown, printed):
    lines = steady(shown).splitlines()
    pattern = "".join(r"(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in lines)
    return re.fullmatch(pattern, steady(printed)) is not None


def follow(page, scratch):
    """Run the steps of *page* in an empty folder. Each starts in the folder where the last one ended."""
    start, place = scratch.resolve() / "reader", scratch / "folder.txt"
    start.mkdir()
    place.write_text(str(start), encoding="utf-8")
    programs = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": programs, "PLACE": str(place), "PYTHONUTF8": "1"}
    for step in steps_of(page):
        script = f'trap \'printf %s "$PWD" > "$PLACE"\' EXIT\n{step.commands}'
        done = subprocess.run(
            ["sh", "-ec", script],
            cwd=place.read_text(encoding="utf-8"),
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )
        printed = done.stdout.replace(str(start), "/path/to")
        story = f"\n{step.commands}\nshown:\n{step.output}\nprinted:\n{printed}\nstderr:\n{done.stderr}"
        assert done.returncode == step.code, f"exit code {done.returncode}{story}"
        assert shows(step.output, printed), f"other output{story}"


@pytest.mark.parametrize(("name", "least"), [("tutorial.md", 13), ("zh/getting-started.md", 4)])
def test_a_guide_prints_what_it_shows(name, least, tmp_path):
    page = (DOCS / name).read_text(encoding="utf-8")
    assert len(steps := steps_of(page)) >= least
    assert page.count("```text\n") == sum(bool(step.output) for step in steps), "an output is not checked"
    follow(page, tmp_path)


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        ("```sh\necho Task t123abc: FAILED\n```\n\n```text\nTask t123abc: DONE\n```\n", "other output"),
        ("```sh\necho one; echo two\n```\n\n```text\n...\none\n```\n", "other output"),
        ("```sh\necho unannounced\n```\n", "other output"),
        ("```sh\nfalse\ntrue\n```\n", "exit code 1"),
        ("<!-- exit 1 -->\n```sh\ntrue\n```\n", "exit code 0"),
    ],
)
def test_an_untrue_guide_fails(page, complaint, tmp_path):
    with pytest.raises(AssertionError, match=complaint):
        follow(page, tmp_path)
