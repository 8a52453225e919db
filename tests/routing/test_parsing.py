"""How a task is read: its mode, what it rules out, what was pasted, and whether it is work at all."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from routing.asking import names, roles, route

from conductor_md import Conductor
from conductor_md.project.root import KIT, Project
from conductor_md.routing.language import Language
from conductor_md.routing.parsing import read_task

LOG = "Traceback (most recent call last):\n  File \"app/views.py\", line 3, in post\nKeyError: 'user'\n"
DIFF = "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n"
pytestmark = pytest.mark.usefixtures("repo")


def read(task):
    return read_task(task, Language(Project(KIT / "nowhere")))


@pytest.mark.parametrize(
    ("task", "fitting"),
    [
        ("add rate limiting to the login API", {"backend"}),
        ("Add a review form", {"frontend"}),
        ("fix the failing test", {"tester", "debugger"}),
        ("Optimize image loading", {"frontend", "performance"}),
        ("优化图片加载", {"frontend", "performance"}),
        ("给 Dockerfile 加上多阶段构建", {"devops"}),
        ("fix the page layout, don't touch the backend", {"frontend"}),
    ],
)
def test_everyday_tasks_get_one_role_that_executes(task, fitting):
    found = route(task)
    (role,) = names(found)
    assert role in fitting
    assert (found.mode, found.mode_chosen) == ("execute", False)


@pytest.mark.parametrize(
    ("task", "mode"),
    [
        ("plan: split the monolith", "plan"),
        ("PLAN: split the monolith\ninto two services", "plan"),
        ("plan: fix this error: TypeError x\nthanks", "plan"),
        ("@backend review: the auth module", "review"),
        ("review:\n```\nx = 1\n```", "review"),
        ("ask: add a cache?", "ask"),
        ("方案：拆分单体应用", "plan"),
    ],
)
def test_a_prefix_chooses_the_mode(task, mode):
    found = route(task)
    assert (found.mode, found.mode_chosen) == (mode, True)


def test_the_option_beats_the_prefix_and_is_checked(repo):
    assert route("plan: split the monolith", mode="Review").mode == "review"
    assert "did you mean 'review'" in repo.run("route", "fix it", "--mode", "reveiw").err


@pytest.mark.parametrize(
    "task",
    [
        "why is login slow? don't change anything",
        "Don’t change anything, just tell me why the build fails",
        "explain the login flow without changing anything",
        "add dark mode, but don't write any code yet",
        "look at the failing tests. No edits.",
        "看看登录为什么慢，不要改代码",
        f"{LOG}\nwhy is that? don't change anything",
    ],
)
def test_a_ban_on_changes_chooses_a_read_only_mode(task):
    found = route(task)
    assert found.mode_chosen
    assert found.mode != "execute"


@pytest.mark.parametrize(
    "task",
    [
        "fix the login bug and don't change anything else",
        "fix the typo in the README but don't change anything in src",
        "update the README, don't touch the code",
        "add tests for the parser, don't change the code",
        "write docs for the API without changing any code",
        "rename the variable without changing anything",
        "users who don't change anything get a save prompt, fix it",
        'add a banner that says "careful, don\'t change anything"',
        "add a toast: no changes",
        "add a subscription plan: monthly or yearly",
        "给解析器加测试，不要改代码",
        "修复登录问题，不要改任何其他文件",
    ],
)
def test_a_limit_or_a_quotation_is_no_ban(task):
    found = route(task)
    assert (found.mode, found.mode_chosen) == ("execute", False)


@pytest.mark.parametrize("words", ["plan: split it", "don't change anything", "review this PR", "不要改代码"])
@pytest.mark.parametrize(
    "shape",
    [
        "fix this\n```\nX\n```",
        "~~~\nX\n~~~\nfix this",
        "fix this\n```\nX",
        "fix this:\n> X",
        f"fix this\n\n{LOG}X\n",
        f"fix this\n\n{LOG}\nX\n\n{LOG}",
        f"fix this\n\n{DIFF}+X\n\n X",
    ],
)
def test_pasted_text_never_sets_the_mode(shape, words):
    found = route(shape.replace("X", words))
    assert (found.mode, found.mode_chosen) == ("execute", False)
    assert found.workflow != "core/review"


@pytest.mark.parametrize(
    "task",
    [
        "Plan: 3 to add, 0 to change, 1 to destroy.\nError: creating S3 bucket: AccessDenied\n\nfix it",
        "$ terraform plan\nNo changes. Your infrastructure matches the configuration.",
    ],
)
def test_terraform_output_chooses_nothing(task):
    found = route(task)
    assert (found.mode, found.mode_chosen) == ("execute", False)


def test_a_paste_is_evidence_of_the_subject():
    assert roles("fix this\n```\nkubectl: pod CrashLoopBackOff, helm upgrade failed\n```")[0] in (
        "devops",
        "sre",
    )


@pytest.mark.parametrize(
    ("task", "excluded"),
    [
        ("fix the form, don't touch the backend", "backend"),
        ("fix the form and leave the database alone", "database"),
        ("add the route, no frontend", "frontend"),
        ("改一下表单，不要动后端", "后端"),
    ],
)
def test_a_negated_part_is_not_wanted(task, excluded):
    reading = read(task)
    assert excluded in reading.excluded
    assert excluded not in reading.wanted


def test_a_ban_or_a_description_leaves_the_subject():
    assert "login flow" in read("explain the login flow without changing anything").wanted
    assert "SSO" in read("users who don't use SSO cannot log in").wanted


@pytest.mark.parametrize(
    ("task", "paths"),
    [
        ("fix `src/App.tsx` and ./Dockerfile.", ("src/App.tsx", "Dockerfile")),
        ("修复src/App.tsx的样式", ("src/App.tsx",)),
        ("fix src\\api\\user.py, don't touch src/db.py", ("src/api/user.py",)),
        ("set up CI/CD and/or read https://example.com/a.html", ()),
    ],
)
def test_paths_are_found(task, paths):
    assert route(task).paths == paths


@pytest.mark.parametrize(("path", "role"), [("infra/main.tf", "devops"), ("web/Picker.vue", "frontend")])
def test_a_path_is_evidence(path, role):
    def score(**options):
        standings = Conductor.load().explain("add another region", **options)
        return next((standing.score for standing in standings if standing.id == f"core/{role}"), 0)

    assert score(paths=path) > score()


def test_the_projects_stack_is_evidence(repo):
    def lead_of_mobile():
        scores = {
            s.id: s.score for s in Conductor.load().explain("the button on the settings screen is misaligned")
        }
        return scores.get("core/mobile", 0) - scores.get("core/frontend", 0)

    web = repo.write("package.json", '{"dependencies": {"react": "19"}}')
    in_react = lead_of_mobile()
    web.rename(repo.root / "pubspec.yaml")
    assert lead_of_mobile() > max(in_react, 0)


@pytest.mark.parametrize(
    ("task", "kind"),
    [
        ("thanks!", "chat"),
        ("谢谢", "chat"),
        ("yes", "follow-up"),
        ("go ahead", "follow-up"),
        ("继续", "follow-up"),
        ("what's the weather in Paris", "off-topic"),
    ],
)
def test_talk_gets_no_role_and_no_workflow(task, kind):
    found = route(task)
    assert (found.kind, found.roles, found.workflow) == (kind, (), None)


def test_when_nothing_fits_a_new_role_is_offered(repo):
    repo.write("mine/baker.md", "---\nname: Baker\ndescription: Bakes sourdough bread.\n---\nBake.")
    done = repo.run(
        "route", "add an index to the orders table", "--no-builtin", "--library", "mine", "--json"
    )
    assert (done.json["kind"], done.json["roles"]) == ("unmatched", [])
    assert "conductor scaffold" in done.err


def test_a_project_adds_its_own_phrases(repo):
    repo.write(".conductor/registry/language.md", "## Chooses plan\n\n- RFC\n")
    assert route("rfc: add a cache")[2:4] == ("plan", True)


@pytest.mark.parametrize(
    ("task", "message"), [(" \n", "empty"), ("x " * 2_500_000, "longer than")], ids=["", "5MB"]
)
def test_an_empty_or_huge_task_is_refused(repo, task, message):
    done = repo.run("route", "-", stdin=task)
    assert (done.code, done.out) == (2, "")
    assert message in done.err


def test_a_long_log_still_routes(repo):
    found = repo.run("route", "-", "--json", stdin=f"why does this crash?\n\n{LOG * 1200}").json
    assert found["roles"][0]["id"] == "core/debugger"


@pytest.mark.parametrize("unit", ["a", "a.", "a/", " ", "`", "中/", "a: ", "@a ", "' no code, ", "x\n"])
def test_only_the_ends_of_a_very_long_text_are_read(unit):
    for start in ("fix ", "fix\n", "ERROR: x\n"):
        reading = read(start + unit * (200_000 // len(unit)) + "(")
        assert max(len(reading.prose), len(reading.pasted)) < 7_000


def test_any_text_gets_a_bundle_that_can_be_written_out():
    conductor = Conductor.load()
    odd = [
        "\ud800",
        "\0",
        "\x1b[2J",
        "İ",
        "\r",
        "\n",
        "```",
        ": ",
        "@",
        "/",
        "../",
        "a.py",
        "别改",
        " don't touch ",
    ]

    @given(
        st.lists(st.sampled_from([*odd, "no changes", " without changing anything"]) | st.text(max_size=5))
    )
    def check(pieces):
        text = conductor.bundle("fix " + "".join(pieces)).text
        assert len(text.encode()) <= 9_500
        assert not {"\0", "\x1b"} & set(text)

    check()
