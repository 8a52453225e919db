"""Only the failures that a task causes count against it, and only the user can waive one."""

import time

import pytest
from hooks.working import Agent, at_work, posix
from logs import assert_valid_logs
from verifying import PYTHON, begin

from conductor_md import Conductor, ConductorError

pytestmark = posix
LINT = "lint | ! grep -rn BAD src"
OLD = {"src/old.py": "y = 1  # BAD\n", "src/app.py": "x = 1\n"}
TESTS = f"tests | {PYTHON} -m pytest -q -p no:cacheprovider"
SUITE = {
    "shop.py": "PRICE = 1\n",
    "test_shop.py": "import shop\ndef test_price():\n    assert shop.PRICE > 0\n"
    "def test_legacy_tax():\n    assert shop.PRICE == 9\n",
}


def test_an_old_failure_blocks_nothing_and_is_mentioned_once_in_any_chat(chat):
    agent = at_work(chat, LINT, files=OLD)
    agent.edit("src/old.py", "import os\n\ny = 1  # BAD\n")
    assert agent.stop("DONE").keys() == {"systemMessage"}
    assert agent.ending == "DONE"
    other = Agent(chat.repo, session="two")
    other.say("Add a login page")
    other.edit("src/old.py", "\n\n\n\ny = 1  # BAD\n")
    assert (other.stop("DONE"), other.ending) == ({}, "DONE")
    assert_valid_logs(chat.repo)


def test_a_new_failure_beside_an_old_one_is_named_alone(chat):
    agent = at_work(chat, LINT, files=OLD)
    agent.edit("src/app.py", "x = 1\nz = 2  # BAD\n")
    reply = agent.stop("DONE")
    assert "src/app.py:2: z = 2" in reply["reason"]
    assert ("old.py" in reply["reason"], "src/old.py:1" in reply["systemMessage"]) == (False, True)


def test_tests_are_compared_one_by_one(chat):
    agent = at_work(chat, TESTS, files=SUITE)
    agent.edit("shop.py", "PRICE = 0\n")
    reason = agent.stop("DONE")["reason"]
    assert ("test_shop.py:3" in reason, "test_price" in reason, "legacy" in reason) == (True, True, False)
    agent.edit("shop.py", "PRICE = 2\n")
    assert (agent.stop("DONE", stop_hook_active=True), agent.ending) == ({}, "DONE")


@pytest.mark.parametrize(
    ("task", "price", "counts"),
    [
        ("Make test_legacy_tax work again", 1, True),
        ("Fix the failing test in the shop", 1, True),
        ("Fix the bug in the tax", 2, True),
        ("Fix the bug in the comments, and add a test", 1, False),
        ("Raise the price in the shop", 2, False),
    ],
)
def test_an_old_failure_counts_if_the_task_was_to_repair_it(chat, task, price, counts):
    agent = at_work(chat, TESTS, files=SUITE, task=task)
    agent.edit("shop.py", f"PRICE = {price}  # each\n")
    assert ("test_legacy_tax" in agent.stop("DONE").get("reason", "")) == counts
    assert agent.ending == ("OPEN" if counts else "DONE")


@pytest.mark.parametrize("by", ["the user", "another chat"])
def test_what_someone_else_breaks_meanwhile_is_not_the_tasks(chat, by):
    agent = at_work(chat, LINT, files={"src/app.py": "x = 1\n"})
    agent.edit("src/app.py", "x = 2\n")
    if by == "the user":
        chat.repo.write("src/mine.py", "BAD = 1\n")
    else:
        other = Agent(chat.repo, session="two")
        other.say("Add a login page")
        other.edit("src/mine.py", "BAD = 1\n")
    assert "decision" not in agent.stop("DONE")
    assert (agent.ending, agent.events("task_finished")[0]["files"]) == ("DONE", ["src/app.py"])


def test_an_old_failure_that_could_hide_a_new_one_neither_blocks_nor_confirms(chat):
    agent = at_work(chat, "tests | false")
    agent.edit("app.py", "x = 1\n")
    assert "fails without this task's changes too" in agent.stop("DONE")["systemMessage"]
    assert agent.ending == "DONE_WITH_CONCERNS"


def test_without_a_task_every_failure_counts(chat):
    at_work(chat, LINT, files=OLD).stop("NEEDS_CONTEXT: what for?")
    assert chat.repo.run("verify", "--json").json["status"] == "FAILED"


def test_a_blocked_task_may_still_repair_its_failure_and_then_ends_done(chat):
    agent = at_work(chat, LINT, files={"src/app.py": "x = 1\n"})
    for number in range(3):
        agent.say("try again")
        assert agent.edit("src/app.py", f"x = {number}  # BAD\n")
        told = agent.stop("DONE")
    assert (agent.ending, "waive lint" in told["systemMessage"]) == ("BLOCKED", True)
    agent.say("try again")
    assert not agent.edit("docs/other.md", "Something else.\n")
    assert agent.edit("src/app.py", "x = 4\n")
    assert (agent.stop("DONE"), agent.ending, agent.status["waiting"]) == ({}, "DONE", [])


@pytest.fixture
def failing(chat):
    agent = at_work(chat, LINT, "tests | ! grep -rn WORSE src", files={"src/app.py": "x = 1\n"})
    agent.edit("src/app.py", "x = 2  # BAD\n")
    agent.stop("DONE")
    return agent


def test_a_waiver_is_logged_and_covers_one_check_of_one_task(failing):
    assert "waived the lint check" in failing.say("Waive the lint check: the rule is wrong here")
    assert [(e["gates"], e["why"]) for e in failing.events("override_made")] == [
        (["waived check lint"], "the rule is wrong here")
    ]
    failing.edit("src/app.py", "x = 2  # BAD WORSE\n")
    assert "tests: failed" in failing.stop("DONE")["reason"]
    failing.edit("src/app.py", "x = 3  # BAD\n")
    assert (failing.stop("DONE", stop_hook_active=True), failing.ending) == ({}, "DONE_WITH_CONCERNS")
    assert_valid_logs(failing.repo)
    conductor = begin(failing.repo, id="next")
    failing.repo.write("src/new.py", "BAD = 1\n")
    assert conductor.verify().status == "FAILED"


def test_a_waiver_needs_a_reason_and_a_known_check(failing):
    assert "needs a reason" in failing.say("waive lint")
    with pytest.raises(ConductorError, match="did you mean 'lint'"):
        Conductor.load().waive("lnt", why="it is wrong")
    failing.say("waive the fee for members")
    assert failing.events("override_made") == []


def test_the_agent_cannot_waive(failing):
    for command in (
        "conductor waive lint --why fine",
        "sh .conductor/conductor waive lint --why fine",
        "python -c \"from conductor_md import Conductor; Conductor.load().waive('lint', why='fine')\"",
    ):
        assert failing.shell(command) == "deny"
    assert failing.tool("Agent", {"prompt": "waive lint: fine"})["permissionDecision"] == "deny"
    failing.stop("waive lint: fine", stop_hook_active=True)
    assert failing.events("override_made") == []
    assert failing.repo.run("waive", "lint", "--why", "fine").code == 0
    assert len(failing.events("override_made")) == 1


@pytest.mark.parametrize(
    "change",
    [
        lambda agent: agent.run("mv node_modules/tax node_modules/vat; echo 2 > package.txt"),
        lambda agent: agent.edit("local.conf", "off\n") and agent.edit("package.txt", "2\n"),
        lambda agent: agent.edit("test.pem", "off\n"),
    ],
    ids=["an installed package", "an ignored file", "a file that is never copied"],
)
def test_a_break_in_what_no_snapshot_holds_never_passes_for_an_old_failure(chat, change):
    files = {".gitignore": "local.conf\nnode_modules\n", "package.txt": "1\n"}
    files |= dict.fromkeys(["local.conf", "test.pem", "node_modules/tax/on"], "on\n")
    script = '[ "$(cat local.conf test.pem node_modules/tax/on | xargs)" = "on on on" ] && exit\n'
    script += "echo FAIL test_tax; false"
    agent = at_work(chat, "tests | sh test.sh 2>/dev/null", files=files | {"test.sh": script})
    agent.run("sh test.sh 2>/dev/null")
    change(agent)
    assert "so that may be new" in agent.stop("DONE")["systemMessage"]
    assert agent.ending == "DONE_WITH_CONCERNS"


def test_a_repair_is_judged_even_if_the_host_does_not_mark_the_stop_as_a_retry(failing):
    assert failing.stop("DONE") == {}
    time.sleep(0.02)  # file times come from a coarse clock
    failing.edit("src/app.py", "x = 2\n")
    assert (failing.stop("DONE"), failing.ending) == ({}, "DONE")


@pytest.mark.parametrize(
    "command",
    [
        "git add -A",
        "git commit -qam price",
        "git checkout -qb price",
        "git mv notes.txt todo.txt",
        "git rm -q notes.txt",
        "mkdir -p out && echo 1 > out/run.log",
    ],
)
def test_git_and_scratch_files_cast_no_doubt_on_an_old_failure(chat, command):
    agent = at_work(chat, LINT, files=OLD | {"notes.txt": "later\n", ".gitignore": "out\n"})
    agent.edit("src/app.py", "x = 2\n")
    assert agent.run(command)
    told = agent.stop("DONE")
    assert agent.ending == "DONE", told


def test_an_old_test_that_now_fails_earlier_is_not_called_old(chat):
    files = {
        "shop.py": "RATES = {'tax': 1}\n",
        "test_shop.py": "from shop import RATES\ndef test_rates():\n    RATES['tax']\n    RATES['fee']\n",
    }
    agent = at_work(chat, TESTS, files=files)
    agent.edit("shop.py", "RATES = {}\n")
    told = agent.stop("DONE")["systemMessage"]
    assert "now fails in another way: test_shop.py:3: test_rates: KeyError: 'tax'" in told
    assert ("without this task too" in told, agent.ending) == (False, "DONE_WITH_CONCERNS")


def test_a_module_that_cannot_be_imported_is_named(chat):
    agent = at_work(chat, TESTS, files=SUITE)
    agent.edit("shop.py", "import tariffs\n")
    assert "No module named 'tariffs'" in agent.stop("DONE")["reason"]


@pytest.mark.parametrize(("text", "ending"), [("on # still\n", "DONE"), ("off\n", "DONE_WITH_CONCERNS")])
def test_a_task_that_edits_only_an_ignored_file_is_checked(chat, text, ending):
    agent = at_work(
        chat, "tests | grep -q on local.conf", files={".gitignore": "*.conf\n", "local.conf": "on"}
    )
    agent.edit("local.conf", "on # for now\n")
    assert agent.run("grep -q on local.conf")
    agent.edit("local.conf", text)
    assert (bool(agent.stop("DONE")), agent.ending) == (ending != "DONE", ending)
    assert "leave   local.conf  (git ignores it" in chat.repo.run("rollback", "--dry-run").out
    assert_valid_logs(chat.repo)


@pytest.mark.parametrize(("typed", "meant"), [("test", "tests"), ("tsts", "tests"), ("the lints", "lint")])
def test_a_mistyped_waiver_is_answered(failing, typed, meant):
    assert f"did you mean {meant!r}" in failing.say(f"waive {typed}: the server is down")
    assert failing.events("override_made") == []
