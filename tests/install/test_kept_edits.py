"""Neither `uninstall` nor another `init` drops what the user wrote."""

import json

import pytest
from hosts.chatting import files_of
from install.installing import entries, init
from upgrade.stored import RELEASES

from conductor_md.hosts import HOSTS
from conductor_md.install import jsontext

END = "<!-- conductor:end -->"
SETTINGS = ".claude/settings.json"


@pytest.fixture(autouse=True)
def no_warming(monkeypatch):
    monkeypatch.setattr("conductor_md.install.activation.warm", lambda conductor: None)


def change(repo, name, old, new):
    text = (repo.root / name).read_bytes().decode()
    assert old in text
    repo.write(name, text.replace(old, new, 1))


def change_hooks(repo, host, event, edit):
    settings = json.loads(repo.read(HOSTS[host].hooks.file))
    edit(settings["hooks"][event])
    repo.write(HOSTS[host].hooks.file, json.dumps(settings, indent=2))


def uninstall(repo):
    assert repo.run("init", "--yes", "--json").json["changes"] == []
    result = repo.run("uninstall", "--yes")
    assert result.code == 0, result
    return result


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_lines_added_to_the_block_or_changed_in_it_stay_in_its_place(repo, newline):
    repo.write("CLAUDE.md", f"# Mine{newline}")
    init(repo, "claude")
    [line] = [line for line in repo.read("CLAUDE.md").splitlines() if line.startswith("- Record")]
    change(repo, "CLAUDE.md", line, f"{line} Always.")
    change(repo, "CLAUDE.md", END, f"One\n\n    two\n{END}\nAfter".replace("\n", newline))
    uninstall(repo)
    left = f"# Mine\n\n{line} Always.\nOne\n\n    two\nAfter\n".replace("\n", newline)
    assert (repo.root / "CLAUDE.md").read_bytes().decode() == left


@pytest.mark.parametrize("host", HOSTS.values(), ids=HOSTS)
def test_a_file_that_init_made_stays_with_the_users_line(repo, host):
    init(repo, host.name)
    change(repo, host.instructions, END, f"Mine\n{END}")
    uninstall(repo)
    assert repo.read(host.instructions) == host.header + "\n" * bool(host.header) + "Mine\n"


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_only_the_users_line_stays_of_an_earlier_releases_block(repo, release):
    init(repo, "claude")
    repo.write("CLAUDE.md", (release / "project/CLAUDE.md.stored").read_bytes())
    change(repo, "CLAUDE.md", END, f"Mine\n{END}")
    uninstall(repo)
    assert repo.read("CLAUDE.md") == (release / "own/CLAUDE.md.stored").read_text() + "\nMine\n"


def test_a_setting_in_aiders_block_stays(repo):
    init(repo, "aider")
    change(repo, ".aider.conf.yml", "# conductor:end", "model: x\n# conductor:end")
    uninstall(repo)
    assert repo.read(".aider.conf.yml") == "model: x\n"


@pytest.mark.parametrize(
    ("command", "needs_launcher"),
    [
        ("cat .conductor/conductor-notes.txt", False),
        ("sh .conductor/conductor.d/mine", False),
        (".conductor/conductor status >> log", True),
    ],
)
def test_a_hook_that_mentions_conductor_is_the_users_own(repo, command, needs_launcher):
    repo.write(SETTINGS, json.dumps({"hooks": {"Stop": [{"hooks": [{"command": command}]}]}}))
    before = files_of(repo.root)
    init(repo, "claude")
    assert len(entries(repo, "claude", "Stop")) == 2
    assert (f"{SETTINGS}:1: a command that you wrote" in uninstall(repo).err) == needs_launcher
    assert files_of(repo.root) == before
    kept = [(repo.root / name).exists() for name in (".conductor/conductor", ".git/conductor/python")]
    assert kept == [needs_launcher] * 2


@pytest.mark.parametrize(("host", "event"), [("claude", "Stop"), ("codex", "Stop"), ("gemini", "AfterAgent")])
@pytest.mark.parametrize(
    ("form", "left"), [("{}; say hi", "say hi"), ("lint && {}", "lint"), ("one; {} && two", "one && two")]
)
def test_a_command_chained_to_conductors_stays_as_the_hook(repo, host, event, form, left):
    def chain(groups):
        groups[0]["hooks"][0]["command"] = form.format(groups[0]["hooks"][0]["command"])

    init(repo, host)
    change_hooks(repo, host, event, chain)
    uninstall(repo)
    assert entries(repo, host, event)[0]["hooks"][0]["command"] == left
    assert ".conductor" not in repo.read(HOSTS[host].hooks.file)


def test_a_command_that_cannot_be_taken_apart_stays_and_is_named(repo):
    init(repo, "cursor")
    change(repo, ".cursor/hooks.json", "hook cursor stop", "hook cursor stop | tee log")
    assert ".cursor/hooks.json:5: a command that you wrote or changed" in uninstall(repo).err
    assert entries(repo, "cursor", "stop")[0]["command"].endswith("| tee log")
    assert not (repo.root / ".conductor/conductor").exists()


def test_a_server_that_the_user_wrote_stays(repo):
    repo.write(".cursor/mcp.json", '{"mcpServers": {"conductor": {"command": ".conductor/conductor mcp"}}}')
    before = files_of(repo.root)
    init(repo, "cursor")
    uninstall(repo)
    assert files_of(repo.root) == before


def test_a_comment_inside_conductors_handler_stays(repo):
    init(repo, "gemini")
    change(repo, ".gemini/settings.json", '"name": "conductor",', '"name": "conductor", // ask Ann')
    uninstall(repo)
    left = repo.read(".gemini/settings.json")
    assert (jsontext.parse(left).value, "// ask Ann" in left) == ({"hooks": {}}, True)


def test_a_group_with_a_key_of_the_users_stays_valid(repo):
    init(repo, "claude")
    change_hooks(repo, "claude", "Stop", lambda groups: groups[0].update(description="Mine"))
    uninstall(repo)
    assert json.loads(repo.read(SETTINGS)) == {"hooks": {"Stop": [{"hooks": [], "description": "Mine"}]}}


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        (".conductor/conductor", "top=$root", "export MINE=1; top=$root"),
        (".conductor/conductor", "#!/bin/sh", "#!/bin/sh\nexport MINE=1"),
        (".conductor/conductor.cmd", "@git", "@set MINE=1\n@git"),
        (".conductor/README.md", "# Conductor", "# MINE"),
    ],
)
def test_an_edited_file_of_conductors_own_stays(repo, name, old, new):
    init(repo, "claude")
    change(repo, name, old, new)
    uninstall(repo)
    assert new in repo.read(name)
    assert files_of(repo.root) == {}
