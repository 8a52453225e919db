"""Which files an action reaches, and which of them a task may change."""

import pytest
from governed import begin, opened

from conductor_md.project.errors import ConductorError
from conductor_md.tasks.approvals import propose


def test_a_grant_of_the_root_is_the_whole_project_but_no_more_than_the_parent_has(repo):
    conductor = opened(repo)
    begin(conductor, writable=["docs", "."])
    assert conductor.gate(writes=["src/app.py"]).allowed
    begin(conductor, writable=["."], parent=begin(conductor, writable=["docs"]).task.id)
    assert [conductor.gate(writes=[path]).allowed for path in ("docs/a.md", "src/app.py")] == [True, False]


def test_a_read_only_task_may_write_just_the_file_that_the_user_accepted(repo):
    conductor = opened(repo)
    task = begin(conductor, mode="review").task
    conductor.accept(propose(conductor.workspace, "grant", "keep it", task=task.id, paths=["/REVIEW.md"]))
    assert conductor.gate("echo fine > REVIEW.md").allowed
    assert conductor.gate(writes=["REVIEW.md", "app.py"])[:2] == ("authority", "deny")


def test_the_temporary_folder_needs_no_grant_and_other_places_outside_do(repo, tmp_path_factory, monkeypatch):
    scratch = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("TMPDIR", str(scratch))
    conductor = opened(repo)
    begin(conductor, writable=["src"])
    assert conductor.gate(writes=[scratch / "notes.txt"]).allowed
    assert conductor.gate(writes=["/srv/notes.txt"])[:2] == ("authority", "confirm")


def test_a_wildcard_counts_as_every_file_that_it_names(repo):
    for name in "abcdef":
        repo.write(f"src/{name}.py", "")
    conductor = opened(repo)
    begin(conductor)
    assert "reaches 6 files" in conductor.gate("sed -i s/a/b/ src/*.py").reason
    assert conductor.gate("sed -i s/a/b/ src/[a-e].py").allowed


def test_a_wildcard_that_names_no_file_yet_is_still_held_to_the_grant(repo):
    conductor = opened(repo)
    begin(conductor, writable=["src"])
    assert conductor.gate("touch 'app/[id].tsx'")[:2] == ("authority", "deny")
    assert conductor.gate("touch 'src/[id].tsx'").allowed


@pytest.mark.parametrize("path", ["", "app\0.py"])
def test_a_path_that_no_file_can_have_is_an_error_and_no_allowance(repo, path):
    with pytest.raises(ConductorError, match="empty or holds a NUL"):
        opened(repo).gate(writes=["app.py", path])


def test_a_file_that_many_import_gets_a_warning_that_holds_nothing(repo):
    repo.write("money.py", "def rounded(amount):\n    return amount\n")
    for name in "abcde":
        repo.write(f"{name}.py", "import money\n")
    conductor = opened(repo, profile="mvp")
    conductor.map()
    decision = begin(conductor, "round half up in money.py").decision
    assert decision[:2] == ("blast-radius", "notice") and "5 files import money.py" in decision.reason
    assert conductor.gate(writes=["money.py"]).allowed
