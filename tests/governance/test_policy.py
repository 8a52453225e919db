import pytest
from governed import configure, opened, said, spend

from conductor_md.planning.assessment import assess
from conductor_md.project.errors import ConductorError

SENSITIVE = "add oauth login"
AUTH = ["auth/views.py"]


def policy(repo, name, text):
    repo.write(f".conductor/governance/{name}.md", text)


@pytest.mark.parametrize(
    ("profile", "budget", "questions"),
    [
        ("learning", 5, "off"),
        ("MVP", 25, "off"),
        ("production-lite", 100, "required"),
        ("Production Strict", 500, "approver"),
    ],
)
def test_the_four_profiles(repo, profile, budget, questions):
    rules = opened(repo, profile=profile).workspace.rules()
    assert (rules.budget_usd, rules.questions, rules.budget_enforced, rules.problems) == (
        budget,
        questions,
        True,
        (),
    )


def test_a_team_edits_a_profile_and_adds_its_own(repo):
    table = "| Budget | profile | Questions |\r\n|-|-|-|\r\n| $1,200.50 | MVP | |\r\n"
    table += "\r\n| | Agency | Required |\r\n"
    policy(repo, "profiles", "\ufeff# Ours\r\n\r\n" + table)
    rules = opened(repo, profile="agency").workspace.rules()
    assert (rules.budget_usd, rules.questions, rules.max_files, rules.problems) == (1200.5, "required", 5, ())


def test_a_domain_adds_a_checklist_and_sensitive_words(repo):
    assert said(opened(repo, profile="production-lite"), "export the patient list") == {}
    medical = opened(repo, profile="production-lite", domain="medical")
    assert said(medical, "export the patient list", paths=["patients.py"]) == {"questions": "confirm"}
    assert any("patient" in line for line in medical.workspace.rules().checklist)


def test_a_scenario_shifts_routing_and_gates(repo):
    assert opened(repo, scenario="incident response").workspace.rules().favours == ("incident", "security")
    assert said(opened(repo, scenario="enterprise-compliance"), SENSITIVE, paths=AUTH) == {
        "questions": "confirm"
    }
    assert said(opened(repo, profile="production-lite", scenario="startup-fast"), SENSITIVE, paths=AUTH) == {
        "questions": "confirm"
    }


def test_project_policy_adds_to_the_kits_unless_it_lifts_a_rule_by_name(repo):
    policy(
        repo, "gates", "| Sensitive | Words |\n|-|-|\n| auth | passkey |\n\n## Lifted rules\n\n- deploys\n"
    )
    conductor = opened(repo, profile="production-lite")
    assert [bool(said(conductor, text)) for text in ("add passkeys", SENSITIVE, "deploy it")] == [
        True,
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("text", "line", "hint"),
    [
        ("| Profile | Questions |\n|-|-|\n| production-lite | of |\n", 3, "'off'"),
        ("| Profile | Budgte |\n|-|-|\n| mvp | 3 |\n", 1, "'budget'"),
        ("| Profile | Budget |\n|-|-|\n| mvp | nan |\n", 3, "a number"),
        ("| Profile | Budget |\n|-|-|\n| mvp | -5 |\n", 3, "a number"),
        ("# P\n\n| Profil | Budget |\n|-|-|\n| mvp | 3 |\n", 3, "'profile'"),
        ("| Limit | Value |\n|-|-|\n| budget stopp | 3 |\n", 3, "'budget-stop'"),
        ("| Checklist | For |\n|-|-|\n| Be kind. | medicl |\n", 3, "'medical'"),
        ("## Lifted rules\n\n- auht\n", 3, "'auth'"),
        ("# Gates\n\n- questions: off\n", 3, "tables"),
        ("---\nquestions: off\n---\n", 2, "unknown key"),
        ("---\nformat: 2\n---\n", 2, "upgrade"),
    ],
)
def test_a_mistake_has_a_file_and_line_and_turns_no_gate_off(repo, text, line, hint):
    policy(repo, "gates", text)
    conductor = opened(repo, profile="production-lite")
    (problem,) = conductor.workspace.policy_problems()
    assert (problem.path.endswith("gates.md"), problem.line, hint in str(problem)) == (True, line, True)
    assert said(conductor, SENSITIVE, paths=AUTH) == {"questions": "confirm"}
    assert f"gates.md:{line}" in repo.run("gate", "command", "ls").err


def test_the_last_valid_policy_applies_until_the_file_is_repaired(repo):
    policy(repo, "profiles", "| Profile | Budget |\n|-|-|\n| mvp | $2 |\n")
    assert opened(repo).workspace.rules().budget_usd == 2
    policy(repo, "profiles", "| Profile | Budget |\n|-|-|\n| mvp | two |\n")
    assert opened(repo).workspace.rules().budget_usd == 2
    assert "profiles.md:3" in opened(repo).gate("ls", dry_run=True).reason


@pytest.mark.parametrize(
    "wrong", [{"profile": "production-lit"}, {"profle": "mvp"}, {"profile": "mvp", "domain": "medicl"}]
)
def test_misspelt_settings_keep_the_last_valid_ones(repo, wrong):
    assert opened(repo, profile="production-lite").workspace.rules().problems == ()
    rules = opened(repo, **wrong).workspace.rules()
    assert (rules.profile, rules.problems[0].line) == ("production-lite", len(wrong) + 1)


@pytest.mark.parametrize("wrong", [{"profile": "production-strct"}, {"profle": "production-strict"}])
def test_misspelt_settings_that_were_never_valid_get_the_strictest_rules(repo, wrong):
    rules = opened(repo, **wrong).workspace.rules()
    assert (rules.questions, rules.budget_usd, rules.budget_enforced, len(rules.problems)) == (
        "approver",
        5,
        True,
        1,
    )


def test_a_misspelt_file_name_is_reported(repo):
    policy(repo, "gate", "# Gates\n")
    assert "did you mean 'gates.md'" in str(opened(repo).workspace.policy_problems()[0])


def test_an_unknown_profile_on_the_command_line_is_an_error(repo):
    with pytest.raises(ConductorError, match="did you mean 'learning'"):
        opened(repo).workspace.rules("lerning")


@pytest.mark.parametrize(
    ("usd", "expected"),
    [
        (3.49, [None] * 4),
        (3.5, ["notice"] * 4),
        (4.5, ["confirm", "notice", "notice", "notice"]),
        (5, ["deny", "deny", "notice", "notice"]),
    ],
)
def test_the_budget_tightens_at_70_90_and_100_percent(repo, usd, expected):
    conductor = opened(repo, profile="learning")
    spend(conductor, usd)
    assert [
        said(conductor, "x", mode).get("budget") for mode in ("execute", "plan", "ask", "review")
    ] == expected


def test_a_budget_only_warns_until_a_profile_is_chosen_or_when_advisory(repo):
    spend(opened(repo), 30, measured=False)
    assert said(opened(repo), "x") == {"budget": "notice"}
    assert said(opened(repo, profile="mvp", budget="advisory"), "x") == {"budget": "notice"}
    configure(repo, profile="mvp")
    assert "(estimated)" in assess(opened(repo).workspace, "x", mode="execute").gates[0].reason


@pytest.mark.parametrize(
    ("text", "gated"),
    [
        ("rotate the API keys", True),
        ("write a migration for the orders table", True),
        ("给订单加上退款功能", True),
        ("把服务deploy到线上", True),
        ("fix the typo and drop the payments table", True),
        ("fix a typo on the login page", False),
        ("there is a typo on the login page, please correct it", False),
        ("修复登录页的错别字", False),
        ("show the author of each post", False),
        ("add a footer", False),
    ],
)
def test_sensitive_words_alone_are_only_a_notice(repo, text, gated):
    assert said(opened(repo), text, profile="production-lite") == ({"questions": "notice"} if gated else {})
    assert said(opened(repo), text) == {}


def test_a_sensitive_path_makes_any_wording_sensitive(repo):
    assert said(opened(repo), "tidy up", paths=["app/migrations/01.py"], profile="production-lite")


def test_planning_gets_the_strong_tier_and_routine_work_the_cheap_one(repo):
    plan = assess(opened(repo).workspace, "x", mode="plan", capabilities=["docs"])
    routine = assess(opened(repo).workspace, "x", mode="execute", capabilities=["docs"])
    assert (plan.tier, routine.tier, assess(opened(repo).workspace, "x", mode="execute").tier) == (
        "strong",
        "cheap",
        "standard",
    )
    assert plan.estimate.usd > routine.estimate.usd > 0
    assert not plan.estimate.measured
