"""A hook does not wait long for a snapshot, and the next one goes on from where it got."""

import shutil

import pytest
from hooks.working import at_work, posix

from conductor_md import hooks
from conductor_md.verify import snapshots

pytestmark = posix


@pytest.fixture
def stalled(chat, monkeypatch, tmp_path):
    """An agent in a project where git records two files and then hangs, while the returned file exists."""
    agent = at_work(chat, "tests | exit 0", files={f"f{number}.txt": "old" for number in range(6)})
    stall = chat.repo.write(tmp_path / "stall", "")
    git = chat.repo.write(
        tmp_path / "bin/git",
        f"""#!/bin/sh
case "$*" in *--add*)
    echo >> {stall}.count; [ -e {stall} ] && [ $(wc -l < {stall}.count) -gt 1 ] && exec sleep 60;; esac
exec {shutil.which("git")} "$@"
""",
    )
    git.chmod(0o755)
    monkeypatch.setenv("PATH", str(git.parent), prepend=":")
    monkeypatch.setattr(snapshots, "FILES_A_PACK", 2)
    monkeypatch.setitem(hooks.SNAPSHOT_SECONDS, "tool", 3)
    return agent, stall


def test_an_edit_can_be_undone_although_its_checkpoint_took_too_long(stalled):
    agent, stall = stalled
    assert agent.edit("f0.txt", "new")
    assert "longer to record the files than a hook may wait" in agent.events("checkpoint_taken")[0]["problem"]
    index = agent.repo.git("--git-dir", ".conductor/state/snapshots", "ls-files")
    assert len(index.split()) == 2
    stall.unlink()
    assert (agent.stop("DONE"), agent.ending) == ({}, "DONE")
    agent.repo.run("rollback", "--yes")
    assert agent.repo.read("f0.txt") == "old"


def test_commands_without_a_snapshot_wait_once_and_the_task_says_what_is_not_known(stalled):
    agent, stall = stalled
    assert agent.run("echo new > f0.txt")
    assert agent.run("echo new > f1.txt")
    assert len(stall.with_suffix(".count").read_text()) == 2
    stall.unlink()
    assert "changed is not known" in agent.stop("DONE")["systemMessage"]
