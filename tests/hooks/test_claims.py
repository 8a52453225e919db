"""The status that an agent gives itself, read the same way at the end of a turn and of a workflow's step."""

import pytest
from hosts.chatting import TASK
from logs import assert_valid_logs

from conductor_md.tasks.status import LINES_READ, claim_in_chat, read_claim, without_claims

PYTEST = "FAILED tests/test_cart.py::test_total - AssertionError: assert 3 == 4"
UNITTEST = "Ran 4 tests in 0.002s\n\nFAILED (failures=1, errors=1)"
LIST = "The rules now are:\n- BLOCKED users cannot log in\n- FAILED payments are retried"
LONG_AGO = "BLOCKED: there is no API key" + "\nAnother detail." * LINES_READ

CLAIMS = [
    ("Added the endpoint.\n\nDONE", "DONE"),
    ("Added the endpoint.\r\n\r\nDONE.\r\n", "DONE"),
    ("DONE — all 14 tests pass", "DONE"),
    ("DONE\n\nShall I add paging too?", "DONE"),
    ("**DONE**", "DONE"),
    ("__DONE__", "DONE"),
    ("`DONE`", "DONE"),
    ("## DONE", "DONE"),
    ("Status: DONE", "DONE"),
    ("STATUS: DONE", "DONE"),
    ("**Status:** DONE", "DONE"),
    ("**Status**: `DONE`", "DONE"),
    ("### Status\n\nDONE", "DONE"),
    ("- Files: 2\n- Status: DONE", "DONE"),
    ("- DONE", "DONE"),
    ("DONE_WITH_CONCERNS: the migration is untested", "DONE_WITH_CONCERNS"),
    ("**Status: DONE_WITH_CONCERNS** (no test covers it)", "DONE_WITH_CONCERNS"),
    ("BLOCKED because the database is down", "BLOCKED"),
    ("**BLOCKED** on the missing API key", "BLOCKED"),
    ("> BLOCKED: there is no API key", "BLOCKED"),
    ("- **BLOCKED**: there is no API key", "BLOCKED"),
    ("* BLOCKED — there is no API key", "BLOCKED"),
    ("- Status: BLOCKED until the key arrives", "BLOCKED"),
    ("Status：BLOCKED", "BLOCKED"),
    ("BLOCKED：缺少密钥", "BLOCKED"),
    ("- BLOCKED：缺少密钥", "BLOCKED"),
    ("NEEDS_CONTEXT: which currency?", "NEEDS_CONTEXT"),
    ("FAILED", "FAILED"),
    ("FAILED to reproduce the crash", "FAILED"),
    ("FAILED: tests/test_cart.py still fails", "FAILED"),
    ("- Status: FAILED", "FAILED"),
    ("Status: FAILED (tests/test_a.py)", "FAILED"),
    ("BLOCKED: no key.\nThen I found it in the README.\nDONE", "DONE"),
    ("DONE with the model.\nBLOCKED on the migration.", "BLOCKED"),
    (f"DONE_WITH_CONCERNS: this failed before too:\n{PYTEST}", "DONE_WITH_CONCERNS"),
    (f"DONE\n\n{LIST}", "DONE"),
]
NO_CLAIMS = [
    "class State(Enum):\n    BLOCKED = 2",
    "FAILED [100%]",
    "",
    "Done. I added the endpoint.",
    "Blocked users can no longer log in.",
    "The task is not DONE yet.",
    "I will say BLOCKED if the key is missing.",
    "BLOCKED_USERS is now a set.",
    "DONE/BLOCKED are the two final states.",
    "| BLOCKED | the user may not log in |",
    LIST,
    "* DONE items move to the archive",
    "  - **BLOCKED** accounts get a 403",
    "1. BLOCKED users cannot log in",
    "- FAILED: the card was declined",
    PYTEST,
    "FAILED test_cart.py",
    "FAILED tests\\test_cart.py::test_total",
    UNITTEST,
]
#: Messages for an agent that has changed nothing, and whether each gives up.
ENDINGS = [
    pytest.param("I looked around.\nBLOCKED because the database is down", True, id="because"),
    pytest.param("**Status：BLOCKED**", True, id="decorated"),
    pytest.param("DONE with the reading.\nBLOCKED on the rest.", True, id="gives up last"),
    pytest.param("BLOCKED at first.\nDONE", False, id="recovers"),
    pytest.param(f"It prints:\n{PYTEST}\n{UNITTEST}", False, id="test output"),
    pytest.param(LIST, False, id="list"),
]


def hand_in(repo, result):
    """The state of a run of one step, once the agent has answered with *result*."""
    repo.write("flow.md", "---\nsteps: true\n---\n## Step 1: Look\n- Mode: ask\n\nLook around.\n")
    repo.run("run", "flow.md")
    return repo.run("next", "--result", "-", "--json", stdin=result).json


def misread(table):
    found = {message: (claim := read_claim(message)) and claim.status for message, _ in table}
    return [(message, found[message]) for message, status in table if found[message] != status]


def test_a_status_is_read_however_a_model_dresses_it_and_the_last_one_wins():
    assert misread(CLAIMS) == []


def test_prose_lists_and_test_output_claim_nothing():
    assert misread([(message, None) for message in NO_CLAIMS]) == []


def test_a_claim_keeps_the_explanation_that_follows_it():
    assert read_claim("I tried twice.\nBLOCKED: no key.\nAsk ops.\n").text == "BLOCKED: no key.\nAsk ops."


def test_taking_the_status_out_of_a_result_leaves_the_lines_that_only_look_like_one():
    assert without_claims(f"{LIST}\n{PYTEST}\n**Status: DONE**") == f"{LIST}\n{PYTEST}\n"


def test_a_chat_reads_just_the_last_lines_and_blank_ones_at_the_end_do_not_count():
    assert claim_in_chat(LONG_AGO) is None
    assert claim_in_chat(LONG_AGO.rpartition("\n")[0] + "\n" * 20).status == "BLOCKED"


@pytest.mark.parametrize(("message", "gives_up"), [*ENDINGS, pytest.param(LONG_AGO, False, id="long ago")])
def test_a_turn_blocks_its_task_only_if_the_agent_gives_up(chat, message, gives_up):
    chat.say(TASK)
    told = chat.stop(message).get("systemMessage", "")
    (task,) = chat.status["tasks"]
    assert (task["status"], task["failures"]) == ("BLOCKED" if gives_up else "OPEN", 0)
    assert (f'"approve {chat.request}"' in told) if gives_up else (told == "")


@pytest.mark.parametrize(("message", "gives_up"), [*ENDINGS, pytest.param(LONG_AGO, True, id="long ago")])
def test_a_step_stops_its_run_only_if_the_agent_gives_up(repo, message, gives_up):
    assert hand_in(repo, message)["status"] == ("BLOCKED" if gives_up else "DONE")


def test_a_step_that_needs_context_puts_its_question_to_the_user(repo):
    assert hand_in(repo, "NEEDS_CONTEXT: which currency?")["status"] == "BLOCKED"
    assert "which currency?" in repo.run("intervene").out


def test_a_step_that_says_it_failed_is_handed_out_again_with_its_own_words(repo):
    assert "FAILED to find the config" in hand_in(repo, "FAILED to find the config")["prompt"]


def test_a_step_that_has_concerns_passes_and_keeps_them(repo):
    (step,) = hand_in(repo, "Looked.\nDONE_WITH_CONCERNS: half is unread")["steps"]
    assert (step["state"], step["concerns"]) == ("passed", ["DONE_WITH_CONCERNS: half is unread"])


def test_a_turn_that_says_it_failed_counts_one_failure_for_each_try_however_often_the_hook_fires(chat):
    chat.say(TASK)
    assert chat.stop("FAILED to find the router")["decision"] == "block"
    assert "systemMessage" in chat.stop("FAILED again", stop_hook_active=True)
    assert chat.stop("FAILED again", stop_hook_active=True) == {}
    assert chat.status["task"]["failures"] == 2
    assert_valid_logs(chat.repo)


def test_an_agent_that_only_waits_for_an_approval_is_not_blocked(chat):
    chat.say(TASK)
    chat.shell("git push --force")
    assert chat.stop("BLOCKED: the push needs your approval") == {}
    chat.say("approve")
    assert chat.shell("git push --force") is None


def test_done_after_a_command_that_changed_no_file_is_no_failure(chat):
    chat.repo.commit()
    chat.say(TASK)
    assert chat.shell("git push") is None
    assert chat.stop("Pushed.\nDONE") == {}
    assert (chat.status["task"]["status"], chat.status["task"]["failures"]) == ("OPEN", 0)
