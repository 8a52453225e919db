"""What a killed process leaves behind goes with a later run, and what a live one is using stays."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from install.installing import init
from rolefiles import publish

from conductor_md.context.codemap.refresh import refresh
from conductor_md.project.files import write_atomically
from conductor_md.project.scratch import remove_leftovers, scratch_folder

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="without locks, a leftover goes by its age")
WRITE = "from conductor_md.project.files import *; write_atomically(Path(sys.argv[1]), 'new')"
MAIN = "from conductor_md.cli import main; main(sys.argv[1:])"


@pytest.fixture(autouse=True)
def own_temporary_folder(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))


def killed(code, *arguments, renaming=""):
    """Run *code*, which dies when it first renames something to a path that ends with *renaming*."""
    dies = f"event == 'os.rename' and str(args[1]).endswith({renaming!r}) and os.kill(os.getpid(), 9)"
    script = f"import os, sys; sys.addaudithook(lambda event, args: {dies}); {code}"
    assert subprocess.run([sys.executable, "-c", script, *map(str, arguments)]).returncode == -9


def leftovers(folder):
    return list(folder.rglob("*.tmp"))


@pytest.mark.parametrize("name", ["x" * 255, "茶" * 85], ids=["ASCII", "Chinese"])
def test_a_file_with_the_longest_name_is_replaced_and_keeps_its_mode(repo, name):
    (path := repo.write(f"a/{name}", "old")).chmod(0o640)
    write_atomically(path, "new")
    assert (path.read_text(), path.stat().st_mode & 0o777, os.listdir(path.parent)) == ("new", 0o640, [name])


def test_the_next_write_in_the_folder_removes_a_leftover_without_listing_it(repo, monkeypatch):
    killed(WRITE, repo.write("a/one", "old"))
    assert (repo.read("a/one"), len(leftovers(repo.root))) == ("old", 1)
    with monkeypatch.context() as patch:
        patch.delattr(os, "listdir")
        patch.delattr(os, "scandir")
        write_atomically(repo.root / "a/two", "2")
    assert leftovers(repo.root) == []


def test_a_write_that_fails_leaves_nothing(repo):
    repo.write("folder/file", "")
    with pytest.raises(IsADirectoryError):
        write_atomically(repo.root / "folder", "text")
    assert leftovers(repo.root) == []


def test_writers_in_one_folder_never_take_each_others_file(repo):
    def write(name):
        for turn in range(150):
            write_atomically(repo.root / name, text := f"{name}{turn}" * 500)
            assert repo.read(name) == text

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, "abcdef"))
    assert leftovers(repo.root) == []


def test_a_link_with_the_temporary_name_is_not_written_through(repo):
    (repo.root / ".conductor-0.tmp").symlink_to(repo.write("mine", "mine"))
    write_atomically(repo.root / "other", "new")
    assert (repo.read("mine"), repo.read("other")) == ("mine", "new")


@pytest.mark.parametrize("later", ["a chat starts", "init", "doctor", "uninstall"])
def test_leftovers_in_folders_that_are_never_written_again_go_too(repo, tmp_path, later):
    init(repo, "claude")
    repo.write(".gitignore", "*.tmp\n")
    mine = [repo.write(name, "mine") for name in ("src/.notes.0123456789ab.tmp", "src/draft.tmp")]
    for name in ("src/deep/app.py", ".conductor/state/runs/1/report.md"):
        killed(WRITE, repo.root / name)
    repo.write(".conductor/cache/.index.db.0123456789ab.tmp", "as the first release named it")
    if later == "a chat starts":
        refresh(repo.project, wait=0)
    else:
        repo.run(later, *["--yes"] * (later != "doctor"))
    assert sorted(leftovers(tmp_path)) == mine


def test_a_killed_index_build_leaves_nothing_after_the_next(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("CONDUCTOR_CACHE_DIR", str(tmp_path / "cache"))
    killed(MAIN, "roles", renaming=".db")
    assert leftovers(tmp_path)
    assert (repo.run("roles").code, leftovers(tmp_path)) == (0, [])


def test_the_clone_of_a_killed_fetch_goes_with_the_next_fetch(repo, tmp_path):
    for name in ("hive", "nest"):
        publish(tmp_path / name, "keeper")
    killed(MAIN, "library", "add", tmp_path / "hive", renaming="libraries/hive")
    assert len(leftovers(tmp_path)) == 2
    assert (repo.run("library", "add", tmp_path / "nest").code, leftovers(tmp_path)) == (0, [])


def test_a_folder_that_is_in_use_is_not_swept(repo):
    with scratch_folder() as folder:
        os.utime(folder, (0, 0))
        remove_leftovers(repo.project)
        assert folder.is_dir()
    assert not folder.exists()
