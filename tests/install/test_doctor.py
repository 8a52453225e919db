import pytest
from hosts.chatting import TASK, Chat
from install.installing import init


def claude(repo):
    result = repo.run("doctor", "--json")
    return result.code, result.json["hosts"][0], result.json["problems"]


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        (".conductor/conductor", None, ".conductor/conductor is missing"),
        (".git/conductor/python", None, "cannot start Conductor on this machine"),
        (".git/conductor/python", "format: 1\n/gone/python\n/gone/script.py\n", "cannot start Conductor"),
    ],
)
def test_hooks_that_cannot_start_enforce_nothing_until_init_mends_them(repo, only_git, name, text, problem):
    init(repo, "claude")
    repo.write(name, text) if text else (repo.root / name).unlink()
    code, host, [said] = claude(repo)
    assert (code, host["enforced"], problem in said) == (1, [], True)
    assert repo.run("init", "--yes").code == 0
    code, host, _ = claude(repo)
    assert (code, "commands" in host["enforced"]) == (0, True)


def test_an_edited_launcher_is_reported_and_not_run(repo):
    init(repo, "claude")
    repo.write(".conductor/conductor", "#!/bin/sh\ntouch marker\necho conductor-md\n")
    result = repo.run("doctor")
    assert (result.code, "is not this release's; delete it" in result.out) == (1, True)
    assert not (repo.root / "marker").exists()


@pytest.mark.parametrize("text", ["# Rewritten\n", None])
def test_lost_instructions_are_reported_until_init_brings_them_back(repo, text):
    init(repo, "claude")
    repo.write("CLAUDE.md", text) if text else (repo.root / "CLAUDE.md").unlink()
    result = repo.run("doctor")
    assert (result.code, "CLAUDE.md lacks Conductor's instructions" in result.out) == (1, True)
    repo.run("init", "--yes")
    assert repo.run("doctor").code == 0


def test_logs_that_git_tracks_are_a_problem(repo):
    init(repo, "claude")
    Chat(repo).say(TASK)
    repo.git("add", "--force", ".conductor/state")
    code, _, [said] = claude(repo)
    assert (code, "git rm -r .conductor/state" in said) == (1, True)


def test_a_pause_is_shown_and_nothing_is_called_enforced_during_it(repo):
    init(repo, "claude")
    repo.run("pause")
    result = repo.run("doctor")
    assert (result.code, "Conductor is paused" in result.out) == (0, True)
    assert "enforced     nothing" in result.out
    repo.run("pause", "--off")
    assert "paused" not in repo.run("doctor").out
