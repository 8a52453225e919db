import subprocess

import pytest

from conductor_md.project.errors import ConductorError
from conductor_md.project.root import Project, user_dir


def add_submodule(repo, path, files):
    origin = repo.root.parent / "origin"
    for name in files:
        (origin / name).parent.mkdir(parents=True, exist_ok=True)
        (origin / name).write_text("x")
    for command in (["init"], ["add", "."], ["commit", "-m", "start"]):
        subprocess.run(["git", *command], cwd=origin, check=True, capture_output=True)
    repo.git("submodule", "add", str(origin), path)


def test_a_sub_folder_finds_the_top_of_the_worktree(repo):
    assert Project.find(repo.write("a/b/pyproject.toml", "").parent).root == repo.root


def test_the_nearest_conductor_folder_wins(repo):
    repo.write(".conductor/x", "")
    repo.write("app/.conductor/x", "")
    assert Project.find(repo.write("app/src/x", "").parent).root == repo.root / "app"


def test_a_submodule_belongs_to_the_project_around_it_once_that_is_set_up(repo):
    add_submodule(repo, "vendor/lib", ["x"])
    assert Project.find("vendor/lib").root == repo.root / "vendor/lib"
    repo.write(".conductor/x", "")
    assert Project.find("vendor/lib").root == repo.root


def test_a_nested_worktree_keeps_its_own_state(repo):
    repo.commit()
    repo.write(".conductor/x", "")
    repo.git("worktree", "add", "-q", "trees/fix")
    assert Project.find("trees/fix").local_dir("state") == repo.root / "trees/fix/.conductor/state"


def test_a_conductor_folder_in_the_home_folder_claims_nothing_below_it(own_home):
    (own_home / ".conductor").mkdir()
    (own_home / "notes").mkdir()
    assert Project.find(own_home / "notes").root == (own_home / "notes").resolve()


def test_local_folders_are_ignored_by_git(repo):
    (repo.project.local_dir("state") / "log").write_text("x")
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize("name", ["state", "cache"])
def test_a_local_folder_that_git_tracks_is_refused_until_it_is_untracked(repo, name):
    repo.project.local_dir(name)
    repo.git("add", "-f", f".conductor/{name}")
    with pytest.raises(ConductorError, match=f"git rm -r .conductor/{name}"):
        repo.project.local_dir(name)
    repo.git("rm", "-rf", f".conductor/{name}")
    assert repo.project.local_dir(name).is_dir()


def test_state_that_came_in_a_submodule_is_refused(repo):
    add_submodule(repo, ".conductor", ["state/log"])
    with pytest.raises(ConductorError, match="git tracks"):
        repo.project.local_dir("state")


@pytest.mark.parametrize("link", [".conductor", ".conductor/state"])
def test_nothing_is_written_through_a_linked_folder(repo, tmp_path, link):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (repo.root / link).parent.mkdir(exist_ok=True)
    (repo.root / link).symlink_to(elsewhere)
    with pytest.raises(ConductorError, match="symbolic link"):
        repo.project.local_dir("state")
    assert not any(elsewhere.iterdir())


def test_the_cache_moves_into_the_project_only_once_it_is_set_up(repo, monkeypatch):
    monkeypatch.delenv("CONDUCTOR_CACHE_DIR")
    assert repo.project.cache_dir() == user_dir("cache")
    assert not repo.project.home.exists()
    repo.project.home.mkdir()
    assert repo.project.cache_dir() == repo.project.home / "cache"
