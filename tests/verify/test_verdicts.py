import os
import time

import pytest
from logs import assert_valid_logs
from verifying import CHECKS, PYTHON, begin, noted, noting, outcomes, python, set_checks

PASS, FAIL = python("pass"), python("raise SystemExit(1)")
FAILS_WITH_A = python("import os; raise SystemExit(os.path.exists('a.txt'))")
COUNT = noting(1)


def test_a_change_that_passes_its_checks_is_done(repo):
    set_checks(repo, f"tests | {PASS}", f"Lint | {PASS}")
    conductor = begin(repo)
    repo.write("a.py", "x = 1\n")
    verdict = conductor.verify()
    assert (verdict.status, verdict.drift, verdict.reasons) == ("DONE", "CLEAN", ())
    assert list(outcomes(verdict.results)) == ["structure", "secrets", "lint", "tests"]
    assert_valid_logs(repo)


def test_no_change_fails_and_the_users_earlier_work_is_no_change(repo):
    repo.write("mine.py", "x = 1\n")
    verdict = begin(repo).verify()
    assert (verdict.status, verdict.drift, verdict.changed) == ("FAILED", "REQUIREMENTS_MISSING", ())


def test_a_task_that_only_commits_has_concerns(repo):
    repo.write("mine.py", "x = 1\n")
    conductor = begin(repo)
    repo.commit()
    assert conductor.verify().status == "DONE_WITH_CONCERNS"


@pytest.mark.parametrize("mode", ["ask", "plan", "review"])
def test_a_reading_task_needs_no_change_and_runs_nothing(repo, mode):
    set_checks(repo, f"tests | {FAIL}")
    verdict = begin(repo, mode=mode, checkpoint=False).verify()
    assert (verdict.status, verdict.results) == ("DONE", ())


def test_without_a_checkpoint_file_times_decide(repo):
    repo.write("earlier.txt", "x")
    conductor = begin(repo, checkpoint=False)
    assert conductor.verify().status == "FAILED"
    later = time.time() + 5
    os.utime(repo.write("a.txt", "x"), (later, later))
    verdict = conductor.verify()
    assert (verdict.status, verdict.changed) == ("DONE_WITH_CONCERNS", ("a.txt",))


def test_the_first_failure_stops_the_costlier_checks(repo):
    set_checks(repo, f"tests | {COUNT}", f"lint | {FAILS_WITH_A}")
    begin(repo)
    repo.write("a.txt", "x")
    shown = repo.run("verify", "--json")
    assert (shown.code, shown.json["status"], shown.json["results"][-1]["outcome"]) == (
        1,
        "FAILED",
        "skipped",
    )
    assert not noted()


def test_cheap_runs_nothing_without_a_change_and_is_not_done_while_tests_wait(repo):
    set_checks(repo, f"tests | {FAIL}", f"lint | {COUNT}")
    conductor = begin(repo)
    assert conductor.verify(cheap=True).results == ()
    repo.write("a.txt", "x")
    verdict = conductor.verify(cheap=True)
    assert (verdict.status, verdict.failures) == ("DONE_WITH_CONCERNS", ())
    assert repo.run("verify", "--cheap").code == 0
    assert len(noted()) == 1


def test_a_pass_holds_for_its_tree_and_an_edit_voids_it(repo):
    set_checks(repo, f"tests | {COUNT}")
    conductor = begin(repo)
    repo.write("a.txt", "1")
    assert conductor.verify().tree == conductor.verify().tree
    assert len(noted()) == 1
    repo.write("a.txt", "2")
    conductor.verify()
    assert len(noted()) == 2


def test_named_checks_run_alone_and_tell_red_from_missing(repo):
    set_checks(repo, f"tests | {FAIL}", f"lint | {COUNT}")
    conductor = begin(repo)
    assert outcomes(conductor.verify(checks=["tests"]).results) == {"tests": "failed"}
    assert outcomes(conductor.verify(checks=["types"]).results) == {"types": "missing"}
    assert {"tests", "secrets", "promptfoo"} < set(conductor.workspace.check_policy.names)
    refused = repo.run("verify", "--check", "lint", "--check", "tets")
    assert (refused.code, "did you mean 'tests'" in refused.err) == (2, True)
    assert not noted()


def test_tests_that_were_never_set_up_are_a_concern(repo):
    conductor = begin(repo)
    repo.write("test_a.py", "def test_a(): assert 0\n")
    verdict = conductor.verify()
    assert (verdict.status, outcomes(verdict.results)["tests"]) == ("DONE_WITH_CONCERNS", "missing")


def test_dropping_a_check_during_the_task_is_a_concern(repo):
    set_checks(repo, f"tests | {FAIL}")
    conductor = begin(repo)
    repo.write(CHECKS, "")
    assert conductor.verify().reasons == (f"{CHECKS} changed during the task",)


def test_changes_outside_the_grant_become_a_proposal_that_the_user_can_accept(repo):
    from conductor_md import Conductor

    conductor = begin(repo, grant={"paths": ["src/**"]})
    for name in ("src/a.txt", "app/[id]/page.txt", ".conductor/decisions/note.md"):
        repo.write(name, "x")
    verdict = conductor.verify()
    assert verdict[1:3] == ("DONE_WITH_CONCERNS", "SCOPE_CREEP")
    assert verdict.extra == ("app/[id]/page.txt",)
    conductor.verify()
    user = Conductor.load(repo.root)
    (proposal,) = user.waiting()
    user.accept(proposal.id)
    assert conductor.verify().status == "DONE"
    assert_valid_logs(repo)


@pytest.mark.parametrize(("enforced", "drift"), [(True, "SCOPE_CREEP"), (False, "CLEAN")])
def test_read_only_binds_only_when_it_was_chosen(repo, enforced, drift):
    conductor = begin(repo, mode="review", grant={"read_only": True, "enforced": enforced})
    repo.write("a.txt", "x")
    assert conductor.verify().drift == drift


def test_a_hand_off_to_a_reviewer_does_not_turn_earlier_work_into_creep(repo):
    conductor = begin(repo)
    repo.write("a.txt", "x")
    grant = {"read_only": True, "enforced": True}
    conductor.workspace.log.append("handed_off", {"task": "t1", "criteria": [], "grant": grant})
    assert conductor.verify().drift == "CLEAN"


def test_each_kind_of_criterion_is_checked_or_listed(repo):
    runner = f"{PYTHON} -m unittest"
    set_checks(repo, f"tests | {PASS} | {runner} {{}}", columns="Check | Command | One test")
    expected = {
        "file: test_a.py": "passed",
        "File: `*.py`": "passed",
        "file: docs/absent.md": "failed",
        "file: ../elsewhere": "unverified",
        "test: test_a.A.test_good": "passed",
        "test: test_a.A.test_bad": "failed",
        "test: test_a.A.test_absent": "failed",
        "test: --help": "unverified",
        f"command: {PASS}": "passed",
        f"command: {FAIL}": "failed",
        "command: no-such-program-here": "failed",
        "command: git reset --hard": "unverified",
        "command: conductor trust --yes": "unverified",
        "command: echo x > made.txt": "unverified",
        "the page feels fast": "unverified",
    }
    conductor = begin(repo, criteria=list(expected))
    source = (
        "import unittest\nclass A(unittest.TestCase):\n def test_good(s): pass\n def test_bad(s): s.fail()\n"
    )
    repo.write("test_a.py", source)
    verdict = conductor.verify()
    assert outcomes(verdict.criteria) == expected
    assert verdict[1:3] == ("FAILED", "REQUIREMENTS_MISSING")


def test_a_test_id_stays_one_argument(repo):
    record = noting("no id")
    set_checks(repo, f"tests | {PASS} | {record} '{{}}'", columns="Check | Command | One test")
    id = "it's one; echo two"
    conductor = begin(repo, criteria=[f"test: {id}"])
    repo.write("a.txt", id)
    assert (conductor.verify().status, noted()) == ("DONE", [id])


def test_a_criterion_in_words_is_never_done_on_trust(repo):
    conductor = begin(repo, criteria=["it looks good"])
    repo.write("a.txt", "x")
    assert conductor.verify()[1:3] == ("DONE_WITH_CONCERNS", "CLEAN")


def test_a_required_test_that_fails_with_the_suite_is_a_missing_requirement(repo):
    set_checks(repo, f"tests | {FAIL} | {FAIL} {{}}", columns="Check | Command | One test")
    conductor = begin(repo, criteria=["test: a.txt"])
    repo.write("a.txt", "x")
    assert conductor.verify().drift == "REQUIREMENTS_MISSING"


def test_a_plan_is_done_with_its_note_and_does_not_fail_for_the_users_edits(repo):
    set_checks(repo, f"tests | {FAIL}")
    conductor = begin(repo, mode="plan", checkpoint=False)
    later = (time.time() + 5,) * 2
    os.utime(repo.write(".conductor/decisions/note.md", "x"), later)
    assert conductor.verify().status == "DONE"
    os.utime(repo.write("mine.py", "half typed ("), later)
    assert conductor.verify().status == "DONE_WITH_CONCERNS"


@pytest.mark.parametrize(("more", "status"), [([], "DONE_WITH_CONCERNS"), (["looks right"], "FAILED")])
def test_no_change_fails_unless_every_criterion_already_holds(repo, more, status):
    repo.write("a.py", "x = 1\n")
    assert begin(repo, criteria=["file: a.py", *more]).verify().status == status


def test_the_reason_for_a_failure_is_its_count_and_not_the_timing_after_it(repo):
    repo.write("report.py", "")
    set_checks(repo, f"tests | {python('import report')}")
    conductor = begin(repo)
    repo.write("report.py", "print('# pass 3\\n# fail 2\\n# duration_ms 119')\nraise SystemExit(1)\n")
    assert conductor.verify().reasons == ("tests: failed (fail 2)",)
