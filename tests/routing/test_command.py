"""`conductor route`, the Python API and the `semantic` switch."""

import json
import os
import subprocess
import sys

import pytest
from routing.asking import route, rules

from conductor_md import Conductor
from conductor_md.project import embedding
from conductor_md.project.errors import ConductorError

TASK = "add rate limiting to the login API"


def lines(*tasks):
    return "".join(json.dumps({"task": task}) + "\n" for task in tasks)


def test_the_same_input_gives_the_same_bytes_in_every_process(repo, tmp_path):
    rules(repo, "| refund | | docs | | | a.md, b.md |")
    Conductor.load().teach("rotate the partner signing keys", ["git"])
    tasks = lines(
        TASK, "优化图片加载", "it is slow", "refund", "rotate partner keys", "\ud800 fix a.py, then b.tf"
    )

    def output(seed, *arguments, **more):
        command = [sys.executable, "-m", "conductor_md", *arguments]
        env = {**os.environ, "PYTHONHASHSEED": seed, **more}
        return subprocess.run(command, input=tasks.encode(), env=env, capture_output=True, check=True).stdout

    for arguments in (("route", "--batch", "-"), ("bundle", "it is slow", "--max-chars", "2500")):
        assert output("1", *arguments) == output("2", *arguments, CONDUCTOR_CACHE_DIR=str(tmp_path / "cold"))


def test_dry_runs_create_nothing_in_a_folder_that_is_not_set_up(repo, tmp_path, monkeypatch):
    (bare := tmp_path / "bare").mkdir()
    monkeypatch.chdir(bare)
    assert [repo.run(command, TASK).code for command in ("route", "bundle")] == [0, 0]
    assert not list(bare.iterdir())


def test_output_is_plain_in_a_pipe_and_coloured_in_a_terminal(repo, monkeypatch):
    plain = repo.run("route", TASK).out
    assert "Role      core/backend\n" in plain
    assert "\x1b" not in plain
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b[32mcore/backend" in repo.run("route", TASK).out
    monkeypatch.setenv("NO_COLOR", "1")
    assert repo.run("route", TASK).out == plain


def test_explain_says_why_the_winner_won_and_the_others_lost(repo):
    ranking = repo.run("route", TASK, "--explain").out.partition("Ranking")[2]
    winner, _, others = ranking.partition("\n2. ")
    assert "core/backend" in winner
    assert "rate" in winner
    assert others.count("lost by") == 4
    found = repo.run("route", TASK, "--explain", "--json").json
    assert [standing["id"] for standing in found["explanation"]] == found["candidates"]


def test_a_batch_has_one_line_out_for_each_line_in(repo):
    done = repo.run("route", "--batch", "-", stdin=lines(TASK, " ", "thanks"))
    first, second, third = map(json.loads, done.out.splitlines())
    assert first == repo.run("route", TASK, "--json").json
    assert (done.code, list(second), third["roles"]) == (2, ["error"], [])


def test_a_bad_batch_line_is_named(repo):
    repo.write("tasks.jsonl", "\ufeff" + lines(TASK) + "oops\n")
    assert "tasks.jsonl:2: no task" in repo.run("route", "--batch", "tasks.jsonl").err


@pytest.mark.parametrize("task", ["/qa the checkout", "use the qa workflow on the checkout"])
def test_a_workflow_can_be_named(repo, task):
    assert route(task)[9:11] == ("core/qa", "you chose it")


def test_a_route_is_immutable_all_the_way_down(repo):
    found = route(TASK, profile="production-strict")
    assert found.gates
    assert hash(found) == hash(route(TASK, profile="production-strict"))


def test_semantic_is_off_until_the_flag_or_the_settings_ask(repo, monkeypatch):
    monkeypatch.setattr(embedding, "find_spec", lambda _name: None)
    assert repo.run("route", TASK).code == 0
    by_flag = repo.run("route", TASK, "--semantic")
    repo.write(".conductor/settings.md", "---\nsemantic: on\n---\n")
    for done in (by_flag, repo.run("route", TASK), repo.run("model")):
        assert done.code == 2
        assert "`semantic` extra is not installed" in done.err


def test_without_numpy_the_extra_is_named(repo):
    hide = "import sys; sys.modules['numpy'] = None; from conductor_md.cli import main; sys.exit(main())"
    done = subprocess.run([sys.executable, "-c", hide, "route", TASK, "--semantic"], capture_output=True)
    assert done.returncode == 2
    assert b"`semantic` extra is not installed" in done.stderr


def test_a_missing_model_says_how_to_get_it(repo, monkeypatch):
    pytest.importorskip("onnxruntime")
    monkeypatch.delenv("CONDUCTOR_MODEL_DIR", raising=False)
    monkeypatch.setattr(embedding, "MODEL", "nobody/nothing")
    assert "with `conductor model`" in repo.run("route", TASK, "--semantic").err


def test_semantic_finds_a_role_that_shares_no_word_with_the_task(repo):
    try:
        embedding.load_embedder(repo.project)
    except ConductorError as error:
        pytest.skip(str(error))
    for name, about in (
        ("vet", "Treats sick cats and dogs."),
        ("baker", "Bakes bread."),
        ("tailor", "Sews suits."),
    ):
        repo.write(f"mine/{name}.md", f"---\nname: {name}\ndescription: {about}\n---\n{about}")
    conductor = Conductor.load(libraries=["mine"], builtin=False, semantic=True)
    assert conductor.route("diagnose my kitten's illness").candidates[0] == "mine/vet"
