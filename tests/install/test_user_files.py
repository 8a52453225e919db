import json

import pytest
from hosts.chatting import files_of
from hypothesis import given
from hypothesis import strategies as st

from conductor_md.hosts import HOSTS
from conductor_md.install import changes, jsontext

ALL = ",".join(HOSTS)
FOREIGN = '{\r\n\t"hooks": {\r\n\t\t"Stop": [{"hooks": [{"command": "lint"}]}] // mine\r\n\t} /* end */\r\n}'
JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
)


@pytest.fixture(autouse=True)
def no_warming(monkeypatch):
    monkeypatch.setattr("conductor_md.install.activation.warm", lambda conductor: None)


@given(st.text("ab \r\n#\ufeff"), st.booleans())
def test_a_block_comes_out_without_a_trace(text, long):
    text += "x" * 30_000 * long
    added = changes.with_block(text, "body")
    assert changes.with_block(added, "body") == added
    assert changes.without_block(added) == text
    assert added.index("body") < 30_000


@given(st.dictionaries(st.text(max_size=3), JSON, min_size=1), st.sampled_from([None, 0, 2, "\t"]), JSON)
def test_a_json_member_comes_out_without_a_trace(value, indent, new):
    text = json.dumps(value, indent=indent)
    added = jsontext.add(text, [], "new key", new)
    assert json.loads(added) == value | {"new key": new}
    assert jsontext.remove(added, ["new key"]) == text


def test_an_old_block_is_updated_and_an_edited_one_is_not():
    old = changes.with_block("mine\n", "old")
    assert changes.with_block(old, "new") == changes.with_block("mine\n", "new")
    assert changes.with_block(old.replace("old", "edited"), "new") == old.replace("old", "edited")


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"CLAUDE.md": "\ufeff# Mine\r\nno last newline", "AGENTS.md": b"caf\xe9\n\n", "GEMINI.md": ""},
        {".claude/settings.json": FOREIGN, ".gemini/settings.json": '{"theme":"x"}', ".codex/hooks.json": ""},
        {
            ".claude/settings.json": '{"hooks": {"Stop": []}}',
            ".codex/hooks.json": "{ }",
            ".cursor/mcp.json": "{}\n",
        },
        {".cursor/hooks.json": '{\n  "version": 1\n}\n', "opencode.jsonc": '{\n  "a": 1, // c\n}\n'},
        {".aider.conf.yml": "read: docs/style.md\n", "docs/style.md": "Tabs.\n"},
        {".aider.conf.yml": "model: x # mine", ".claude/settings.json": "\ufeff{\n  // only this\n}\n"},
    ],
)
def test_a_second_init_changes_nothing_and_uninstall_gives_every_byte_back(repo, files):
    for name, content in files.items():
        repo.write(name, content)
    (repo.root / ".vscode").mkdir()
    before = files_of(repo.root)
    first = repo.run("init", "--yes", "--json", "--host", ALL).json
    assert first["problems"] == []
    assert repo.run("init", "--yes", "--json").json["changes"] == []
    assert [host["problems"] for host in repo.run("doctor", "--json").json["hosts"]] == [[]] * 9
    assert repo.run("uninstall", "--yes").code == 0
    assert files_of(repo.root) == before
    assert (repo.root / ".conductor/business/ROUTING.md").exists()


def test_foreign_hooks_comments_and_line_ends_survive(repo):
    path = repo.write(".claude/settings.json", FOREIGN)
    repo.run("init", "--yes", "--host", "claude")
    text = path.read_bytes().decode()
    assert "// mine" in text
    assert "\n" not in text.replace("\r\n", "")
    assert jsontext.parse(text).value["hooks"]["Stop"][0] == {"hooks": [{"command": "lint"}]}


def test_a_link_is_written_through_once_and_never_out_of_the_project(repo, tmp_path):
    repo.write("docs/rules.md", "Rules\n")
    (outside := tmp_path / "global.md").write_text("Global\n")
    for name, target in {
        "CLAUDE.md": "docs/rules.md",
        "AGENTS.md": "CLAUDE.md",
        "GEMINI.md": outside,
    }.items():
        (repo.root / name).symlink_to(target)
    before = files_of(repo.root)
    assert "GEMINI.md:1" in repo.run("init", "--yes", "--host", ALL).err
    assert (repo.root / "CLAUDE.md").is_symlink()
    assert repo.read("docs/rules.md").count("conductor:begin") == 1
    assert outside.read_text() == "Global\n"
    repo.run("uninstall", "--yes")
    assert files_of(repo.root) == before


@pytest.mark.parametrize(
    "text", ['{"a": 1,}', '{"a": ', "[]", '{"hooks": []}', '{"hooks": {"Stop": 1}}', '{"a":1,"a":2}']
)
def test_malformed_settings_are_left_alone_with_a_message(repo, text):
    repo.write(".claude/settings.json", text)
    result = repo.run("init", "--yes", "--host", "claude,codex")
    assert ".claude/settings.json:1" in result.err
    assert repo.read(".claude/settings.json") == text
    report = {host["host"]: host["enforced"] for host in repo.run("doctor", "--json").json["hosts"]}
    assert (report["claude"], "commands" in report["codex"]) == ([], True)


def test_a_block_that_has_lost_a_mark_is_left_alone(repo):
    repo.run("init", "--yes", "--host", "claude")
    text = repo.read("CLAUDE.md").replace("<!-- conductor:end -->", "My own rules")
    repo.write("CLAUDE.md", text)
    repo.run("init", "--yes")
    assert repo.run("uninstall", "--yes").code == 1
    assert repo.read("CLAUDE.md") == text


def test_a_teammate_can_uninstall_and_later_edits_stay(repo, tmp_path, monkeypatch):
    repo.write("CLAUDE.md", "Before\n")
    repo.write(".codex/hooks.json", '{"hooks": {}}')
    repo.run("init", "--yes", "--host", "claude,codex")
    repo.write("CLAUDE.md", repo.read("CLAUDE.md") + "After\n")
    settings = json.loads(repo.read(".claude/settings.json")) | {"model": "x"}
    settings["hooks"]["Stop"][0]["hooks"].append({"command": "lint"})
    repo.write(".claude/settings.json", json.dumps(settings))
    repo.commit()
    repo.git("clone", "-q", ".", str(clone := tmp_path / "clone"))
    monkeypatch.chdir(clone)
    assert repo.run("uninstall", "--yes", "--purge").code == 0
    assert (clone / "CLAUDE.md").read_text() == "Before\nAfter\n"
    assert (clone / ".codex/hooks.json").read_text() == '{"hooks": {}}'
    left = {"hooks": {"Stop": [{"hooks": [{"command": "lint"}]}]}, "model": "x"}
    assert json.loads((clone / ".claude/settings.json").read_text()) == left
    assert not (clone / ".conductor").exists()
