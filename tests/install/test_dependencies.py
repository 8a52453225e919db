"""A package that is missing or broken is explained, and a long step shows that it is alive."""

import json
import shutil
import subprocess
import sys
import threading

import pytest
from install.installing import apart, init
from rolefiles import publish
from support import CHECKOUT

from conductor_md.install import dependencies
from conductor_md.project import progress


@pytest.fixture
def bare_python(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    return tmp_path / "bare" / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def launched(python, repo, *arguments):
    command = [
        python,
        "-B",
        "-c",
        "import sys; from conductor_md.cli import main; sys.exit(main())",
        *arguments,
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(CHECKOUT / "src"))
        return subprocess.run(command, cwd=repo.root, capture_output=True, text=True)


def test_with_no_package_at_all_doctor_names_each_and_uninstall_works(repo, bare_python):
    init(repo, "claude", "aider")
    done = launched(bare_python, repo, "doctor", "--json")
    said = [problem.partition(";")[0] for problem in json.loads(done.stdout)["problems"]]
    assert (done.returncode, len(said) > 15) == (1, True)
    assert said == [f"the package {name} is missing" for name in dependencies.requirements()]
    done = launched(bare_python, repo, "init", "--yes")
    assert (done.returncode, "is missing; install Conductor again" in done.stderr) == (2, True)
    assert launched(bare_python, repo, "uninstall", "--yes", "--purge").returncode == 0


def test_doctor_asks_the_python_that_the_hooks_use(repo, bare_python):
    init(repo, "claude")
    record = repo.read(".git/conductor/python").splitlines()
    repo.write(".git/conductor/python", f"{record[0]}\n{bare_python.as_posix()}\n{record[2]}\n")
    result = repo.run("doctor")
    assert (result.code, "the package tree-sitter is missing" in result.out) == (1, True)


@pytest.mark.parametrize(
    ("source", "cause"),
    [("raise ImportError('undefined symbol')", "ImportError: undefined symbol"), ("def (", "SyntaxError")],
)
@pytest.mark.parametrize(("command", "code"), [("doctor", 1), ("map", 2)])
def test_a_broken_package_is_named_without_a_traceback(repo, tmp_path, source, cause, command, code):
    (folder := tmp_path / "site").mkdir()
    (folder / "tree_sitter.py").write_text(source)
    for slow in ("anthropic", "mcp"):
        (folder / f"{slow}.py").touch()
    result = apart(command, cwd=repo.root, PYTHONPATH=str(folder))
    assert (result.code, "Traceback" in result.err) == (code, False)
    assert f"the package tree-sitter is broken ({cause}" in result.out + result.err


def test_a_package_that_is_too_old_is_named(repo, monkeypatch):
    monkeypatch.setattr(dependencies, "requirements", lambda: {"PyYAML": "999.1", "mistune": "1"})
    [said] = repo.run("doctor", "--json").json["problems"]
    assert said.startswith("the package PyYAML is too old")


def test_a_missing_git_is_named(repo, only_git):
    init(repo, "claude")
    (only_git / "git").unlink()
    assert repo.run("doctor", "--json").json["problems"] == ["git is not on the PATH; install it"]


def test_a_damaged_model_is_a_problem_only_where_it_is_used(repo, monkeypatch):
    pytest.importorskip("onnxruntime")
    init(repo, "claude")
    for name in ("tokenizer.json", "onnx/model.onnx"):
        repo.write(f"model/{name}", "damaged")
    monkeypatch.setenv("CONDUCTOR_MODEL_DIR", "model")
    assert repo.run("doctor").code == 0
    repo.write(".conductor/settings.md", "---\nsemantic: on\n---\n")
    assert "cannot load the model in" in repo.run("doctor").out


def test_a_bug_is_not_blamed_on_a_package(repo, monkeypatch):
    monkeypatch.setattr("conductor_md.cli.setup.examine", lambda project: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        repo.run("doctor")


def test_a_step_goes_on_reporting_until_it_ends(monkeypatch):
    monkeypatch.setattr(progress, "SECONDS", 0.01)
    said, enough = [], threading.Event()
    with progress.ticking(lambda line: (said.append(line), len(said) > 2 and enough.set()), "fetching"):
        assert enough.wait(30)
    assert (said[0], said[2].endswith(" s so far")) == ("fetching", True)


def test_a_fetch_is_announced_only_when_there_is_one(repo, tmp_path):
    publish(tmp_path / "hive", "keeper")
    assert repo.run("library", "add", tmp_path / "hive").err.startswith("fetching hive\n")
    assert repo.run("library", "sync", "hive").err == ""
    shutil.move(repo.root / ".conductor/libraries/hive", tmp_path / "moved")
    assert repo.run("library", "sync", "hive").err.startswith("fetching hive\n")
