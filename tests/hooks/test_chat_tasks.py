"""What prompts and tools do to a task that has a past, or that belongs to a workflow."""

import pytest
from governed import opened, spend
from hosts.chatting import TASK, Chat, context, set_up
from logs import assert_valid_logs

FLOW = "---\nsteps: true\n---\n## Step 1: Look\n- Mode: ask\n- Role: reviewer\n\nLook around.\n"


@pytest.fixture
def in_step(chat):
    """A chat whose agent has been handed the read-only step of a workflow."""
    chat.reply("start")
    chat.repo.write("flow.md", FLOW)
    assert chat.repo.run("run", "flow.md").code == 0
    return chat


def test_a_spent_budget_stops_the_first_prompt_of_a_task_and_says_how_to_go_on(repo):
    set_up(repo, profile="learning")
    spend(opened(repo, "one"), 6)
    chat = Chat(repo)
    reply = chat.reply("prompt", prompt=TASK)
    assert (reply["decision"], context(reply)) == ("block", "")
    assert f'"approve {chat.request}"' in reply["reason"]


def test_a_task_that_failed_in_another_chat_is_briefed_with_the_next_role(chat):
    chat.say(TASK)
    first, second = chat.status["task"]["fallbacks"][:2]
    chat.stop("FAILED to find the router")
    told, conductor = Chat(chat.repo, session="two").say(TASK), opened(chat.repo, "two")
    assert conductor.status().task.roles[0] == second
    assert [f"## Role: {conductor.find(id).name}" in told for id in (first, second)] == [False, True]


def test_a_task_that_has_failed_stays_open_when_the_user_turns_to_another(chat):
    chat.say(TASK)
    chat.repo.run("finish", "--status", "FAILED")
    chat.say("Write the release notes for version 2")
    assert [task["status"] for task in chat.status["tasks"]] == ["OPEN", "OPEN"]


def test_a_guessed_review_in_mid_task_is_a_hint_given_once_and_forbids_nothing(chat):
    chat.say(TASK)
    assert "most serious findings first" in chat.say("now review it")
    assert chat.write("app.py") is None
    chat.say("go ahead")
    assert chat.say("now review it") == ""


def test_compaction_restores_the_criteria_and_the_hand_off(chat):
    chat.say(TASK)
    handed = {"state": "The route exists.", "constraints": ["keep v1"], "criteria": ["totals add up"]}
    opened(chat.repo, "one").hand_off("core/tester", files=[], **handed)
    told = context(chat.reply("start", source="compact"))
    for part in ("## Role: Tester", "Done when: totals add up", "The route exists. keep v1"):
        assert part in told


def test_a_plan_accepted_in_the_host_overrides_nothing_when_changes_were_never_banned(chat):
    chat.say(TASK)
    chat.tool("ExitPlanMode", {"plan": "..."}, event="ran", hook_event_name="PostToolUse")
    assert chat.events("override_made") == []


def test_going_ahead_in_the_chat_does_not_lift_the_ban_of_a_step(in_step):
    in_step.say("go ahead")
    assert in_step.write("app.py") == "deny"


def test_the_end_of_a_turn_does_not_judge_a_step(in_step):
    in_step.say("go on")
    assert in_step.stop("BLOCKED: I need a break") == {}
    assert in_step.repo.run("next", "--result", "-", "--json", stdin="Seen.").json["status"] == "DONE"
    assert_valid_logs(in_step.repo)


def test_a_role_that_the_agent_loads_does_not_take_over_a_step(in_step):
    in_step.shell("conductor role builder")
    assert in_step.status["task"]["roles"] == ["core/reviewer"]


def test_loading_a_role_that_does_not_exist_leaves_the_task_as_it_was(chat):
    chat.say(TASK)
    assert chat.shell("conductor role zzyzx") is None
    assert chat.status["task"]["roles"] == ["core/backend"]
