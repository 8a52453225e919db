"""Bundles of every role and workflow in the real libraries."""

import re
from pathlib import Path

import pytest
from bundle.checking import assert_sound, headings

from conductor_md import Conductor

TASK = "check the login page"
CHINESE = "删除生产数据库的旧订单，然后部署到生产环境。" * 50


@pytest.fixture
def gstack(repo, library):
    return Conductor.load(libraries=[library("gstack"), library("agency-agents")])


def own(conductor):
    return [workflow.id for workflow in conductor.workflows() if workflow.id.startswith("gstack/")]


@pytest.mark.parametrize("name", ["agency-agents", "voltagent"])
def test_every_role_fits_alone_and_in_company(repo, library, name):
    conductor = Conductor.load(libraries=[library(name)])
    ids = [role.id for role in conductor.roles() if role.id.startswith(name)]
    assert len(ids) > 150
    for id in ids:
        made = conductor.bundle(TASK, roles=[id])
        assert_sound(made)
        checklist = made.text.partition("## Role: ")[2]
        assert len(made.text.encode()) < 3_000, id
        assert checklist.count("\n- ") >= 3, id
        assert "```" not in checklist, id
        assert "- You are " not in checklist, id
    for start in range(0, len(ids), 3):
        three = ids[start : start + 3]
        assert_sound(conductor.bundle(CHINESE, roles=three, workflow="ship", profile="production-strict"))


def test_every_workflow_fits_with_three_roles(gstack):
    roles = ["backend-architect", "frontend-developer", "security-engineer"]
    for id in own(gstack):
        assert_sound(gstack.bundle(CHINESE, roles=roles, workflow=id, profile="production-strict"))


def test_every_step_in_an_outline_can_be_fetched_whole(gstack):
    for id in own(gstack):
        made = gstack.bundle(TASK, workflow=id)
        assert_sound(made)
        if "--step N" in made.text:
            outline = made.text.split("not the one in its title.\n\n")[1].split("\n\n")[0].split("\n")
            steps = [gstack.show(id, step=number) for number in range(1, len(outline) + 1)]
            assert "\n".join(steps) == gstack.show(id)
            assert all(line.partition(". ")[2] in step for line, step in zip(outline, steps, strict=True))
            assert any(step.strip().rpartition("\n\n")[2] in made.text for step in steps), id


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("review", "Step 1: Check branch"),
        ("ship", "Ship: Fully Automated Ship Workflow"),
        ("qa", "Step 0: Detect platform and base branch"),
        ("investigate", "Phase 1: Root Cause Investigation"),
    ],
)
def test_the_room_goes_to_real_steps(gstack, name, step):
    titles = headings(gstack.bundle(TASK, workflow=f"gstack/{name}").text)
    assert step in titles
    assert "When to invoke this skill" not in titles


def test_no_preamble_telemetry_or_install_path_is_left(gstack):
    gone = ("## Preamble", "## Telemetry", "gstack-telemetry-log", "~/.claude/skills/gstack/")
    assert [(id, mark) for id in own(gstack) for mark in gone if mark in gstack.show(id)] == []


def test_references_lead_to_files_that_can_be_read(gstack, library):
    folder = re.escape(library("gstack").resolve().as_posix())
    for name in ("review", "ship", "qa"):
        files = set(re.findall(rf"{folder}/[\w./-]+\.md\b", gstack.show(f"gstack/{name}")))
        assert files
        for file in files:
            assert Path(file).is_file()
            assert gstack.show(f"gstack/{name}", file=file).strip()


def test_missing_programs_are_named_and_the_built_in_workflow_is_offered(gstack):
    text = gstack.bundle(TASK, workflow="gstack/qa").text
    assert re.search(r"own programs \(.*\), which are not installed", text)
    assert "`conductor show core/qa`" in text
    assert "gstack" not in gstack.show("core/qa")


def test_what_widens_scope_is_only_a_suggestion(gstack):
    lines = [
        line
        for id in own(gstack)
        for line in gstack.show(id).lower().split("\n")
        if "completeness is cheap" in line
    ]
    assert lines
    assert all("suggestion only, needs the user's approval" in line for line in lines)
