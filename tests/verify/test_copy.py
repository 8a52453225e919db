"""A check runs in a copy of the project, so that nothing it does reaches the user's files."""

import gc
import os
import subprocess
import sys
import time
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from verifying import CHECKS, begin, outcomes, set_checks

from conductor_md import Conductor
from conductor_md.verify import stage
from conductor_md.verify.stage import drop_stages, slot_of

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the checks are shell scripts")
VANDAL = """set -e
test "$(cat app.py .env node_modules/dep/index.js inner-link)" = "newSECRETdepnew"
echo x >> app.py; echo x >> .env; echo x >> node_modules/dep/index.js; echo x > inner-link
rm notes.txt; echo x > made.txt; echo x > "$PROJECT_DIR/other.py"
git add -A; git commit -qm wrecked; git branch wrecked; git reset -q --hard HEAD~; git clean -qfdx
mkdir locked; touch locked/file; chmod 0 locked
"""


@pytest.fixture(params=["mounted", "not mounted"], autouse=True)
def mounting(request, monkeypatch):
    monkeypatch.setenv("CONDUCTOR_NO_MOUNT", "1" * (request.param == "not mounted"))
    return request.param == "mounted"


def everything(folder):
    paths = (path for path in folder.rglob("*") if ".conductor" not in path.parts and path.is_file())
    return {path: path.read_bytes() for path in paths}


def with_check(repo, script):
    repo.write("check.sh", script)
    set_checks(repo, "tests | sh check.sh")
    repo.commit()
    return begin(repo)


@pytest.mark.parametrize("in_worktree", [False, True])
def test_whatever_a_check_does_the_files_and_the_repository_stay_as_they_are(repo, monkeypatch, in_worktree):
    repo.write(".gitignore", ".env\nnode_modules\n")
    repo.write("other.py", "")
    repo.commit()
    if in_worktree:
        repo.git("worktree", "add", "-q", "../second")
        repo.root = repo.root.with_name("second")
        monkeypatch.chdir(repo.root)
    monkeypatch.setenv("PROJECT_DIR", str(repo.root))
    (repo.root / "inner-link").symlink_to(repo.root / "app.py")
    conductor = with_check(repo, VANDAL)
    for name, text in {".env": "SECRET", "node_modules/dep/index.js": "dep", "notes.txt": "mine"}.items():
        repo.write(name, text)
    repo.write("app.py", "new")
    before = everything(repo.root.parent)
    for _ in range(2):  # the second run finds the copy as the project is, not as the first left it
        assert outcomes(conductor.verify(checks="tests").results) == {"tests": "passed"}
    assert everything(repo.root.parent) == before


def test_on_linux_even_the_projects_own_path_leads_to_the_copy(repo, mounting):
    if not mounting or sys.platform != "linux" or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("needs a mount namespace")
    conductor = with_check(repo, f"echo wrecked > {repo.root}/app.py")
    repo.write("app.py", "mine = 1\n")
    assert (conductor.verify().status, repo.read("app.py")) == ("DONE", "mine = 1\n")


def test_an_edit_made_while_a_check_runs_stays_and_voids_it(repo):
    conductor = with_check(repo, "echo x > app.py; touch ~/began; until [ -e ~/edited ]; do sleep 0.05; done")
    repo.write("app.py", "x = 1\n")
    with ThreadPoolExecutor() as pool:
        verdict = pool.submit(conductor.verify)
        while not ((Path.home() / "began").exists() or verdict.done()):
            time.sleep(0.01)
        repo.write("app.py", "x = 2\n")
        (Path.home() / "edited").touch()
    assert verdict.result().reasons == ("app.py changed while the checks ran; verify again",)
    assert repo.read("app.py") == "x = 2\n"


def test_a_linters_fixes_do_not_make_the_tests_pass(repo):
    set_checks(repo, "lint | echo 'x = 1' > app.py", "tests | grep -qx 'x = 1' app.py")
    repo.write("app.py", "x = 1\n")
    conductor = begin(repo)
    repo.write("app.py", "x = 2\n")
    assert outcomes(conductor.verify().failures) == {"tests": "failed"}


@pytest.mark.parametrize("place", [".venv", "../environment"])
def test_an_editable_install_is_imported_from_the_copy_so_a_new_break_is_not_taken_for_old(repo, place):
    venv.create(environment := (repo.root / place).resolve(), symlinks=True)
    (next(environment.glob("lib/*/site-packages")) / "shop.pth").write_text(str(repo.root / "src"))
    repo.write("src/shop.py", "PRICE = 1\n")
    test = "import shop; print('FAIL test_price' * (shop.PRICE < 1)); exit(shop.PRICE < 1)"
    conductor = with_check(repo, f'{environment}/bin/python -c "{test}"')
    repo.write("src/shop.py", "PRICE = 0\n")
    assert conductor.verify().status == "FAILED"


def test_a_folder_over_the_limit_is_left_out_and_the_failure_says_so(repo):
    repo.write(".gitignore", "data\n")
    repo.write("data/rows.csv", "x" * 2_000_000)
    with_check(repo, "test -e data/rows.csv")
    repo.write(CHECKS, "---\nmax-copy-mb: 1\n---\n" + repo.read(CHECKS))
    conductor = begin(repo, id="t2")
    repo.write("app.py", "")
    (reason,) = conductor.verify().reasons
    assert "lacks data (over max-copy-mb)" in reason


def test_no_secrets_file_stays_in_the_copy_and_the_copy_expires(repo):
    conductor = with_check(repo, "grep -q KEY .env")
    repo.write(".env", "KEY=1")
    assert conductor.verify(checks="tests").status == "DONE"
    slot = slot_of(Conductor.load().workspace.project)
    assert (list(slot.rglob(".env")), len(list(slot.rglob("check.sh")))) == ([], 1)
    assert [path.name for path in slot.glob("copy/*/.git/[Hc]*")] == ["HEAD"]
    drop_stages(30)
    assert slot.exists()
    os.utime(slot / "project", (1, 1))
    drop_stages(30)
    assert not slot.exists()


def test_where_the_cache_cannot_be_written_the_copy_is_a_temporary_one(repo, monkeypatch):
    conductor = with_check(repo, "pwd > ~/place; echo wrecked > app.py")
    monkeypatch.setenv("CONDUCTOR_CACHE_DIR", os.devnull)
    repo.write("app.py", "x = 1\n")
    assert (conductor.verify().status, repo.read("app.py")) == ("DONE", "x = 1\n")
    gc.collect()
    assert not Path((Path.home() / "place").read_text().strip()).exists()


def test_the_copy_is_not_below_a_hidden_folder_and_is_private(repo, monkeypatch, tmp_path):
    monkeypatch.delenv("CONDUCTOR_CACHE_DIR")
    monkeypatch.setattr(stage, "TEMPORARY", tmp_path)
    conductor = with_check(repo, 'case "$(pwd -P)" in */.*) exit 1;; esac')
    assert conductor.verify(checks="tests").status == "DONE"
    assert (tmp_path / f"conductor-md-{os.getuid()}").stat().st_mode & 0o777 == 0o700
    repo.run("uninstall", "--yes")
    assert list(tmp_path.glob("conductor-md-*/*")) == []
