"""The facts that `init` takes from a repository."""

import json

import pytest
from install.installing import init

PYPROJECT = '[project]\ndescription = "Bills by the hour."\ndependencies = ["flask>=3", "rich[all]"]\n'
POETRY = '[tool.poetry]\ndescription = "Bills by the hour."\n[tool.poetry.dependencies]\nflask = "3"\n'
CARGO = '[package]\ndescription = "Bills by the hour."\n[dependencies]\nserde = "1"\n'
GO = """module m
go 1.22
require a.org/one v1.0.0
require (
\ta.org/two v2.1.0
\ta.org/far v1.0.0 // indirect
)
"""
REQUIREMENTS = "# pinned\n-r base.txt\nflask==3.0\ngit+https://me:word@example.com/x.git\nrich\n"
COMPOSER = '{"description": "Bills by the hour.", "require": {"slim/slim": "4"}}'


def facts(repo, source):
    init(repo, "claude")
    lines, end = repo.read(".conductor/business/product.md").splitlines(), f" (source: {source})"
    return [line[2:].removesuffix(end) for line in lines if line.endswith(end)]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("pyproject.toml", PYPROJECT, ["Bills by the hour.", "Depends on flask, rich."]),
        ("pyproject.toml", POETRY, ["Bills by the hour.", "Depends on flask."]),
        ("Cargo.toml", CARGO, ["Bills by the hour.", "Depends on serde."]),
        ("composer.json", COMPOSER, ["Bills by the hour.", "Depends on slim/slim."]),
        ("go.mod", GO, ["Depends on a.org/one, a.org/two."]),
        ("requirements.txt", REQUIREMENTS, ["Depends on flask, rich."]),
        ("package.json", '{"description": "Bills by the hour."}', ["Bills by the hour."]),
    ],
    ids=["pyproject", "poetry", "cargo", "composer", "go", "requirements", "no dependencies"],
)
def test_a_manifest_gives_its_description_and_its_direct_dependencies(repo, name, text, expected):
    repo.write(name, text)
    assert facts(repo, name) == expected


def test_a_part_of_the_repository_does_not_give_the_purpose_of_the_whole(repo):
    repo.write("tools/pyproject.toml", PYPROJECT)
    assert facts(repo, "tools/pyproject.toml") == ["Depends on flask, rich."]


def test_a_broken_manifest_does_not_hide_the_next(repo):
    repo.write("Cargo.toml", "[package")
    repo.write("package.json", "[]")
    repo.write("requirements.txt", "flask\n")
    assert facts(repo, "requirements.txt") == ["Depends on flask."]


def test_a_long_list_of_dependencies_is_cut(repo):
    repo.write("package.json", json.dumps({"dependencies": dict.fromkeys("abcdefghijkl", "1")}))
    assert facts(repo, "package.json") == ["Depends on a, b, c, d, e, f, g, h, i, j and 2 more."]


@pytest.mark.parametrize(
    "text",
    [
        "# Shop\n\n[![ci](a.svg)](b)\n\n```sh\nnpm install the-shop\n```\n",
        b"Sells caf\xe9 and tea by post.\n",
    ],
    ids=["no prose", "not UTF-8"],
)
def test_a_readme_without_readable_prose_gives_no_purpose(repo, text):
    repo.write("README.md", text)
    assert facts(repo, "README.md") == []


def test_nothing_is_copied_from_outside_the_project_through_a_link(repo, tmp_path):
    (outside := tmp_path / "diary.md").write_text("These are my private notes on the matter.\n")
    (repo.root / "README.md").symlink_to(outside)
    assert facts(repo, "README.md") == []
