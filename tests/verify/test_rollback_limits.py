"""Rollback when there is nothing to go back to, something is in the way, or it cannot finish."""

import os
import shutil
import subprocess
import sys

import pytest
from verifying import CHECKS, begin, python, set_checks

from conductor_md import Conductor

posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX links and limits")

ROLLBACK_ON_A_FULL_DISK = """
import resource
from conductor_md.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, resource.RLIM_INFINITY))
raise SystemExit(main(["rollback", "--yes"]))
"""
LARGE = "x" * 2_000_000


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "there is no checkpoint"),
        (["--task", "t1"], "task t1 has no checkpoint"),
        (["--undo"], "there is no rollback to undo"),
        (["--task", "t1", "--undo"], "task t1 has no rollback to undo"),
        (["--task", "t9"], "there is no task 't9'"),
    ],
)
def test_with_nothing_to_go_back_to_it_says_what_is_lacking(repo, arguments, cause):
    begin(repo, checkpoint=False)
    repo.write("a.txt", "mine")
    refused = repo.run("rollback", *arguments, "--yes")
    assert refused.code == 2
    assert cause in refused.err
    assert repo.read("a.txt") == "mine"


def test_a_named_task_is_undone_and_a_later_tasks_work_stays(repo):
    repo.write("a.txt", "before the first")
    begin(repo, id="first")
    repo.write("a.txt", "by the first")
    begin(repo, id="second")
    repo.write("b.txt", "by the second")
    assert repo.run("rollback", "--task", "first", "--yes").code == 0
    assert (repo.read("a.txt"), repo.read("b.txt")) == ("before the first", "by the second")


def test_a_project_that_its_repository_ignores_has_no_checkpoint_and_says_why(repo, monkeypatch):
    repo.write(".gitignore", "scratch/\n")
    repo.root = repo.root / "scratch"
    (repo.root / ".conductor").mkdir(parents=True)
    monkeypatch.chdir(repo.root)
    repo.write("a.txt", "old")
    begin(repo)
    repo.write("a.txt", "new")
    refused = repo.run("rollback", "--yes")
    assert refused.code == 2
    assert f"task t1 has no checkpoint: git ignores {repo.root}" in refused.err
    assert repo.run("verify", "--json").json["status"] == "DONE_WITH_CONCERNS"


def test_a_task_begun_without_git_installed_is_never_rolled_back_to_nothing(repo, monkeypatch, tmp_path):
    repo.write("a.txt", "mine")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path / "no-programs"))
        begin(repo)
    refused = repo.run("rollback", "--yes")
    assert refused.code == 2
    assert "task t1 has no checkpoint: cannot run git" in refused.err
    assert repo.read("a.txt") == "mine"


def test_a_rollback_with_nothing_to_do_does_not_use_up_the_undo(repo):
    conductor = begin(repo)
    repo.write("a.txt", "the agent's")
    for _ in range(2):
        conductor.rollback(conductor.plan_rollback())
    conductor.rollback(conductor.plan_rollback(undo=True))
    assert repo.read("a.txt") == "the agent's"


def test_the_folder_that_the_user_stands_in_is_not_removed(repo, monkeypatch):
    begin(repo)
    repo.write("new/here/deeper/a.txt", "x")
    monkeypatch.chdir(repo.root / "new/here")
    assert repo.run("rollback", "--yes").code == 0
    assert os.listdir(repo.root / "new/here") == []


def test_a_folder_is_not_restored_over_a_file_too_large_to_copy(repo):
    repo.write(CHECKS, "---\nmax-file-mb: 1\n---\n")
    repo.write("data/rows.csv", "old")
    begin(repo)
    shutil.rmtree(repo.root / "data")
    repo.write("data", LARGE)
    plan = repo.run("rollback", "--yes", "--json").json
    assert (plan["restored"], plan["kept"]) == ([], ["data", "data/rows.csv"])
    assert (repo.root / "data").stat().st_size == len(LARGE)


@posix
def test_nothing_is_restored_through_an_ignored_link_that_took_a_folders_place(repo, tmp_path):
    repo.write("data/rows.csv", "old")
    begin(repo)
    (repo.root / "data").symlink_to((repo.root / "data").rename(tmp_path / "elsewhere"))
    repo.write("data/rows.csv", "precious")
    repo.write(".git/info/exclude", "/data\n")
    assert repo.run("rollback", "--yes").code == 0
    assert repo.read("data/rows.csv") == "precious"


def test_a_damaged_checkpoint_is_found_before_any_file_is_touched(repo):
    repo.write("a.txt", "old a")
    repo.write("z.txt", "old z")
    blob = repo.git("hash-object", "z.txt")
    conductor = begin(repo)
    names = ("a.txt", "made.txt", "z.txt")
    for name in names:
        repo.write(name, "new")
    lost = conductor.workspace.snapshots.folder / "objects" / blob[:2] / blob[2:]
    lost.rename(repo.root.parent / "lost")
    refused = repo.run("rollback", "--yes")
    assert (refused.code, "the checkpoint is damaged" in refused.err) == (2, True)
    assert [repo.read(name) for name in names] == ["new"] * 3


@posix
@pytest.mark.parametrize(
    ("remedy", "expected"),
    [
        ([], {"a.txt": "old", "large.txt": LARGE}),
        (["--undo"], {"a.txt": "new", "large.txt": "new", "made.txt": "new"}),
    ],
    ids=["finished", "undone"],
)
def test_a_rollback_that_a_full_disk_cuts_short_can_be_finished_or_undone(repo, remedy, expected):
    def texts():
        return {path.name: path.read_text() for path in repo.root.iterdir() if path.is_file()}

    repo.write("a.txt", "old")
    repo.write("large.txt", LARGE)
    begin(repo)
    for name in ("a.txt", "large.txt", "made.txt"):
        repo.write(name, "new")
    cut = subprocess.run([sys.executable, "-c", ROLLBACK_ON_A_FULL_DISK], capture_output=True, text=True)
    assert (cut.returncode, "the rollback stopped part way" in cut.stderr) == (2, True)
    assert texts() == {"a.txt": "old", "large.txt": "new"}
    assert repo.run("rollback", *remedy, "--yes").code == 0
    assert texts() == expected


def test_filling_a_submodule_is_not_the_tasks_work_and_is_not_rolled_back(repo):
    library = repo.root.parent / "library"
    repo.git("init", "-q", library)
    (library / "lib.txt").write_text("theirs")
    repo.git("-C", library, "add", ".")
    repo.git("-C", library, "commit", "-qm", "first")
    repo.git("submodule", "add", "-q", library, "vendor")
    repo.commit()
    repo.git("submodule", "deinit", "-q", "vendor")
    conductor = begin(repo)
    repo.git("submodule", "update", "-q", "--init")
    repo.write("a.txt", "x")
    assert conductor.verify().changed == ("a.txt",)
    assert repo.run("rollback", "--yes").code == 0
    assert repo.read("vendor/lib.txt") == "theirs"


def test_without_a_checkpoint_a_deleted_folder_still_counts_as_a_change(repo):
    repo.write("docs/deep/a.txt", "x")
    repo.commit()
    conductor = begin(repo, checkpoint=False)
    shutil.rmtree(repo.root / "docs")
    verdict = conductor.verify()
    assert (verdict.status, verdict.changed) == ("DONE_WITH_CONCERNS", ("docs/deep/a.txt",))


def test_the_output_of_old_checks_is_dropped_and_that_of_recent_ones_kept(repo):
    set_checks(repo, "tests | " + python("print(1)"))
    begin(repo)

    def log_of_a_check(content):
        repo.write("a.txt", content)
        return Conductor.load().verify().results[-1].log

    old, recent = log_of_a_check("1"), log_of_a_check("2")
    os.utime(old, (1, 1))
    log_of_a_check("3")
    assert (os.path.exists(old), os.path.exists(recent)) == (False, True)
