import pytest


@pytest.mark.parametrize(
    ("name", "piece", "command"),
    [
        ("bundle.md", "Commands", ["bundle", "add an endpoint", "--role", "backend"]),
        ("steps.md", "Answer text", ["run", "three-man-team", "add an endpoint"]),
        ("HANDOFF.md", "State", ["handoff", "--template"]),
    ],
)
def test_a_link_to_an_outside_file_is_no_layer(repo, tmp_path_factory, name, piece, command):
    outside = tmp_path_factory.mktemp("outside") / name
    outside.write_text(f"## {piece}\n\nzebra\n")
    (repo.root / ".conductor/session").mkdir(parents=True)
    (repo.root / ".conductor/session" / name).symlink_to(outside)
    done = repo.run(*command)
    assert (done.code, "zebra" in done.out) == (0, False)


def test_lint_names_a_link_that_is_ignored(repo, tmp_path):
    (tmp_path / "gates.md").write_text("# Gates\n")
    (repo.root / ".conductor/governance").mkdir(parents=True)
    (repo.root / ".conductor/governance/gates.md").symlink_to(tmp_path / "gates.md")
    result = repo.run("lint")
    assert result.code == 1
    assert "gates.md:1: error: the link leads outside the project" in result.out
