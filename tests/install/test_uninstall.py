import json

import pytest
from hosts.chatting import files_of
from install.installing import bound_by_permissions, init

from conductor_md.install import jsontext


@pytest.mark.parametrize(("flags", "code"), [([], 1), (["--dry-run"], 0), (["--json"], 1)])
def test_nothing_is_removed_without_a_yes(repo, flags, code):
    init(repo, "claude")
    before = files_of(repo.root)
    result = repo.run("uninstall", "--purge", *flags)
    assert (result.code, "CLAUDE.md" in result.out, "uninstalled" in result.out) == (code, True, False)
    assert files_of(repo.root) == before
    assert (repo.root / ".conductor/conductor").exists()


def test_a_damaged_record_does_not_keep_conductor_in(repo):
    repo.write("CLAUDE.md", "Mine\n")
    before = files_of(repo.root)
    init(repo, "claude", "cursor")
    repo.write(".conductor/hosts.json", "<<<<<<< HEAD\n")
    result = repo.run("uninstall", "--yes")
    assert (result.code, "going on without it" in result.err) == (0, True)
    assert files_of(repo.root) == before


def test_a_clone_with_converted_line_ends_gets_its_files_back(repo, tmp_path, monkeypatch):
    repo.write(".codex/hooks.json", '{\n  "hooks": {}\n}\n')
    repo.write("AGENTS.md", "Mine\n")
    init(repo, "codex")
    repo.commit()
    repo.git("clone", "-q", "-c", "core.autocrlf=true", ".", str(clone := tmp_path / "clone"))
    monkeypatch.chdir(clone)
    assert repo.run("uninstall", "--yes").code == 0
    assert (clone / ".codex/hooks.json").read_bytes() == b'{\r\n  "hooks": {}\r\n}\r\n'
    assert (clone / "AGENTS.md").read_bytes() == b"Mine\r\n"


def test_another_worktree_keeps_its_hooks(repo, only_git, tmp_path, monkeypatch):
    init(repo, "claude")
    repo.commit()
    repo.git("worktree", "add", "-q", "--detach", str(second := tmp_path / "second"))
    assert repo.run("uninstall", "--yes", "--purge").code == 0
    monkeypatch.chdir(second)
    assert "commands" in repo.run("doctor", "--json").json["hosts"][0]["enforced"]


def test_the_file_behind_a_linked_launcher_is_not_deleted(repo):
    init(repo, "claude")
    (launcher := repo.root / ".conductor/conductor").unlink()
    launcher.symlink_to(repo.write("bin/start", "Mine\n"))
    assert repo.run("uninstall", "--yes").code == 0
    assert repo.read("bin/start") == "Mine\n"


def test_settings_that_cannot_be_read_keep_the_launcher_that_their_hooks_need(repo):
    init(repo, "claude")
    (repo.root / ".claude/settings.json").chmod(0)
    result = bound_by_permissions(repo, "uninstall", "--yes", "--purge")
    assert (result.code, ".claude/settings.json:1: " in result.err) == (1, True)
    assert (repo.root / ".conductor/conductor").exists()


def test_a_comment_before_conductors_entry_does_not_swallow_what_follows(repo):
    init(repo, "cursor")
    ours = json.dumps(json.loads(repo.read(".cursor/mcp.json"))["mcpServers"]["conductor"])
    repo.write(".cursor/mcp.json", f'{{"mcpServers": {{ // mine\n"conductor": {ours}, "other": {{}}}}}}\n')
    assert repo.run("uninstall", "--yes").code == 0
    left = repo.read(".cursor/mcp.json")
    assert (jsontext.parse(left).value, "// mine" in left) == ({"mcpServers": {"other": {}}}, True)


def test_json_that_only_mentions_the_launcher_is_not_touched(repo):
    init(repo, "claude")
    repo.write(".cursor/mcp.json", text := '[".conductor/conductor"]\n')
    assert repo.run("uninstall", "--yes").code == 0
    assert repo.read(".cursor/mcp.json") == text
