"""The short orders that a user types into the chat."""

from hosts.chatting import TASK, Chat
from logs import assert_valid_logs

PUSH, RESET = "git push --force", "git reset --hard"


def test_a_bare_approve_with_nothing_waiting_approves_nothing_later(chat):
    assert "approved" not in chat.say("approve")
    assert chat.shell(PUSH) == "ask"


def test_a_bare_approve_with_several_waiting_names_them_and_approves_none(chat):
    chat.shell(PUSH)
    chat.shell(RESET)
    told = chat.say("approve")
    assert "Nothing was done" in told
    assert [item["id"] in told for item in chat.status["waiting"]] == [True, True]


def test_an_override_gives_the_task_another_role_and_sends_its_instructions(chat):
    chat.say(TASK)
    assert "## Role: Debugger" in chat.say("override role debugger: it used to work")
    assert chat.status["task"]["roles"] == ["core/debugger"]
    assert "Nothing was done" in chat.say("override role nobody-at-all")
    assert [event["why"] for event in chat.events("override_made")] == ["it used to work"]


def test_an_override_lifts_the_gate_that_it_names_in_plain_words_and_no_other(chat):
    chat.say(TASK)
    assert "overrode" in chat.say("override blast radius gate")
    assert (chat.shell("touch a.py b.py c.py d.py e.py f.py"), chat.shell(PUSH)) == (None, "ask")
    assert_valid_logs(chat.repo)


def test_resuming_in_a_chat_ends_a_pause_from_the_terminal_for_every_chat(chat):
    chat.repo.run("pause")
    assert "Active" in chat.say("resume conductor")
    assert chat.shell(PUSH) == Chat(chat.repo, session="two").shell(PUSH) == "ask"


def test_resuming_what_was_never_paused_leaves_the_chat_at_the_projects_level(chat):
    assert "Active" in chat.say("resume conductor")
    chat.repo.run("level", "off")
    assert chat.shell(PUSH) is None


def test_a_paused_chat_starts_no_task_for_a_message_that_only_begins_like_an_order(chat):
    chat.say("pause conductor")
    assert chat.say("override equals in the Invoice class") == ""
    assert chat.status["tasks"] == []
