"""For each workflow, how it is started and what the model says on the way to its end."""

from runner.scripted import DOUBLE, PASS, WRONG, case, write

from conductor_md.project.trust import trust

REQUEST = "add a double function for the zebra report"
BRIEF = "## What\ncalc.double(a) gives twice a.\n## What not\nNo CLI.\n## Acceptance criteria\nA test passes."
TEST = write("tests/test_double.py", case("calc.double(2) == 4"))
SPLIT = "```tasks\n- code: Add calc.double (writes: calc.py)\n```"
REJECT = "- [maintainability] calc.py:5 double has no docstring\nVerdict: reject"
DOCUMENTED = DOUBLE.replace("    return a * 2", '    """Twice a."""\n    return a * 2')


def three_man_team(repo):
    return ["run", "three-man-team", REQUEST], {
        "Brief": [[BRIEF]],
        "Plan": [["Edit calc.py, and add a test."]],
        "Build": [
            [write("calc.py", DOUBLE), TEST, "Built."],
            [write("calc.py", DOCUMENTED), "F1: fixed: added the docstring"],
        ],
        "Review": [[REJECT], [PASS]],
        "Deploy": [["Nothing to release."]],
    }


def team(repo):
    return ["run", "team", REQUEST], {
        "Split": [[SPLIT]],
        "Add calc.double": [[write("calc.py", WRONG), "Added."]],
        "Review": [[REJECT], ["- F1 [maintainability] still none\nVerdict: reject"], [PASS]],
        "Test": [[TEST, "Added a test."], ["Enough tests."], ["Enough tests."]],
        "Debug": [[write("calc.py", DOUBLE), "F1: fixed: the factor\nF2: fixed: the factor"]],
        "Fix": [["F1: refused [speed]: it is obvious\nF2: refused [speed]: it is obvious"]],
        "Evidence": [["F1: dropped: add has none either\nF2: dropped: add has none either"]],
    }


def tdd(repo):
    return ["run", "tdd", REQUEST], {
        "Red": [[TEST, "It fails."]],
        "Green": [[write("calc.py", DOUBLE), "It passes."]],
        "Refactor": [[write("calc.py", DOCUMENTED), "Documented."]],
    }


def review_and_fix(repo):
    repo.write("calc.py", DOUBLE)
    return ["run", "review-and-fix", "--set", "branch=fixes"], {
        "Review": [[REJECT], [PASS]],
        "Fix": [[write("calc.py", DOCUMENTED), "F1: fixed: added the docstring"]],
        "Pull request": [["[Conductor] Docs · ask\n\nDocument double\n\nIt had no docstring.\n\nDONE"]],
    }


def relay(repo):
    repo.write("docs/v1_requirement.md", "Double a number.")
    return ["run", "relay", "--set", "dir=docs", "--set", "version=1"], {
        "Todo": [[write("docs/v1_todo.md", "- [ ] add double"), "Listed."]],
        "Build": [[write("calc.py", DOUBLE), write("docs/v1_dev_log.md", "Added double."), "Built."]],
    }


def pipeline(repo):
    repo.write("jobs.md", "1. Add double\n2. Test double (after: 1; checks: tests)\n")
    return ["run", "jobs.md"], {
        "Add double": [[write("calc.py", DOUBLE), "Added."]],
        "Test double": [[TEST, "Tested."]],
    }


def finish(repo, command, *options):
    """Run to the end as a user who approves everything."""
    while (done := repo.run(*command, "--with", "api", "--json", *options)).code == 4:
        assert repo.run("approve", done.json["request"]).code == 0
    assert done.out, done.err
    return done


def accept(repo, path):
    trust(repo.project, path.read_bytes())
