"""What becomes of the processes that a check starts, and of the lock files of runs."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from verifying import PYTHON, python, set_checks

from conductor_md import Conductor

posix = pytest.mark.skipif(os.name == "nt", reason="needs process groups")

STARTS_A_WORKER = """
import os, subprocess
worker = subprocess.Popen(["sleep", "60"], process_group={group})
with open(os.path.expanduser("~/worker"), "w") as file:
    print(worker.pid, file=file)
{then}
"""
VERIFY = "from conductor_md.cli import main; raise SystemExit(main(['verify']))"


def check_with_a_worker(repo, *, own_group, then=""):
    """Returns the file to which the check writes its worker's process id."""
    repo.write("check.py", STARTS_A_WORKER.format(group=0 if own_group else None, then=then))
    set_checks(repo, f"tests | {PYTHON} check.py")
    return Path.home() / "worker"


def assert_ends(pid):
    """A signal takes a moment to arrive, and in a container nobody may reap an orphan."""
    deadline = time.monotonic() + 10
    try:
        worker = psutil.Process(pid)
        while worker.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                worker.kill()
                pytest.fail("the worker outlived its check")
            time.sleep(0.01)
    except psutil.NoSuchProcess:
        pass


@posix
@pytest.mark.parametrize("own_group", [False, True])
def test_a_process_left_behind_by_a_check_that_passed_is_ended(repo, own_group):
    worker = check_with_a_worker(repo, own_group=own_group)
    assert Conductor.load().verify(checks=["tests"]).status == "DONE"
    assert_ends(int(worker.read_text()))


@posix
def test_terminating_verify_ends_a_checks_worker_in_a_group_of_its_own(repo):
    worker = check_with_a_worker(repo, own_group=True, then="worker.wait()")
    with subprocess.Popen([sys.executable, "-c", VERIFY]) as verify:
        while not (worker.exists() and worker.read_text()):
            assert verify.poll() is None
            time.sleep(0.01)
        verify.terminate()
    assert_ends(int(worker.read_text()))
    assert verify.returncode == 128 + signal.SIGTERM


def test_a_check_that_floods_its_log_is_stopped(repo):
    repo.write("flood.py", "import time\nprint(('x' * 999 + '\\n') * 51_000, flush=True)\ntime.sleep(60)")
    set_checks(repo, f"tests | {PYTHON} flood.py")
    (found,) = Conductor.load().verify(checks=["tests"]).results
    Path(found.log).unlink()
    assert found.blocks
    assert found.summary.startswith("stopped after 50,000,000 bytes of output")


def test_checks_can_be_run_from_a_thread(repo):
    set_checks(repo, "tests | " + python("raise SystemExit('two is not three')"))
    with ThreadPoolExecutor(1) as pool:
        (found,) = pool.submit(Conductor.load().verify, checks=["tests"]).result().results
    assert (found.outcome, found.summary) == ("failed", "two is not three")


@pytest.mark.parametrize("statement", ["BEGIN EXCLUSIVE", "CREATE TABLE t (a)"], ids=["empty", "sqlite"])
def test_a_lock_file_left_by_the_earlier_release_keeps_no_run_out(repo, statement):
    repo.write("jobs.md", "- Write out.txt\n")
    lock = repo.write(".conductor/state/runs/tree.lock", "")
    with closing(sqlite3.connect(lock, isolation_level=None)) as database:
        database.execute(statement)
    assert "Write out.txt" in repo.run("run", "jobs.md", "--with", "ide").out
    repo.write("out.txt", "x")
    assert repo.run("next", "--result", "Wrote it.", "--json").json["status"] == "DONE"
