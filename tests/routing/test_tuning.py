"""teach, cards, scaffold and eval."""

import pytest
from routing.asking import RULES, names, roles, route, rules

from conductor_md import Conductor

TAUGHT = ".conductor/registry/taught.md"
CASES = ".conductor/registry/cases.md"
CARDS = ".conductor/registry/cards/mine.md"
MINE = ("--library", "mine")
LOGIN = "add rate limiting to the login API"


def card(role, word):
    examples = "".join(f"- {verb} the {word}\n" for verb in ("tune", "mend", "oil", "wind", "reset"))
    return f"## mine/{role}\n\nKeywords: {word}\n\n{examples}\n"


@pytest.fixture
def mine(repo):
    for name in ("ada", "bob"):
        repo.write(f"mine/{name}.md", f"---\nname: {name}\ndescription: Helper {name}.\n---\nHelp.")
    return repo


@pytest.mark.parametrize(
    ("taught", "similar", "unrelated"),
    [
        (
            "the nightly ledger export times out",
            "nightly ledger export is timing out again",
            "add a CSV export button",
        ),
        ("对账单导出超时", "对账单导出又超时了", "登录页面的按钮没有对齐"),
        (
            "reindex the ledger, don't touch the checkout page",
            "reindex our ledger",
            "restyle the checkout page",
        ),
        (
            "fix this\n```\nLedgerSkew in reconcile_totals\n```",
            "fix\n```\nLedgerSkew in reconcile_totals\n```",
            "fix the css",
        ),
    ],
)
def test_similar_tasks_follow_a_lesson_and_others_do_not(repo, taught, similar, unrelated):
    before = roles(unrelated)
    assert repo.run("teach", taught, "--role", "git").out == f"Saved in {TAUGHT}.\n"
    assert roles(taught) == roles(similar) == ["git"]
    assert roles(unrelated) == before


def test_a_later_lesson_wins_at_once(repo):
    conductor = Conductor.load()
    for taught in (["git"], ["docs", "data"]):
        conductor.teach(LOGIN, taught)
        assert names(conductor.route(LOGIN)) == taught


def test_a_lesson_keeps_no_secret_and_cannot_break_its_table(repo):
    key = "ghp_" + "a1B2" * 9
    task = f"rotate a | b \\| `c \ud800\x1b <!-- ledger\n{key} \\"
    Conductor.load().teach(task, ["git"])
    assert key not in repo.read(TAUGHT)
    found = route("rotate a b c ledger")
    assert (names(found), found.notes) == (["git"], ())


def test_teach_refuses_what_it_cannot_use_and_warns_of_a_rule(repo):
    assert (
        repo.run("teach", LOGIN, "--role", "nobody").code
        == repo.run("teach", "?!", "--role", "git").code
        == 2
    )
    assert not (repo.root / TAUGHT).exists()
    rules(repo, "| login | | docs |")
    assert "a rule comes first" in repo.run("teach", LOGIN, "--role", "git").err


def test_a_lesson_for_a_lost_role_is_a_note(repo):
    repo.write(TAUGHT, f"| Task | Role |\n|---|---|\n| {LOGIN} | gone |\n")
    found = route(LOGIN)
    assert names(found) == ["backend"]
    assert "taught.md:3: unknown role 'gone'" in found.notes[0]


def test_cards_written_from_the_prompt_pass_the_check_and_route(mine):
    prompt = mine.run("cards", *MINE).out
    assert all(
        part in prompt for part in (CARDS, "- mine/ada: Helper ada.", "web-ui", "cards --check --library")
    )
    assert "core/" not in prompt
    mine.write(CARDS, card("ada", "escapement") + card("bob", "carburettor"))
    assert mine.run("cards", "--check", *MINE).out == "No problems.\n"
    assert mine.run("cards", *MINE).out == "Every role has a card.\n"
    assert mine.run("route", "mend the escapement", "--json", *MINE).json["roles"][0]["id"] == "mine/ada"


def test_the_check_names_what_is_wrong_with_each_card(mine):
    mine.write(CARDS, "## mine/ada\nCapabilities: web-iu\n- a\n\n## mine/bobb\n- a\n")
    mine.write(CARDS.replace("mine", "more"), "## mine/bob\nKeywrds: a\n")
    done = mine.run("cards", "--check", *MINE)
    assert done.code == 1
    for message in ("more.md:2: error: unknown field", "did you mean 'web-ui'", "bob'?", "write 5 or more"):
        assert message in done.out


def test_the_api_is_asked_until_every_role_has_a_card(mine, model):
    model.script = {"": [[f"```markdown\n{card('ada', 'escapement')}```"], [card("bob", "carburettor")]]}
    done = mine.run("cards", "--api", "--json", *MINE)
    assert (done.code, done.json) == (0, [])
    first, second = model.prompts("")
    assert "mine/ada:" in first
    assert "mine/ada:" not in second


def test_a_reply_without_a_card_is_not_kept(mine, model):
    model.script = {"": [["Sorry, no."]]}
    done = mine.run("cards", "--api", *MINE)
    assert (done.code, len(model.requests)) == (2, 1)
    assert not (mine.root / CARDS).exists()


def test_a_scaffolded_role_routes_and_is_never_overwritten(repo):
    about = 'Writes grants: "funder" budgets #1, and reports to foundations'
    assert repo.run("scaffold", "Grant Writer", "--description", about).code == 0
    assert Conductor.load().find("grant-writer").description == about
    assert roles("write the grant report for our funder") == ["project/grant-writer"]
    assert "<!--" not in repo.run("bundle", "@grant-writer go").out
    assert repo.run("scaffold", "grant-writer").code == 2
    assert about in repo.read(".conductor/roles/grant-writer.md")


@pytest.mark.parametrize("name", ["../up", "a/b", " ", "x" * 200])
def test_scaffold_refuses_a_name_that_is_no_file_name(repo, name):
    assert repo.run("scaffold", name).code == 2
    assert not (repo.root / ".conductor").exists()


def test_eval_fails_on_a_regression_and_shows_what_the_edit_changed(repo):
    repo.write(
        CASES,
        f"| Task | Role | Mode |\n|--|--|--|\n| {LOGIN} | backend or security | execute |\n| thanks | none |",
    )
    repo.commit()
    assert repo.run("eval")[:2] == (0, "2 of 2 cases pass; ROUTING.md changed 0 since HEAD.\n")
    rules(repo, "| login | | docs |")
    done = repo.run("eval")
    assert done.code == 1
    assert "was core/backend\n    now core/docs" in done.out
    assert "expected core/backend or core/security, got core/docs" in done.out
    assert repo.run("eval", "--min", "0.5").code == 0
    repo.commit()
    assert [repo.run("eval", "--json", "--since", c).json["changed"] for c in ("HEAD", "HEAD~1")] == [0, 1]


def test_eval_passes_the_edit_that_mends_a_broken_table(repo):
    repo.write(CASES, f"| Task | Role |\n|--|--|\n| {LOGIN} | docs |\n")
    repo.write(RULES, "| Keywrds | Role |\n|--|--|\n| login | docs |\n")
    repo.commit()
    rules(repo, "| login | | docs |")
    assert repo.run("eval")[:2] == (0, "1 of 1 cases pass; HEAD has no ROUTING.md to compare with.\n")


def test_one_role_cannot_fill_two_slots(repo):
    rules(repo, "| | a.py | docs, git |")
    case = '{"task": "tidy up", "paths": "a.py", "roles": [["docs", "data"], ["docs", "%s"]]}\n'
    repo.write("cases.jsonl", case % "git" + case % "data")
    assert [bool(case["faults"]) for case in repo.run("eval", "cases.jsonl", "--json").json["cases"]] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("# Cases\n", (), "has no case"),
        ("| Task | Role |\n|--|--|\n| x | fronted |\n", (), "cases.md:3: unknown role"),
        ("| Task | Mode |\n|--|--|\n| x | plann |\n", (), "cases.md:3: unknown mode"),
        ("| Task | Role |\n|--|--|\n| x | docs |\n", ("--since", "nope"), "no commit 'nope'"),
        ("| Task | Role |\n|--|--|\n| x | docs |\n", ("--min", "90"), "from 0 to 1"),
    ],
)
def test_eval_never_passes_on_bad_input(repo, text, options, message):
    repo.write(CASES, text)
    done = repo.run("eval", *options)
    assert done.code == 2
    assert message in done.err
