"""Mistakes in the checks, criteria that cannot be run, and passes that are not repeated."""

import pytest
from verifying import CHECKS, begin, noted, noting, outcomes, python, set_checks

from conductor_md import Conductor

KEY = "AKIA" + "IOSFODNN7EXAMPL3"
ASSERTIONS = ".conductor/governance/assertions.md"


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("---\nkeep-days: 0\n---\n", 2, "keep-days cannot be"),
        ("---\nformat: 1\nmax-file-mb: big\n---\n", 3, "max-file-mb cannot be 'big'"),
        ("---\nkeep-day: 3\n---\n", 2, "did you mean 'keep-days'"),
        ("| Check | Command |\n|-|-|\n| | make test |\n", 3, "this check has no name"),
        ("| Check | Command | Config |\n|-|-|-|\n| evals | make | a.yaml |\n", 3, "give each a row"),
    ],
    ids=["zero", "words", "misspelt", "nameless", "command and config"],
)
def test_verify_names_a_mistake_in_the_checks_with_its_line(repo, text, line, cause):
    repo.write(CHECKS, text)
    conductor = begin(repo)
    repo.write("a.txt", "x")
    verdict = conductor.verify()
    (reason,) = verdict.reasons
    assert verdict.status == "DONE_WITH_CONCERNS"
    assert f"checks.md:{line}:" in reason
    assert cause in reason


def test_a_command_in_place_of_a_built_in_check_gets_time_to_run(repo):
    set_checks(repo, f"secrets | {noting('scanned')}")
    assert outcomes(Conductor.load().verify(checks=["secrets"]).results) == {"secrets": "passed"}
    assert noted() == ["scanned"]


def test_on_an_unchanged_tree_only_the_check_that_failed_is_run_again(repo):
    failing = noting("tests", then="raise SystemExit(os.path.exists('a.txt'))")
    set_checks(repo, f"lint | {noting('lint')}", f"tests | {failing}")
    conductor = begin(repo)
    repo.write("a.txt", "x")
    conductor.verify()
    assert outcomes(conductor.verify().results)["tests"] == "failed"
    assert noted() == ["lint", "tests", "tests", "tests"]  # once without the task


def test_a_cheap_verification_starts_no_criterions_command(repo):
    conductor = begin(repo, criteria=["file: a.txt", f"command: {noting('criterion')}"])
    repo.write("a.txt", "x")
    assert [result.outcome for result in conductor.verify(cheap=True).criteria] == ["passed", "skipped"]
    assert not noted()


def test_a_criterion_that_lost_a_secret_to_redaction_is_not_run_without_it(repo):
    conductor = begin(repo, criteria=[f"command: echo {KEY}"])
    repo.write("a.txt", "x")
    verdict = conductor.verify()
    (found,) = verdict.criteria
    assert (verdict.status, found.outcome) == ("DONE_WITH_CONCERNS", "unverified")
    assert "looked like a secret" in found.summary


def test_a_test_criterion_says_when_no_command_runs_one_test(repo):
    set_checks(repo, "tests | " + python("pass"))
    conductor = begin(repo, criteria=["test: test_a.py::test_it"])
    repo.write("test_a.py", "def test_it(): ...\n")
    verdict = conductor.verify()
    (found,) = verdict.criteria
    assert (verdict.status, found.outcome) == ("DONE_WITH_CONCERNS", "unverified")
    assert "has no One test command" in found.summary


def test_broken_assertions_are_an_error_and_the_last_valid_ones_are_not_run_instead(repo):
    table = "| Assertion | Type | Value |\n|-|-|-|\n| No todo | {} | TODO |\n"
    repo.write(ASSERTIONS, table.format("not-contains"))
    repo.write("a.py", "x = 1\n")
    assert outcomes(Conductor.load().verify().results)["promptfoo"] == "untrusted"
    repo.write(ASSERTIONS, table.format(""))
    repo.run("trust", "--yes")
    (found,) = Conductor.load().verify(checks=["promptfoo"]).results
    assert (found.outcome, "assertions.md:3" in found.summary) == ("error", True)


def test_a_promptfoo_row_with_its_own_config_is_due_though_no_assertion_applies(repo, monkeypatch, tmp_path):
    monkeypatch.setenv("CONDUCTOR_PROMPTFOO", str(tmp_path / "not-installed"))
    repo.write("evals.yaml", "prompts: [hello]\nproviders: [echo]\n")
    set_checks(repo, "promptfoo | evals.yaml", columns="Check | Config")
    conductor = begin(repo)
    repo.write("a.txt", "x")
    verdict = conductor.verify()
    assert (verdict.status, outcomes(verdict.results)["promptfoo"]) == ("DONE_WITH_CONCERNS", "missing")


def test_yaml_saved_in_another_encoding_fails_the_structure_check(repo):
    repo.write("a.yml", "name: café\n".encode("latin-1"))
    (found,) = Conductor.load().verify(checks=["structure"]).results
    assert (found.outcome, found.summary.startswith("a.yml: ")) == ("failed", True)


def test_a_file_full_of_secrets_is_reported_by_its_first_twenty_lines(repo):
    repo.write("keys.txt", f"{KEY}\n" * 100)
    (found,) = Conductor.load().verify(checks=["secrets"]).results
    assert found.summary.splitlines() == [f"keys.txt:{line}: AWS key" for line in range(1, 21)]
