import inspect
import json
from pathlib import Path

import pytest

from conductor_md import Conductor, ConductorError
from conductor_md.project.values import Several

TASK = "add a search endpoint"
FILE = "src/app.py"
FORMS = pytest.mark.parametrize("form", [str, Path, lambda text: [Path(text)], lambda text: iter([text])])


@pytest.fixture
def conductor(repo):
    repo.write(".conductor/settings.md", "---\nformat: 1\n---\n")
    repo.write(FILE, "x = 1\n")
    repo.commit()
    return Conductor.load()


def logged(conductor):
    return json.dumps([event.data for event in conductor.events()])


def test_every_list_argument_says_that_it_takes_a_lone_string():
    kinds = {
        str(parameter.annotation)
        for _, method in inspect.getmembers(Conductor, inspect.isroutine)
        if method.__name__[0] != "_" and method.__name__ != "trust"
        for parameter in inspect.signature(method).parameters.values()
    }
    assert {kind for kind in kinds if "collections.abc" in kind and "Callable" not in kind} == {str(Several)}


@FORMS
def test_a_lone_protected_path_is_stopped(conductor, form):
    assert not conductor.gate(writes=form(".claude/settings.json")).allowed


@FORMS
def test_looking_up_takes_a_lone_path_or_name(conductor, repo, form):
    assert conductor.route(TASK, paths=form(FILE), roles=form("mobile")) == conductor.route(
        TASK, paths=[FILE], roles=["mobile"]
    )
    assert conductor.explain(TASK, paths=form(FILE)) == conductor.explain(TASK, paths=[FILE])
    assert [file.path for file in conductor.map(paths=form(FILE))] == [FILE]
    route = conductor.route(TASK, roles="mobile")
    assert conductor.bundle(route, known_roles=form("core/mobile")) != conductor.bundle(route)
    assert conductor.bundle(route, known_roles=form("core/mobile-two")) == conductor.bundle(route)
    repo.write("team/keeper.md", "---\nname: keeper\ndescription: Keeps bees.\n---\n")
    assert Conductor.load(libraries=form("team")).find("keeper").id == "team/keeper"


@FORMS
def test_a_task_records_a_lone_path_or_name_whole(conductor, form):
    conductor.start(
        TASK, roles=form("backend"), paths=form(FILE), writable=form("src/**"), criteria=form("quick")
    )
    assert (conductor.gate(writes=FILE).allowed, conductor.gate(writes="s").allowed) == (True, False)
    conductor.decide(
        "Use pages", paths=form("src/pages.py"), supersedes=form(conductor.decide("Use offsets"))
    )
    handed = {"files": form(FILE), "constraints": form("no new table"), "criteria": form("tested")}
    conductor.hand_off("database", state="half done", **handed)
    task = conductor.override(why="asked", roles=form("mobile"), gates=form("authority"))
    assert list(task.roles) == ["core/mobile"]
    for whole in ("quick", "src/pages.py", "no new table", "tested", "authority"):
        assert f'"{whole}"' in logged(conductor)
    assert [result.name for result in conductor.verify(checks=form("secrets")).results] == ["secrets"]


@FORMS
def test_notes_and_lessons_take_a_lone_path_or_name(conductor, form):
    old = conductor.note("Old", "Offsets.").stem
    note = conductor.note("New", "Pages.", paths=form(FILE), roles=form("backend"), supersedes=form(old))
    assert f'paths: ["{FILE}"]\nroles: ["core/backend"]\nsupersedes: ["{old}"]' in note.read_text()
    assert "core/mobile" in conductor.teach(TASK, form("mobile")).read_text()


def test_trust_takes_a_lone_runnable_and_refuses_text(conductor, repo):
    repo.write(".conductor/governance/checks.md", "| Check | Command |\n|---|---|\n| tests | `true` |\n")
    with pytest.raises(ConductorError, match="what `runnables` returned"):
        conductor.trust("true")
    conductor.trust(conductor.runnables()[0])
    assert conductor.runnables()[0].trusted


@pytest.mark.parametrize("wrong", [3, [3], [[FILE]]])
def test_what_is_no_path_is_refused_clearly(conductor, wrong):
    with pytest.raises(ConductorError, match="a string, a path or a list of them"):
        conductor.gate(writes=wrong)
