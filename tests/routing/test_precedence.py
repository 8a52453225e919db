"""The user's choice, then ROUTING.md, then what was taught, then the ranking."""

import pytest
from routing.asking import HEADER, RULES, names, roles, route, rules

from conductor_md import Conductor
from conductor_md.project.errors import ConductorError
from conductor_md.routing.rules import add_rule

TASK = "add rate limiting to the login API"
TABLE = HEADER + "| invoice, 退款 | src/billing/** | mobile | | | |\n"


def test_each_level_overrules_the_one_below(repo):
    assert roles(TASK) == ["backend"]
    Conductor.load().teach(TASK, ["docs"])
    assert roles(TASK) == ["docs"]
    rules(repo, "| rate limit | | mobile |")
    assert roles(TASK) == ["mobile"]
    assert roles(f"@tester {TASK}") == ["tester"]
    assert roles(f"@tester {TASK}", roles=["git", "data"]) == ["git", "data"]


@pytest.mark.parametrize(
    "task",
    ["@git, fix the page", "@Git fix it", "ask @git about it", "@git修复按钮", "add a page\n@git do it"],
)
def test_a_mention_chooses_the_role(repo, task):
    (role,) = route(task).roles
    assert (role.id, role.why) == ("core/git", "you chose it")


@pytest.mark.parametrize(
    "task", ["add @Data to the class", "mail ops@git", "explain `@git`", "fix this\n```\n@git x\n```"]
)
def test_code_with_an_at_sign_chooses_nothing(repo, task):
    found = route(task)
    assert all(role.why != "you chose it" for role in found.roles)


def test_a_misspelt_mention_is_noted_and_a_misspelt_option_is_an_error(repo):
    assert "did you mean 'frontend'" in route(f"@fronted {TASK}").notes[0]
    done = repo.run("route", TASK, "--role", "fronted")
    assert (done.code, done.out) == (2, "")
    assert "did you mean 'frontend'" in done.err


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.upper().replace("MOBILE", "Mobile"),
        TABLE.replace("|", "｜").replace(",", "，"),
        "Prose.\n\nrole | keyword | path\n:--|--|--:\n\n`mobile` | Invoice; 退款 | `src\\billing\\`",
    ],
)
def test_a_table_works_however_it_was_saved(repo, text):
    repo.write(RULES, text)
    for task in ("list the Invoices", "处理一下退款的接口", "tidy src/billing/tax/vat.py"):
        assert roles(task) == ["mobile"]


@pytest.mark.parametrize(
    "task",
    ["add a preinvoice endpoint", "add an endpoint, don't touch the invoice", "fix it\n```\ninvoice\n```"],
)
def test_a_keyword_must_be_a_whole_word_that_the_user_wants(repo, task):
    repo.write(RULES, TABLE)
    assert "mobile" not in roles(task)


def test_globs_fit_named_and_given_paths(repo, monkeypatch):
    rules(repo, "| | `*.{tf,hcl}`, 文档/, lib/core | mobile |")
    assert roles("tidy infra/main.tf") == roles("整理 文档/说明.md") == roles("tidy lib/core") == ["mobile"]
    for path in (repo.root / "lib/core/a.py", "lib\\core\\a.py", "x/../lib/core/a.py"):
        assert roles(TASK, paths=[path]) == ["mobile"]
    monkeypatch.chdir(repo.write("lib/core/a.py", "").parent)
    assert repo.run("route", TASK, "--path", "a.py", "--json").json["paths"] == ["lib/core/a.py"]


def test_the_earlier_row_wins_also_over_a_given_path(repo):
    rules(repo, "| login | | docs |", "| rate | src/** | mobile |")
    assert roles(TASK) == roles(TASK, paths=["src/a.py"]) == ["docs"]


def test_a_rule_takes_only_its_own_part_of_a_task(repo):
    rules(repo, "| README | | product |")
    assert roles(f"{TASK}, then document it in the README") == ["backend", "product"]


def test_a_rule_gives_fallback_workflow_and_context(repo):
    repo.write("docs/limits.md", "Five tries a minute.")
    rules(repo, "| login | | mobile | database, user | investigate | docs/limits.md |")
    text, found = Conductor.load().bundle(TASK)
    assert found.roles[0].fallbacks == ("core/database",)
    assert found.roles[0].why == "ROUTING.md line 3: keyword 'login'"
    assert found.workflow == "core/investigate"
    assert "Five tries a minute." in text


def test_missing_context_is_asked_for(repo):
    rules(repo, "| login | | | | | docs/gone.md |")
    assert "NEEDS_CONTEXT: ROUTING.md asks for docs/gone.md" in repo.run("bundle", TASK).out


@pytest.mark.parametrize("name", ["../outside.md", "{outside}", "~/outside.md", "C:\\outside.md", "link.md"])
def test_context_cannot_leave_the_project(repo, name):
    outside = repo.write("../outside.md", "private")
    (repo.root / "link.md").symlink_to(outside)
    rules(repo, f"| login | | | | | {name.format(outside=outside)} |")
    done = repo.run("bundle", TASK)
    assert (done.code, done.out) == (2, "")
    assert "ROUTING.md:3: the context path" in done.err


def test_an_edit_counts_on_the_next_call_of_the_same_object(repo):
    conductor = Conductor.load()
    assert names(conductor.route(TASK)) == ["backend"]
    for role in ("docs", "data"):
        path = rules(repo, f"| login | | {role} |")
        assert names(conductor.route(TASK)) == [role]
    path.unlink()
    assert names(conductor.route(TASK)) == ["backend"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("| x | | fronted |", "unknown role 'fronted'; did you mean 'frontend'?"),
        ("| x | | docs | databse |", "did you mean 'database'?"),
        ("| x | | | | investigat |", "did you mean 'investigate'?"),
        ("| x | | | docs | ship |", "a fallback but no role"),
        ("| | | docs |", "can never apply"),
        ("| x |", "changes nothing"),
    ],
)
def test_a_mistake_is_an_error_with_its_line(repo, row, message):
    rules(repo, "| login | | docs |", row)
    done = repo.run("route", TASK)
    assert done.code == 2
    assert "ROUTING.md:4: " in done.err
    assert message in done.err


def test_without_strict_the_sound_rules_still_apply(repo):
    rules(repo, "| rate | | fronted |", "| login | | docs |")
    found = route(TASK, strict=False)
    assert names(found) == ["docs"]
    assert "ROUTING.md:3: unknown role" in found.notes[0]


def test_adding_a_rule_keeps_every_byte_of_the_users_file(repo):
    top = "\ufeff# Ours  \r\n\r\nRole | Keywords\r\n--|--\r\ndocs |  退款\r\n".encode()
    rest = b"\r\nA note.\r\n"
    path = repo.write(RULES, top + rest)
    add_rule(repo.project, ["login"], role="mobile")
    assert path.read_bytes() == top + b"| mobile | login |\r\n" + rest
    assert roles(TASK) == ["mobile"]


def test_the_first_rule_starts_the_file(repo):
    add_rule(repo.project, paths=["*.{tf,hcl}"], role="mobile")
    assert roles("tidy main.hcl") == ["mobile"]


def test_a_rule_is_not_written_through_a_link_that_leaves_the_project(repo):
    outside = repo.write("../outside.md", "mine")
    link = repo.root / RULES
    link.parent.mkdir(parents=True)
    link.symlink_to(outside)
    with pytest.raises(ConductorError, match="outside the project"):
        add_rule(repo.project, ["login"], role="mobile")
    assert outside.read_text() == "mine"
