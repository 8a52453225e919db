"""Files that `init` cannot edit safely."""

import pytest
from install.installing import bound_by_permissions, init


@pytest.mark.parametrize(
    ("content", "cause"),
    [("# Mine\n".encode("utf-16"), "it is not UTF-8 text"), (b"x" * 2_000_001, "at most 2,000,000 bytes")],
    ids=["UTF-16", "huge"],
)
def test_a_file_that_two_hosts_share_is_left_alone_with_one_message(repo, content, cause):
    path = repo.write("AGENTS.md", content)
    assert init(repo, "codex", "opencode", code=1).err.count(cause) == 1
    assert path.read_bytes() == content
    assert (repo.root / ".codex/hooks.json").exists()


def test_a_folder_in_the_place_of_a_file_is_left_alone(repo):
    repo.write("GEMINI.md/notes.md", "Mine\n")
    assert "GEMINI.md:1: it is not a file" in init(repo, "gemini").err
    assert repo.read("GEMINI.md/notes.md") == "Mine\n"


def test_a_read_only_file_is_left_alone(repo):
    repo.write("CLAUDE.md", "Mine\n").chmod(0o444)
    result = bound_by_permissions(repo, "init", "--yes", "--host", "claude")
    assert (result.code, "CLAUDE.md:1: it is read-only" in result.err) == (0, True)
    assert repo.read("CLAUDE.md") == "Mine\n"


@pytest.mark.parametrize(
    ("text", "line", "token"),
    [
        ("{}\n\n{}\n", 3, "{"),
        ('{\n  "model": opus\n}\n', 2, "opus"),
        ('{\n  "a": 1\n  "b": 2\n}\n', 3, '"b"'),
    ],
    ids=["two values", "no quotes", "no comma"],
)
def test_a_mistake_in_json_is_named_with_its_line(repo, text, line, token):
    repo.write(".claude/settings.json", text)
    said = init(repo, "claude", code=1).err
    assert f"settings.json:{line}: this is not valid JSON (unexpected {token})" in said
    assert repo.read(".claude/settings.json") == text


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("{model: x}\n", "not a YAML mapping in block style"),
        ("- model\n", "not a YAML mapping in block style"),
        ("model: [\n", "not a YAML mapping in block style"),
        ("read: [notes.txt]\n", "add CONVENTIONS.md to it"),
        ("read: 5\n", "add CONVENTIONS.md to it"),
        ("read: /etc/CONVENTIONS.md\n", "add CONVENTIONS.md to it"),
    ],
)
def test_aiders_settings_are_left_alone_when_a_line_cannot_simply_be_added(repo, text, said):
    repo.write(".aider.conf.yml", text)
    assert said in init(repo, "aider", code=1).err
    assert repo.read(".aider.conf.yml") == text


@pytest.mark.parametrize(
    "record",
    [
        "<<<<<<< HEAD\n",
        '{"v": 1}',
        '{"v": 1, "hosts": "claude", "files": {}, "folders": []}',
        '{"v": 1, "hosts": [], "files": {"CLAUDE.md": {"seal": "0", "patch": [1]}}, "folders": []}',
        '{"v": 2, "hosts": [], "files": {}, "folders": []}',
    ],
    ids=["conflict", "keys missing", "wrong type", "bad patch", "later release"],
)
def test_a_record_that_cannot_be_read_stops_init_and_is_not_overwritten(repo, record):
    repo.write(".conductor/hosts.json", record)
    result = repo.run("init", "--yes", "--host", "claude")
    assert (result.code, "hosts.json:1: this is not a record" in result.err) == (2, True)
    assert repo.read(".conductor/hosts.json") == record
    assert not (repo.root / ".claude").exists()
