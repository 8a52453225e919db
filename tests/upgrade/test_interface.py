"""All that was released is still there. interface.json lists it, and make_interface.py writes that file."""

import io
import json
import sys
from pathlib import Path

import pytest
from upgrade import interface
from upgrade.stored import FIRST, Upgraded

import conductor_md
from conductor_md.cli import main

RELEASED = json.loads(Path(__file__).with_name("interface.json").read_bytes())


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def project(tmp_path, monkeypatch):
    if sys.platform == "win32":
        pytest.skip("the stored check is run with sh")
    project = Upgraded(FIRST, tmp_path.resolve() / "shop")
    monkeypatch.chdir(project.root)
    return project


def keeps(released, now):
    """Whether the parameters *now* are the *released* ones, plus optional ones that move none of them."""
    positional = [each for each in released if not each.startswith(("* ", "**"))]
    return (
        now[: len(positional)] == positional
        and [each for each in now if each in released] == released
        and all("=" in each or "*" in each.removeprefix("* ") for each in now if each not in released)
    )


@pytest.mark.parametrize("command", sorted(set(RELEASED["commands"]) - {"hook"}))
def test_a_released_command_accepts_all_its_subcommands_and_flags(command, capsys):
    # The one unknown flag keeps the command from running, and must be all that the parser objects to.
    for line in RELEASED["commands"][command]:
        with pytest.raises(SystemExit):
            main([command, *line.split(), "--unknown"])
        assert capsys.readouterr().err.endswith(": unrecognized arguments: --unknown\n"), line


def test_the_hook_command_accepts_every_released_host_and_event(monkeypatch, capsys):
    for line in RELEASED["commands"]["hook"]:
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"{}")))
        assert (main(["hook", *line.split()]), capsys.readouterr().err) == (0, ""), line


@pytest.mark.parametrize("word", ["--help", "-h", "help"])
def test_the_overview_names_every_released_command(word, capsys):
    assert main([word]) == 0
    assert set(RELEASED["commands"]) <= set(capsys.readouterr().out.split())


def test_the_version_flag_names_the_program(capsys):
    assert (main(["--version"]), capsys.readouterr().out) == (0, f"conductor-md {conductor_md.__version__}\n")


def test_every_released_name_exists():
    assert set(RELEASED["names"]) - set(interface.names()) == set()


def test_every_released_function_keeps_its_parameters():
    now = interface.names()
    changed = {
        name: {"released": released, "now": now[name]}
        for name, released in RELEASED["names"].items()
        if name in now
        and released != now[name]
        and (None in (released, now[name]) or not keeps(released, now[name]))
    }
    assert changed == {}


def test_results_are_named_tuples_whose_released_fields_keep_their_names_and_positions(project):
    now, released = interface.results(project), RELEASED["results"]
    assert {path: now.get(path, [])[: len(fields)] for path, fields in released.items()} == released


def test_a_verdict_still_has_its_documented_failures(project):
    project.write({"shop/cart.py": ""})
    verdict = conductor_md.Conductor.load(project.root, session="chat").verify()
    assert [result.name for result in verdict.failures] == ["tests"]


def test_the_json_of_commands_keeps_its_released_fields_and_their_types(project):
    now = interface.answers(project)
    lost = [
        f"{command}: {path} was {kind} and is {found}"
        for command, fields in RELEASED["answers"].items()
        for path, kind in fields.items()
        if (found := now[command].get(path, "missing")) == "missing"
        or (found != kind and "null" not in (found, kind))
    ]
    assert lost == []
