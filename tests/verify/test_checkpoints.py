import os
import random
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from logs import assert_valid_logs
from verifying import CHECKS, begin, uncommitted

from conductor_md import Conductor
from conductor_md.project.errors import ConductorError
from conductor_md.tasks.checkpoints import checkpoint

posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes and links")


def files(root):
    """Every file outside .git and .conductor, with its bytes and mode, or its link."""
    paths = (p for p in root.rglob("*") if not {".git", ".conductor"} & set(p.relative_to(root).parts))
    return {
        p.relative_to(root).as_posix(): os.readlink(p)
        if p.is_symlink()
        else (p.read_bytes(), p.stat().st_mode)
        for p in paths
        if p.is_symlink() or p.is_file()
    }


def git_folder(repo):
    return {path: path.read_bytes() for path in (repo.root / ".git").rglob("*") if path.is_file()}


def test_checkpoint_verify_and_rollback_write_nothing_in_the_users_repository(repo):
    repo.write("a.txt", "committed")
    repo.commit()
    repo.write("a.txt", "stashed")
    repo.git("stash")
    repo.write("a.txt", "staged")
    repo.git("add", "a.txt")
    repo.write("a.txt", "unstaged")
    repo.write("notes/untracked.txt", "mine")
    before, tree = git_folder(repo), files(repo.root)
    assert repo.run("verify").code == 0
    begin(repo)
    repo.write("a.txt", "the agent's")
    shutil.rmtree(repo.root / "notes")
    repo.write("new/deep/file.txt", "x")
    assert repo.run("verify", "--json").json["changed"] == [
        "a.txt",
        "new/deep/file.txt",
        "notes/untracked.txt",
    ]
    assert repo.run("rollback", "--yes").code == 0
    assert (git_folder(repo), files(repo.root)) == (before, tree)
    assert not (repo.root / "new").exists()
    assert_valid_logs(repo)


def test_rollback_previews_and_does_nothing_unasked(repo, monkeypatch):
    repo.write("a.txt", "old")
    begin(repo)
    repo.write("a.txt", "new")
    repo.write("b.txt", "new")
    shown = repo.run("rollback", stdin="y\n")
    assert (shown.code, "restore a.txt" in shown.out, "remove  b.txt" in shown.out) == (1, True, True)
    assert repo.run("rollback", "--dry-run").code == 0
    assert repo.run("rollback", "--json").json["done"] is False
    assert repo.read("a.txt") == "new"


def test_a_rollback_can_be_undone_and_later_work_stays(repo):
    repo.write("a.txt", "old")
    begin(repo)
    repo.write("a.txt", "new")
    repo.write("b.txt", "new")
    repo.run("rollback", "--yes")
    repo.write("later.txt", "mine")
    assert repo.run("rollback", "--undo", "--yes").code == 0
    assert [repo.read(name) for name in ("a.txt", "b.txt", "later.txt")] == ["new", "new", "mine"]
    repo.run("rollback", "--undo", "--yes")
    assert sorted(files(repo.root)) == ["a.txt", "later.txt"]


def test_an_edit_after_the_preview_stops_the_rollback(repo):
    conductor = begin(repo)
    repo.write("a.txt", "the agent's")
    plan = conductor.plan_rollback()
    repo.write("a.txt", "just typed")
    with pytest.raises(ConductorError, match="changed since the preview"):
        conductor.rollback(plan)
    assert repo.read("a.txt") == "just typed"


def test_line_ends_filters_and_odd_names_come_back_byte_for_byte(repo):
    repo.git("config", "--global", "core.autocrlf", "true")
    repo.git("config", "--global", "filter.lossy.clean", "echo lost")
    repo.write(".gitattributes", "* text eol=crlf ident\n*.bin filter=lossy\n")
    names = ["mixed.txt", "data.bin", "空 格.txt", "-dash", *["a:b\n*"] * (os.name != "nt")]
    for name in names:
        repo.write(name, b"one\r\ntwo\n$Id: x $\r\xff")
    before = files(repo.root)
    conductor = begin(repo)
    for name in names:
        repo.write(name, b"one\ntwo\n$Id: x $\r\xff")
    assert conductor.verify().changed == tuple(sorted(names))
    repo.run("rollback", "--yes")
    assert files(repo.root) == before


@posix
def test_modes_links_and_swapped_kinds_come_back(repo, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "file").write_text("not ours")
    for name in (
        "run.sh",
        "private",
        "gone/private",
        "was-file",
        "was-folder/file",
        "now-link/file",
        "file-now-link",
    ):
        repo.write(name, name)
    (repo.root / "run.sh").chmod(0o755)
    (repo.root / "private").chmod(0o600)
    (repo.root / "gone/private").chmod(0o700)
    (repo.root / "link").symlink_to("run.sh")
    repo.commit()
    before = files(repo.root)
    begin(repo)
    script = f"""chmod -x run.sh; echo more >> private; ln -sf private link; rm -r gone
        rm was-file; mkdir was-file; touch was-file/x; rm -r was-folder; touch was-folder
        rm -r now-link; ln -s {outside} now-link; ln -sf {outside}/file file-now-link"""
    subprocess.run(["sh", "-c", script], cwd=repo.root, check=True)
    after = files(repo.root)
    assert repo.run("rollback", "--yes").code == 0
    assert (files(repo.root), (outside / "file").read_text()) == (before, "not ours")
    repo.run("rollback", "--undo", "--yes")
    assert files(repo.root) == after


def test_secrets_and_huge_files_are_seen_but_never_copied_or_touched(repo):
    repo.write(CHECKS, "---\nmax-file-mb: 0.001\n---\n")
    repo.write(".env", "TOKEN=abc")
    repo.write("big.bin", "x" * 2000)
    repo.write("grows.txt", "small")
    conductor = begin(repo)
    repo.write(".env", "TOKEN=changed")
    repo.write("big.bin", "now small")
    repo.write("grows.txt", "y" * 2000)
    repo.write("server.pem", "key")
    names = [".env", "big.bin", "grows.txt", "server.pem"]
    after = files(repo.root)
    assert list(conductor.verify().changed) == repo.run("rollback", "--yes", "--json").json["kept"] == names
    assert files(repo.root) == after
    store = repo.git(
        "--git-dir", conductor.workspace.snapshots.folder, "cat-file", "--batch-all-objects", "--batch-check"
    )
    assert repo.git("hash-object", ".env") not in store
    assert repo.git("hash-object", "big.bin") in store


def test_a_change_to_gitignore_never_costs_a_file(repo):
    repo.write(".gitignore", "local.db\ndata/\n*.log\n")
    for name in ("local.db", "data/rows.csv", "draft.txt", "logs/a.log"):
        repo.write(name, "mine")
    conductor = begin(repo)
    repo.write(".gitignore", "draft.txt\n")
    repo.write("draft.txt", "newer")
    repo.write("logs/new.py", "")
    assert conductor.verify().changed == (".gitignore", "logs/new.py")
    repo.run("rollback", "--yes")
    assert [repo.read(name) for name in ("local.db", "data/rows.csv", "draft.txt")] == [
        "mine",
        "mine",
        "newer",
    ]


def test_a_folder_with_ignored_files_is_not_replaced(repo):
    repo.write(".gitignore", "*.db\n")
    repo.write("place", "a file")
    begin(repo)
    (repo.root / "place").unlink()
    repo.write("place/precious.db", "rows")
    assert repo.run("rollback", "--yes", "--json").json["kept"] == ["place"]
    assert repo.read("place/precious.db") == "rows"


def test_tracked_files_count_even_when_ignored(repo):
    repo.write(".gitignore", "*.lock\n")
    repo.write("a.lock", "old")
    repo.git("add", "-f", "a.lock")
    conductor = begin(repo)
    repo.write("a.lock", "new")
    repo.write("__pycache__/a.pyc", "litter")
    assert conductor.verify().changed == ("a.lock",)


def test_a_project_in_a_subfolder_of_a_second_worktree_sees_only_itself(repo, monkeypatch):
    repo.write("my app/a.txt", "old")
    repo.write(".gitignore", "*.log\n")
    repo.commit()
    second = repo.root.parent / "second"
    repo.git("worktree", "add", "-q", second)
    repo.root = second / "my app"
    (repo.root / ".conductor").mkdir()
    monkeypatch.chdir(repo.root)
    conductor = begin(repo)
    for name in ("a.txt", "x.log", "../other.txt"):
        repo.write(name, "new")
    assert conductor.verify().changed == ("a.txt",)
    assert [change.path for change in uncommitted(conductor).changes] == ["a.txt"]
    repo.run("rollback", "--yes")
    assert (repo.read("a.txt"), repo.read("../other.txt")) == ("old", "new")


def test_submodules_are_covered_and_other_repositories_left_alone(repo):
    library = repo.root.parent / "library"
    repo.git("init", "-q", library)
    (library / "lib.txt").write_text("old")
    repo.git("-C", library, "add", ".")
    repo.git("-C", library, "commit", "-qm", "first")
    repo.git("submodule", "add", "-q", library, "vendor")
    begin(repo)
    repo.write("vendor/lib.txt", "new")
    repo.git("clone", "-q", library, "cloned")
    plan = repo.run("rollback", "--yes", "--json").json
    assert (plan["restored"], plan["kept"], repo.read("vendor/lib.txt")) == (
        ["vendor/lib.txt"],
        ["cloned"],
        "old",
    )


def test_outside_git_it_says_so_and_nothing_is_done(repo):
    shutil.rmtree(repo.root / ".git")
    conductor = begin(repo)
    repo.write("a.txt", "x")
    verdict = conductor.verify()
    assert verdict.status == "DONE_WITH_CONCERNS"
    assert "not in a git repository" in verdict.reasons[0]
    assert "not in a git repository" in repo.run("rollback", "--yes").err


def test_the_first_checkpoint_stands_and_covers_the_parent(repo):
    begin(repo, id="parent", checkpoint=False)
    conductor = begin(repo, id="child", parent="parent")
    repo.write("a.txt", "x")
    checkpoint(conductor.workspace, "child")
    checkpoint(conductor.workspace, "parent")
    assert conductor.verify("child").changed == conductor.verify("parent").changed == ("a.txt",)


def test_snapshots_at_once_agree_and_survive_a_damaged_index(repo):
    for number in range(150):
        repo.write(f"f{number}", str(number))
    with ThreadPoolExecutor(4) as pool:
        trees = set(pool.map(lambda _: Conductor.load(repo.root).workspace.snapshots.take(), range(4)))
    conductor = Conductor.load(repo.root)
    (conductor.workspace.snapshots.folder / "index").write_bytes(b"rubbish" * 20)
    assert trees == {conductor.workspace.snapshots.take()}


def test_variables_that_git_sets_for_its_hooks_do_not_reach_the_users_index(repo, monkeypatch):
    repo.write("a.txt", "old")
    repo.commit()
    before = git_folder(repo)
    monkeypatch.setenv("GIT_INDEX_FILE", str(repo.root / ".git/index"))
    monkeypatch.setenv("GIT_DIR", str(repo.root / ".git"))
    conductor = begin(repo)
    repo.write("b.txt", "new")
    assert (conductor.verify().changed, git_folder(repo)) == (("b.txt",), before)


def test_a_lost_checkpoint_is_reported_and_changes_nothing(repo):
    repo.write("a.txt", "old")
    conductor = begin(repo)
    repo.write("a.txt", "new")
    conductor.workspace.snapshots.folder.rename(repo.root.parent / "gone")
    assert "checkpoint is gone" in repo.run("rollback", "--yes").err
    assert repo.run("verify", "--json").json["status"] == "DONE_WITH_CONCERNS"
    assert repo.read("a.txt") == "new"


def test_old_snapshots_are_dropped(repo):
    conductor = begin(repo)
    (old,) = (conductor.workspace.snapshots.folder / "refs/kept").iterdir()
    os.utime(old, (1, 1))
    repo.write("a.txt", "x")
    tree = conductor.verify().tree
    assert os.listdir(old.parent) == [tree]


@posix
@pytest.mark.parametrize("seed", range(4))
def test_any_edits_are_rolled_back_and_undone_exactly(repo, seed):
    chance = random.Random(seed)

    def scramble():
        for _ in range(12):
            path = repo.root.joinpath(*chance.choices("ab", k=chance.randint(1, 3)))
            for place in (*reversed(path.parents), path):
                if place.is_relative_to(repo.root) and (place.is_symlink() or place.is_file()):
                    place.unlink()
            shutil.rmtree(path, ignore_errors=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            if (kind := chance.choice(["file", "file", "link", "nothing"])) == "file":
                path.write_bytes(chance.randbytes(3))
            elif kind == "link":
                path.symlink_to(chance.choice(["a", "b", "nowhere"]))
        return files(repo.root)

    scramble()
    repo.commit()
    before = scramble()
    begin(repo)
    after = scramble()
    repo.run("rollback", "--yes")
    assert files(repo.root) == before
    repo.run("rollback", "--undo", "--yes")
    assert files(repo.root) == after
