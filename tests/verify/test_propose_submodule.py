from conductor_md.verify.propose import proposed_checks


def test_a_submodules_tests_are_not_proposed_as_the_projects(repo):
    repo.write("conductor/tests/test_routing.py", "")
    assert "pytest" in proposed_checks(repo.root)
    repo.write("conductor/.git", "gitdir: ../.git/modules/conductor\n")
    assert "pytest" not in (proposed_checks(repo.root) or "")
