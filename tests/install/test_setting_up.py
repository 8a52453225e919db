"""Where `init` agrees to run, what it chooses, and what it says."""

import os
import shutil
import subprocess
import sys

import pytest
from hosts.chatting import files_of
from install.installing import Terminal, apart, init
from support import CHECKOUT

from conductor_md.cli import main
from conductor_md.project.embedding import MODEL


def copy_of_conductor(folder):
    """A checkout at *folder*. Returns the variables under which it is the one that runs."""
    for name in ("business", "governance", "registry", "roles/core", "session", "workflows/core"):
        shutil.copytree(CHECKOUT / name, folder / name)
    (folder / "src").symlink_to(CHECKOUT / "src")
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    return {"PYTHONPATH": str(folder / "src")}


def test_a_dry_run_leaves_nothing_in_the_users_cache_or_environment(repo, own_home, monkeypatch):
    monkeypatch.delenv("CONDUCTOR_CACHE_DIR")
    before = files_of(own_home)
    assert repo.run("init", "--dry-run", "--host", "claude", "--profile", "mvp").code == 0
    assert files_of(own_home) == before
    assert "CONDUCTOR_CACHE_DIR" not in os.environ


def test_the_home_folder_is_not_set_up(repo, own_home, monkeypatch):
    monkeypatch.chdir(own_home)
    result = repo.run("init", "--yes", "--host", "claude")
    assert (result.code, "run this in a project" in result.err) == (2, True)
    assert not (own_home / ".claude").exists()


def test_conductors_own_folder_is_not_set_up(repo):
    variables = copy_of_conductor(folder := repo.root / "conductor")
    result = apart("init", "--yes", "--host", "claude", cwd=folder, **variables)
    assert (result.code, "this is Conductor's own folder" in result.err) == (2, True)
    assert not (folder / ".conductor").exists()


def test_teammates_are_told_the_path_of_the_submodule(repo):
    variables = copy_of_conductor(repo.root / "my tools/conductor")
    shown = apart("init", "--dry-run", "--host", "claude", cwd=repo.root, **variables).out
    assert '+python3 "my tools/conductor/activate_conductor.py"' in shown
    assert "pipx install" not in shown


def test_a_conductor_folder_that_is_a_link_is_not_written_through(repo, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (repo.root / ".conductor").symlink_to(elsewhere)
    result = repo.run("init", "--yes", "--host", "claude")
    assert (result.code, "make it a real folder" in result.err) == (2, True)
    assert (list(elsewhere.iterdir()), list(files_of(repo.root))) == ([], [])


@pytest.mark.parametrize("name", ["it's", "$app", "100%"])
def test_a_sub_project_whose_path_would_break_the_hook_commands_is_refused(repo, monkeypatch, name):
    (repo.root / name / ".conductor").mkdir(parents=True)
    monkeypatch.chdir(repo.root / name)
    result = repo.run("init", "--yes", "--host", "gemini")
    assert (result.code, f"cannot name the folder {name}/" in result.err) == (2, True)
    assert not (repo.root / name / ".gemini").exists()


def test_a_misspelt_host_sets_up_none_and_gets_a_suggestion(repo):
    result = repo.run("init", "--yes", "--host", "codex,cluade")
    assert (result.code, "unknown host 'cluade'" in result.err, "claude" in result.err) == (2, True, True)
    assert files_of(repo.root) == {}


@pytest.mark.parametrize(
    ("files", "programs", "hosts"),
    [
        ([], [], ["claude"]),
        ([], ["gemini"], ["gemini"]),
        (["AGENTS.md"], [], ["codex"]),
        (["AGENTS.md"], ["opencode"], ["codex", "opencode"]),
        (["AGENTS.md", ".cursorrules"], ["gemini"], ["cursor"]),
    ],
)
def test_hosts_are_chosen_by_the_projects_files_and_then_by_the_path(repo, only_git, files, programs, hosts):
    for name in files:
        repo.write(name, "")
    for name in programs:
        (only_git / name).touch(0o755)
    assert repo.run("init", "--json").json["hosts"] == hosts


def test_repeating_a_choice_is_no_problem_and_a_new_one_is_added(repo):
    repo.run("init", "--yes", "--host", "claude", "--profile", "mvp")
    again = repo.run("init", "--yes", "--json", "--profile", "mvp", "--scenario", "startup-fast").json
    assert again["problems"] == []
    assert "profile: mvp\nscenario: startup-fast\n" in repo.read(".conductor/settings.md")


def test_routing_rules_that_the_project_already_has_get_no_rival(repo):
    repo.write(".conductor/ROUTING.md", "| Keywords | Role |\n|---|---|\n| zebra | docs |\n")
    init(repo, "claude")
    assert not (repo.root / ".conductor/business/ROUTING.md").exists()
    assert repo.run("route", "feed the zebra", "--json").json["roles"][0]["id"] == "core/docs"


def test_a_projects_own_instructions_are_installed_unless_they_are_too_long(repo):
    repo.write(".conductor/session/instructions.md", "Ask first.\n" * 200)
    result = repo.run("init", "--yes", "--host", "claude")
    assert (result.code, "instructions.md:1: it has over 1,900 bytes" in result.err) == (2, True)
    assert files_of(repo.root) == {}
    repo.write(".conductor/session/instructions.md", "Ask first.\n")
    init(repo, "claude")
    assert "\nAsk first.\n" in repo.read("CLAUDE.md")


def test_a_fault_after_the_files_are_written_is_a_note_and_not_a_failure(repo):
    repo.write(".conductor/state/sessions/old.jsonl", "")
    repo.commit()
    assert "Mend this: git tracks files in" in init(repo, "claude").out
    assert (repo.root / ".claude/settings.json").exists()


def test_a_question_without_an_answer_writes_nothing(repo, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", Terminal("claude"))
    assert main(["init"]) == 2
    assert "the question got no answer" in capsys.readouterr().err
    assert [path.name for path in repo.root.iterdir()] == [".git"]


def test_an_edit_made_while_init_waits_for_a_yes_is_not_overwritten(repo, monkeypatch, capsys):
    repo.write(".conductor/settings.md", "---\nformat: 1\n---\n")
    repo.write("CLAUDE.md", "Old\n")
    monkeypatch.setattr("sys.stdin", Terminal("y", meanwhile=lambda: repo.write("CLAUDE.md", "New\n")))
    assert main(["init", "--host", "claude"]) == 2
    assert "CLAUDE.md:1: it changed since the preview" in capsys.readouterr().err
    assert files_of(repo.root) == {"CLAUDE.md": (False, b"New\n")}
    assert not (repo.root / ".conductor/conductor").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="the launcher is run with /bin/sh")
def test_the_launcher_starts_conductor_with_a_python_that_does_not_have_the_package(repo, tmp_path):
    """So it is with a submodule, whose environment holds only the dependencies."""
    init(repo, "claude")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    record = repo.read(".git/conductor/python")
    repo.write(".git/conductor/python", record.replace(sys.executable, str(tmp_path / "bare/bin/python")))
    assert repo.read(".git/conductor/python") != record
    assert subprocess.check_output([".conductor/conductor", "--version"]).startswith(b"conductor-md ")


def test_offline_the_model_is_found_in_the_cache_or_its_lack_is_explained(repo, tmp_path):
    pytest.importorskip("onnxruntime")
    variables = {
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_HOME": str(tmp_path / "hf"),
    }
    result = apart("model", cwd=repo.root, **variables)
    assert (result.code, f"cannot download {MODEL}" in result.err) == (2, True)
    assert result.err.startswith(f"downloading {MODEL}")
    model, commit = tmp_path / "hub" / f"models--{MODEL.replace('/', '--')}", "0" * 40
    for name in ("refs/main", f"snapshots/{commit}/tokenizer.json", f"snapshots/{commit}/onnx/model.onnx"):
        (model / name).parent.mkdir(parents=True, exist_ok=True)
        (model / name).write_text(commit)
    assert apart("model", cwd=repo.root, **variables).out == f"{MODEL} is in {model / 'snapshots' / commit}\n"
