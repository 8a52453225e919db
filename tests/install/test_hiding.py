"""A file that `init` makes takes no file of the user's out of a host's reach."""

import json

import pytest
from hosts.chatting import files_of
from install.installing import init

from conductor_md.hosts import HOSTS


@pytest.fixture(autouse=True)
def no_warming(monkeypatch):
    monkeypatch.setattr("conductor_md.install.activation.warm", lambda conductor: None)


@pytest.mark.parametrize("runs", [["codex,opencode"], ["opencode", "codex"], ["codex"], ["claude", "codex"]])
@pytest.mark.parametrize("listed", [None, [], ["docs/a.md"], ["CLAUDE.md"]], ids=str)
def test_opencode_goes_on_loading_claude_md(repo, runs, listed):
    repo.write("CLAUDE.md", "Indent with tabs.\n")
    repo.write("opencode.json", json.dumps({} if listed is None else {"instructions": listed}))
    before = files_of(repo.root)
    for hosts in runs:
        init(repo, hosts)
    assert json.loads(repo.read("opencode.json"))["instructions"].count("CLAUDE.md") == 1
    assert repo.run("init", "--json").json["changes"] == []
    repo.run("uninstall", "--yes")
    assert files_of(repo.root) == before


def test_settings_that_were_made_only_for_that_go_again(repo):
    repo.write("CLAUDE.md", "Mine\n")
    repo.write(".opencode/agent.md", "")
    before = files_of(repo.root)
    init(repo, "codex")
    assert json.loads(repo.read("opencode.json")) == {"instructions": ["CLAUDE.md"]}
    repo.run("uninstall", "--yes")
    assert files_of(repo.root) == before


def test_with_no_sign_of_opencode_the_block_points_to_the_file_for_as_long_as_it_is_there(repo):
    repo.write("CLAUDE.md", "Mine\n")
    init(repo, "codex")
    repo.write("AGENTS.md", repo.read("AGENTS.md") + "Later\n")
    init(repo, "codex")
    assert ("\n@CLAUDE.md " in repo.read("AGENTS.md"), (repo.root / "opencode.json").exists()) == (
        True,
        False,
    )
    repo.write("AGENTS.md", repo.read("AGENTS.md").replace("@CLAUDE.md", "Inside\n@CLAUDE.md"))
    repo.run("uninstall", "--yes")
    assert repo.read("AGENTS.md") == "Inside\nLater\n"


def test_claude_code_goes_on_reading_agents_md(repo):
    repo.write("AGENTS.md", "Mine\n")
    init(repo, *HOSTS)
    assert not (repo.root / "CLAUDE.md").exists()


def test_rules_written_later_are_brought_into_reach_by_another_init(repo):
    init(repo, "claude")
    repo.write("AGENTS.md", "Mine\n")
    init(repo, "claude")
    assert "\n@AGENTS.md " in repo.read("CLAUDE.md")


@pytest.mark.parametrize("files", [[], ["CLAUDE.md", "AGENTS.md"]])
def test_nothing_is_added_where_init_hides_nothing(repo, files):
    for name in files:
        repo.write(name, "Mine\n")
    init(repo, "claude", "codex", "opencode")
    assert "\n@" not in repo.read("CLAUDE.md") + repo.read("AGENTS.md")
    assert "instructions" not in repo.read("opencode.json")


def test_codexs_fallback_file_is_pointed_to(repo):
    repo.write(".codex/config.toml", 'project_doc_fallback_filenames = ["TEAM.md", "GONE.md"]\n')
    repo.write("TEAM.md", "Mine\n")
    init(repo, "codex")
    assert [line.split()[0] for line in repo.read("AGENTS.md").splitlines() if line[:1] == "@"] == [
        "@TEAM.md"
    ]


def test_a_sub_project_points_to_the_file_above_it(repo, monkeypatch):
    repo.write("CLAUDE.md", "Mine\n")
    (repo.root / "app/.conductor").mkdir(parents=True)
    monkeypatch.chdir(repo.root / "app")
    init(repo, "codex")
    assert "\n@../CLAUDE.md " in repo.read("app/AGENTS.md")


@pytest.mark.parametrize(("size", "warns"), [(30_000, False), (32_700, True)])
def test_text_that_the_block_pushes_past_codexs_limit_is_mentioned(repo, size, warns):
    repo.write("AGENTS.md", "x" * size)
    assert ("only the first 32 KiB" in init(repo, "codex").err) == warns
