"""`init` reports success only where hooks are in place."""

import json

import pytest
from install.installing import init

from conductor_md.hosts import HOSTS

HOOKED = [name for name, host in HOSTS.items() if host.hooks]


@pytest.fixture(autouse=True)
def no_warming(monkeypatch):
    monkeypatch.setattr("conductor_md.install.activation.warm", lambda conductor: None)


def fails(repo, host, cause):
    for _ in range(2):  # the second run has nothing to change
        said = init(repo, host, code=1).out
        assert f"{HOSTS[host].title} is not set up: {cause}" in said
        assert "Conductor is set up" not in said


@pytest.mark.parametrize("host", HOOKED)
@pytest.mark.parametrize(
    "content", ["{}".encode("utf-16"), "{", '{"hooks": []}', "folder", "link"], ids=ascii
)
def test_settings_that_take_no_hook_fail_the_setup(repo, tmp_path, host, content):
    path = repo.write(file := HOSTS[host].hooks.file, content)
    if content in ("folder", "link"):
        path.unlink()
        path.mkdir() if content == "folder" else path.symlink_to(tmp_path / "outside.json")
    fails(repo, host, file)


@pytest.mark.parametrize(
    ("host", "file", "text"),
    [
        ("claude", ".claude/settings.local.json", '{"disableAllHooks": true}'),
        ("gemini", ".gemini/settings.json", '{"hooksConfig": {"enabled": false}}'),
        ("codex", ".codex/config.toml", "[features]\nhooks = false\n"),
    ],
)
def test_hooks_that_are_turned_off_fail_the_setup(repo, host, file, text):
    repo.write(file, text)
    fails(repo, host, f"{file} turns hooks off")


@pytest.mark.parametrize("name", [".conductor/conductor", ".conductor/conductor/file"])
def test_something_else_in_the_launchers_place_fails_the_setup(repo, name):
    repo.write(name, "Mine\n")
    fails(repo, "claude", ".conductor/conductor is not")


def test_without_git_only_the_hooks_that_start_through_it_fail(repo, only_git):
    (only_git / "git").unlink()
    assert list(repo.run("init", "--yes", "--json", "--host", "claude,gemini").json["failed"]) == ["gemini"]


def test_one_failed_host_does_not_keep_the_others_from_being_set_up(repo):
    repo.write(".claude/settings.json", "{")
    result = repo.run("init", "--yes", "--json", "--host", "claude,codex")
    assert (result.code, list(result.json["failed"])) == (1, ["claude"])
    assert "hook codex tool" in repo.read(".codex/hooks.json")


def test_a_host_that_has_no_hooks_is_said_to_enforce_nothing(repo):
    assert "nothing is enforced there" in init(repo, "windsurf").out


@pytest.mark.parametrize(("event", "code"), [("PostToolUse", 0), ("PreToolUse", 1)])
def test_only_a_missing_hook_after_a_tool_is_a_mere_hint(repo, event, code):
    init(repo, "claude")
    settings = json.loads(repo.read(".claude/settings.json"))
    del settings["hooks"][event]
    repo.write(".claude/settings.json", json.dumps(settings))
    result = repo.run("doctor")
    assert (result.code, "hint " in result.out, "problem " in result.out) == (code, not code, bool(code))
    init(repo, "claude")
    assert event not in repo.run("doctor").out
