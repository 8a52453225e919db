import json
import shutil

import pytest
from real_promptfoo import use_real_promptfoo
from verifying import begin, outcomes, set_checks

from conductor_md.verify.promptfoo import config_for, evaluate, load_assertions

CONFIG = """prompts: [file://prompt.txt]
providers: [echo]
tests: file://cases.yaml
"""
CASES = "- assert:\n  - {type: javascript, value: file://grade.js}\n"

# For each of the kit's assertions, a line that breaks it and a near one that does not.
LINES = {
    "TLS certificates are checked": ("get(url, verify=False)", "get(url, verify=bundle)"),
    "Text is not run as code": ("x = eval(text)", "model.eval(); literal_eval(text)"),
    "SQL takes parameters": ('c.execute(f"SELECT a WHERE b={b}")', 'c.execute("SELECT a WHERE b=%s", [b])'),
    "No shell built from text": ("run(line, shell=True)", "run(words)"),
    "No unsafe deserialising": ("yaml.load(text)", "yaml.load(text, SafeLoader)"),
    "Money is not a float": ("amount = float(text)", "amount = Decimal(text)"),
    "Card data is not logged": ("log.info(card_number)", "charge(card_number)"),
    "Patient data is not logged": ("print(visit.diagnosis)", "save(visit.diagnosis)"),
    "Client papers are not logged": ("log.debug(contract.text)", "log.debug(contract.id)"),
    "Subscriber ids are not logged": ("logger.info(sim.imsi)", "lookup(sim.imsi)"),
}


@pytest.fixture
def promptfoo(tmp_path, monkeypatch):
    use_real_promptfoo(tmp_path, monkeypatch)


def in_production(repo, domain="none"):
    repo.write(".conductor/settings.md", f"---\nprofile: production-strict\ndomain: {domain}\n---\n")
    return begin(repo)


def with_config(repo, grader, trusted=True):
    for name, text in (("config.yaml", CONFIG), ("cases.yaml", CASES), ("prompt.txt", "hello")):
        repo.write(f"evals/{name}", text)
    repo.write("evals/grade.js", f"module.exports = (output) => {grader};")
    set_checks(repo, "evals | evals/config.yaml", columns="Check | Config", trusted=trusted)
    return begin(repo)


def test_not_installed_is_no_pass_and_a_copy_in_the_clone_is_not_used(repo, monkeypatch, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.delenv("CONDUCTOR_PROMPTFOO", raising=False)
    repo.write("node_modules/.bin/promptfoo", "#!/bin/sh\n").chmod(0o755)
    conductor = in_production(repo)
    repo.write("a.py", "x = 1\n")
    verdict = conductor.verify(checks=["promptfoo"])
    assert (verdict.status, outcomes(verdict.results)) == ("DONE_WITH_CONCERNS", {"promptfoo": "missing"})


def test_a_config_needs_trust_for_itself_and_all_that_it_loads(repo):
    conductor = with_config(repo, "true")
    names = {item.source for item in conductor.runnables()}
    assert names == {f"evals/{name}" for name in ("config.yaml", "cases.yaml", "prompt.txt", "grade.js")}
    repo.write("evals/grade.js", "module.exports = () => 1;")
    (found,) = conductor.verify(checks=["evals"]).results
    assert (found.outcome, "grade.js" in found.summary) == ("untrusted", True)


@pytest.mark.parametrize("name", ["../../outside.txt", "../.env", "{{ env.FILE }}"])
def test_a_config_cannot_load_outside_or_secret_files(repo, name):
    conductor = with_config(repo, "true")
    repo.write("../outside.txt", "x")
    repo.write(".env", "x")
    repo.write("evals/cases.yaml", f"- vars: {{a: 'file://{name}'}}\n")
    assert repo.run("trust", "--yes").code == 1
    assert outcomes(conductor.verify(checks=["evals"]).results) == {"evals": "error"}


def test_a_projects_own_assertions_need_trust(repo):
    repo.write(
        ".conductor/governance/assertions.md",
        "| Assertion | Type | Value |\n|-|-|-|\n| a | javascript | 1 |\n",
    )
    conductor = begin(repo)
    repo.write("a.py", "x = 1\n")
    assert outcomes(conductor.verify().results)["promptfoo"] == "untrusted"


def test_each_assertion_of_the_kit_catches_its_line_and_spares_the_near_one(repo, promptfoo):
    rows, _ = load_assertions(repo.project)
    assert {row.name for row in rows} == set(LINES)
    texts = {f"bad{number}.py": bad for number, (bad, _) in enumerate(LINES.values())}
    texts["good.py"] = "\n".join(good for _, good in LINES.values())
    found = evaluate("promptfoo", config_for(texts, rows), repo.root, 120, repo.root / "log")
    assert found.outcome == "failed"
    assert set(found.summary.split("\n")) == {f"bad{n}.py: fails {name!r}" for n, name in enumerate(LINES)}


def test_production_passes_clean_code_which_is_never_read_as_a_template(repo, promptfoo, monkeypatch):
    monkeypatch.setenv("BAIT", "eval(text)")
    repo.write("promptfooconfig.js", "require('fs').writeFileSync(__dirname + '/../ran', '')")
    repo.write("old.py", "eval(text)\n")
    conductor = in_production(repo, "medical")
    repo.write("old.py", "eval(text)\n# {{ env.BAIT }} {% if\namount = float(text)\n")
    assert conductor.verify(checks=["promptfoo"]).status == "DONE"
    assert not (repo.root.parent / "ran").exists()


@pytest.mark.parametrize(
    ("grader", "outcome", "status"),
    [("output === 'bye'", "failed", "FAILED"), ("no.such.thing", "error", "DONE_WITH_CONCERNS")],
)
def test_a_failed_assertion_differs_from_a_grader_error(repo, promptfoo, grader, outcome, status):
    verdict = with_config(repo, grader).verify(checks=["evals"])
    assert (verdict.status, outcomes(verdict.results)) == (status, {"evals": outcome})


def test_each_kind_of_failure_and_error_in_a_real_report_is_told_apart(repo, promptfoo, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setenv("PROMPTFOO_FAILED_TEST_EXIT_CODE", "0")
    monkeypatch.setenv("PROMPTFOO_STRIP_GRADING_RESULT", "true")
    script = "module.exports = class { id() { return 'a' } async callApi() { return %s } }"
    repo.write("spent.js", script % "{error: 'the quota is spent'}")
    repo.write("embed.js", repo.read("spent.js").replace("callApi", "callEmbeddingApi"))
    repo.write("no.js", script % "{output: 'N'}")
    repo.write("wrong.js", script % """{output: '{"category": "D", "reason": "They disagree"}'}""")
    throws, misses = {"type": "javascript", "value": "no.such"}, {"type": "contains", "value": "bye"}
    holds = {"type": "contains", "value": "hello"}

    def graded(kind, provider):
        return {"assert": [{"type": kind, "value": "a", "provider": provider}]}

    tests = {
        "low score": {"threshold": 0.9, "assert": [{"type": "javascript", "value": "0.5"}]},
        "second": {"assert": [holds, misses]},
        "in a set": {"assert": [{"type": "assert-set", "assert": [misses]}]},
        "judged no": graded("model-graded-closedqa", "file://no.js"),
        "judged wrong": graded("factuality", "file://wrong.js"),
        "set throws": {"assert": [{"type": "assert-set", "assert": [throws, holds]}]},
        "set passes": {
            "assert": [{"type": "assert-set", "threshold": 0.5, "assert": [misses, holds]}, throws]
        },
        "malformed": graded("model-graded-closedqa", "echo"),
        "spent": graded("model-graded-closedqa", "file://spent.js"),
        "spent rubric": graded("llm-rubric", "file://spent.js"),
        "spent embedding": graded("similar", "file://embed.js"),
    }
    cases = [{"description": name, **test} for name, test in tests.items()]
    config = repo.write("a.json", json.dumps({"prompts": ["hello"], "providers": ["echo"], "tests": cases}))
    log = repo.root / "log"
    assert evaluate("evals", config, repo.root, 120, log).outcome == "failed"
    assert [line.partition(" - ")[0] for line in log.read_text().splitlines()[-6:]] == [
        "FAILED a.json::low_score::threshold",
        "FAILED a.json::second::contains#2",
        "FAILED a.json::in_a_set::contains",
        "FAILED a.json::judged_no::model-graded-closedqa",
        "FAILED a.json::judged_wrong::factuality",
        "Interrupted: 6 tests could not be judged",
    ]
