"""What a chat would act on, of all that a dry run guesses."""

import json
import sys

import pytest
from routing.asking import RULES, roles, route
from support import CHECKOUT

pytestmark = pytest.mark.usefixtures("repo")
DEPLOY = (
    "---\nname: deploy-prod\ndescription: Deploy the service to production.\n{}---\n\nFollow the rules.\n"
)


def table(repo, *rows):
    repo.write(RULES, "| Keywords | Paths | Role | Match |\n|-|-|-|-|\n" + "\n".join(rows) + "\n")


def test_a_dry_run_gives_its_guess_and_says_what_a_chat_does(repo):
    assert "acts as core/git" in repo.run("route", "squash my last three commits and rebase onto main").out
    vague = repo.run("route", "make the numbers on the report add up", "--json").json
    assert (bool(vague["roles"]), vague["acts"], vague["instead"]) == (True, False, [])


@pytest.mark.parametrize(
    "task",
    [
        "look at @frontend and add the matching endpoint",
        "the @performance decorator drops the return value",
        "@performance decorator drops the return value",
        "wrap it in @security(admin) as the others are",
        "upgrade @database/client",
        "move the helper into @backend",
        "@docs is out of date",
        "@data is undefined in my component",
        "don't use @security, just fix the typo",
    ],
)
def test_a_file_a_decorator_or_a_package_chooses_no_role(repo, task):
    repo.write("docs/index.md", "")
    assert route(task).settled_by == ""


@pytest.mark.parametrize("task", ["@core/docs tidy it", "ask @core/docs to tidy it", "tidy it. @core/docs"])
def test_a_role_that_is_spoken_to_is_chosen(repo, task):
    repo.write("docs/index.md", "")
    assert (roles(task), route(task).settled_by) == (["docs"], "you chose it")


def test_a_hosts_own_name_is_no_mistake():
    assert route("@workspace where is the config read?").notes == ()


@pytest.mark.parametrize(
    ("task", "started"),
    [
        ("use the ship workflow", "core/ship"),
        ("/investigate the hang", "core/investigate"),
        ("review this pull request before I merge it", "core/review"),
        ("please deploy the service to production", "project/deploy-prod"),
        ("go live now", "project/deploy-prod"),
        ("don't use the ship workflow, just commit", None),
        ("how do I use the ship workflow?", None),
        ("don't open a PR yet, just rename the helper", None),
        ("push it", None),
        ("use the deploy-prod skill", "project/deploy-prod"),
        ("should I use the tdd workflow?", None),
        ("yesterday I tried to use the tdd workflow; add sorting", None),
        ("用 tdd 工作流添加排序", "core/tdd"),
        ("do not deploy the service to production, only fix the typo", None),
        ("never go live on a Friday", None),
        ("rename the go live button", None),
        ("先不要提 PR，改一下函数名", None),
    ],
)
def test_a_workflow_starts_only_when_it_is_asked_for(repo, task, started):
    repo.write(".conductor/workflows/deploy-prod.md", DEPLOY.format("triggers: [go live]\n"))
    assert route(task).in_force().workflow == started
    assert ("## Workflow" in repo.run("bundle", task).out) == bool(started)


def test_a_row_can_need_a_keyword_and_a_path(repo):
    table(repo, "| slow | reports/** | mobile | ALL |", "| sluggish | exports/** | designer | |")
    tasks = (
        "reports/a.py is slow",
        "the page is slow",
        "tidy reports/a.py",
        "it is sluggish",
        "tidy exports/a.py",
    )
    assert [route(task).settled_by.partition(":")[0][-1:] for task in tasks] == ["3", "", "", "4", "4"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("| slow | | mobile | all |", "needs both"),
        ("| slow | | mobile | hnt |", "did you mean 'hint'"),
        ("| slow | | mobile, none | |", "names one too"),
    ],
)
def test_a_row_that_contradicts_itself_is_named(repo, row, cause):
    table(repo, row)
    error = repo.run("route", "it is slow").err
    assert ("ROUTING.md:3" in error, cause in error) == (True, True)


def test_a_row_or_a_lesson_can_say_no_role(repo):
    tasks = ("add an endpoint to the sandbox API", "squash my last three commits and rebase onto main")
    assert all(route(task).acts for task in tasks)
    table(repo, "| sandbox | | No Role | |")
    assert repo.run("teach", tasks[1], "--role", "none").code == 0
    for task in tasks:
        assert (route(task).roles, route(task).in_force().roles) == ((), ())
        assert "## Role" not in repo.run("bundle", task).out
    assert repo.run("lint").code == 0


@pytest.mark.parametrize(("match", "expected"), [("hint", "security"), ("", "frontend")])
def test_only_a_hint_gives_way_to_a_clear_specialist(repo, match, expected):
    table(repo, f"| | web/** | frontend | {match} |")
    assert roles("fix the XSS hole in web/login.tsx") == [expected]
    assert roles("show the total in web/list.py") == ["frontend"]


def test_the_shipped_weights_hold_up_on_chats_that_they_were_not_fitted_to(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(CHECKOUT / "benchmarks")])
    from chats import job, read_chats

    from conductor_md import Conductor

    conductor, held_out = Conductor.load(), read_chats(part="held-out")
    files = (CHECKOUT / "training/chats").glob("*.jsonl")
    written = {json.dumps(chat["turns"]) for file in files for chat in read_chats(file)}
    assert written.isdisjoint(json.dumps(chat["turns"]) for chat in held_out)
    tasks = [turn for chat in held_out for turn in chat["turns"] if turn["turn"] == "new"]
    acted = [(turn, conductor.route(turn["text"]).in_force()) for turn in tasks]
    fits = [job(found.roles[0].id) in turn["roles"] for turn, found in acted if found.roles]
    unhindered = [found.mode == "execute" for turn, found in acted if turn["mode"] == "execute"]
    assert len(fits) > 0.25 * len(tasks)
    assert sum(fits) > 0.8 * len(fits)
    assert sum(unhindered) > 0.93 * len(unhindered)


def test_a_ban_beside_another_tools_command_is_the_mode_that_a_chat_holds():
    found = route("/audit don't change anything")
    assert (found.kind, found.mode, found.chat_mode) == ("command", "ask", "ask")
