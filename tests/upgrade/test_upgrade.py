"""What a release stored goes on working, with no new `init`. make_project.py tells how it came about."""

import json
import sys

import pytest
from upgrade.stored import HOOKS, RELEASES, Upgraded, edit, shell

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the hook commands are run with sh")
PUSH = shell("git push --force")
CONFLICT = "<<<<<<< ours\nLOW = 5\n=======\nLOW = 6\n>>>>>>> theirs\n"
# How each host is told that a tool may not run unasked.
STOPPED = {
    "claude": {"hookSpecificOutput": {"permissionDecision": "ask"}},
    "codex": {"hookSpecificOutput": {"permissionDecision": "deny"}},
    "gemini": {"decision": "deny"},
    "copilot": {"permissionDecision": "ask"},
    "cursor": {"permission": "deny"},
}


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def project(request, tmp_path, monkeypatch):
    """A release's project as the working directory."""
    project = Upgraded(request.param, tmp_path.resolve() / "shop")
    monkeypatch.chdir(project.root)
    return project


def narrowed(value, released):
    """*value* without the fields that were added since *released*."""
    if isinstance(value, dict) and isinstance(released, dict):
        return {key: narrowed(value[key], released[key]) for key in released if key in value}
    if isinstance(value, list) and isinstance(released, list) and len(value) == len(released):
        return list(map(narrowed, value, released))
    return value


def logs(project):
    return {name: data for name, data in project.stored.items() if name.endswith(".jsonl")}


def is_let_through(project, call, **payload):
    reply = project.hook("claude", "tool", "chat", tool_use_id=call, **payload)
    return "permissionDecision" not in reply.get("hookSpecificOutput", {})


def roles_for(project, task):
    return [role["id"] for role in project.json("route", task)["roles"]]


@pytest.mark.parametrize("host", HOOKS)
def test_the_installed_hooks_greet_route_and_end_a_turn(project, host):
    assert "Conductor" in str(greeting := project.hook(host, "start", "new"))
    assert "not installed" not in str(greeting)
    reply = project.hook(host, "prompt", "new", prompt="add a voucher page")
    assert host == "cursor" or "core/docs" in str(reply)  # Cursor takes no context at a prompt
    assert project.json("status", "--session", "new")["task"]["roles"] == ["core/docs"]

    assert project.hook(host, "tool", "new", **edit("shop/stock.py")) == {}
    project.write({"shop/stock.py": CONFLICT})
    reply = project.hook(host, "stop", "new", last_assistant_message="DONE")
    assert "shop/stock.py" in reply["followup_message" if host == "cursor" else "reason"]


@pytest.mark.parametrize("host", HOOKS)
def test_every_form_of_the_installed_tool_hook_stops_a_forced_push(project, host):
    forms = project.commands(host, "tool")
    assert forms
    for form in range(len(forms)):
        assert narrowed(project.hook(host, "tool", "new", form, **PUSH), STOPPED[host]) == STOPPED[host]


def test_the_old_chat_resumes_with_its_task_decision_and_request(project):
    told, ids = str(project.hook("claude", "start", "chat", source="resume")), project.facts["ids"]
    for part in ("raise the low stock threshold", "Warn at five items", ids["waiting request"], ids["run"]):
        assert part in told


def test_the_open_task_finishes_against_its_old_checkpoint(project):
    task = project.facts["ids"]["open task"]
    assert project.json("verify", "--task", task)["changed"] == ["NEWS.md", "shop/stock.py"]
    assert project.json("finish", "--task", task)["status"] == "DONE"


def test_the_logs_verify_and_show_all_their_events(project):
    assert project.json("log", "--verify") == {"intact": True, "problems": []}
    assert len(logs(project)) == 3
    for data in logs(project).values():
        events = [json.loads(line) for line in data.splitlines()]
        events = [{key: value for key, value in event.items() if key != "once"} for event in events]
        assert narrowed(project.lines("log", "--session", events[0]["session"]), events) == events


def test_new_events_extend_the_old_logs_and_rewrite_nothing(project):
    for session in ("chat", "flow"):
        project.json("decide", "Count in whole items", "--session", session)
    files = project.files()
    for name, data in logs(project).items():
        assert files[name].startswith(data)
        assert (files[name] == data) == ("/archive/" in name)
    assert project.json("log", "--verify") == {"intact": True, "problems": []}


def test_an_edit_to_an_old_log_is_still_found(project):
    name = ".conductor/state/archive/early.jsonl"
    project.write({name: project.stored[name].replace(b"in cents", b"in euros")})
    code, [answer] = project.run("log", "--verify")
    assert (code, answer["intact"]) == (1, False)


def test_status_cost_sessions_and_waiting_say_all_that_the_release_said(project):
    answers = project.facts["answers"]
    now = {question: project.json(*question.split()) for question in answers}
    assert narrowed(now, answers) == answers


def test_a_model_call_that_the_release_counted_is_not_counted_again(project, tmp_path):
    (transcript := tmp_path / "transcript.jsonl").write_text(counted := project.facts["transcript"])
    spent = project.facts["answers"]["cost"]["usd"]
    project.hook("claude", "stop", "chat", transcript_path=str(transcript))
    assert project.json("cost")["usd"] == spent
    transcript.write_text(counted + counted.replace("msg_1", "msg_2"))
    project.hook("claude", "stop", "chat", transcript_path=str(transcript))
    assert project.json("cost")["usd"] > spent


def test_the_waiting_request_can_be_approved(project):
    request, write = project.facts["ids"]["waiting request"], edit(".conductor/governance/checks.md")
    assert not is_let_through(project, "first", **write)
    assert [item["id"] for item in project.json("intervene")] == [request]
    project.json("approve", request, "--by", "user")
    assert project.json("intervene") == []
    assert is_let_through(project, "second", **write)


@pytest.mark.parametrize(
    ("approval", "action"),
    [("approved command", PUSH | {"cwd": "/"}), ("approved write", edit(".conductor/settings.md"))],
    ids=["command", "write"],
)
def test_an_unused_approval_is_used_once(project, approval, action):
    assert [is_let_through(project, call, **action) for call in ("first", "second")] == [True, False]
    [used] = project.lines("log", "--session", "chat", "--type", "approval_used")
    assert used["data"]["id"] == project.facts["ids"][approval]


def test_what_was_trusted_is_still_trusted(project):
    trusted = {item["text"] for item in project.json("trust") if item["trusted"]}
    assert trusted == set(project.facts["trust records"])


@pytest.mark.parametrize(("cart", "outcome"), [("def total(): ...\n", "passed"), ("", "failed")])
def test_a_trusted_check_runs_without_a_new_trust(project, cart, outcome):
    project.write({"shop/cart.py": cart})
    _, [verdict] = project.run("verify", "--check", "tests", "--task", project.facts["ids"]["open task"])
    assert [(each["command"], each["outcome"]) for each in verdict["results"]] == [("sh check.sh", outcome)]


def test_the_old_checkpoints_roll_back_and_that_can_be_undone(project):
    def work():
        return {
            name: data for name, data in project.files().items() if not name.startswith(".conductor/state/")
        }

    now, ids = work(), project.facts["ids"]
    project.json("rollback", "--task", ids["open task"], "--yes")
    assert work() == now | {"shop/stock.py": b"LOW = 3\r\n"}
    project.json("rollback", "--undo", "--yes")
    assert work() == now
    project.json("rollback", "--task", ids["finished task"], "--yes")
    assert work() == now | {"shop/cart.py": b"def total(prices):\n    return sum(prices)\n"}


def test_the_half_way_run_goes_on_to_its_end(project):
    run = project.facts["ids"]["run"]
    report = project.json("next", run)
    assert [step["state"] for step in report["steps"]] == ["passed", "working", "pending"]
    assert "Wrote the news about counting." in report["prompt"]
    project.write({"SUMMARY.md": "It counts.\n"})
    assert "Read both." in project.json("next", run, "--result", "Wrote one line.")["prompt"]
    report = project.json("next", run, "--result", "Verdict: pass")
    assert report["status"] == "DONE"
    assert [step["changed"] for step in report["steps"]] == [["NEWS.md"], ["SUMMARY.md"], []]


@pytest.mark.parametrize(
    ("task", "role", "file"),
    [
        ("fix the voucher API", "core/docs", "business/ROUTING.md"),
        ("rename a function in shop/vouchers/codes.py", "core/docs", "business/ROUTING.md"),
        ("nightly zebra ledger export is timing out again", "core/frontend", "registry/taught.md"),
    ],
    ids=["keyword", "path", "lesson"],
)
def test_the_rule_and_the_lesson_still_route(project, task, role, file):
    assert roles_for(project, task) == [role]
    (project.root / ".conductor" / file).unlink()
    assert roles_for(project, task) != [role]


def test_the_old_note_and_decisions_reach_a_bundle(project):
    text = project.json("bundle", "round the prices of the cart to cents", "--path", "shop/cart.py")["text"]
    assert "Round the total of the cart, never a line." in text
    assert "Keep prices in cents" in text


def test_the_settings_still_apply(project):
    bundle = project.json("bundle", "change the sales tax")
    assert bundle["route"]["profile"] == "learning"
    assert "discounts and tax on the server" in bundle["text"]  # the checklist of the domain


def test_doctor_and_lint_find_no_problem(project):
    report = project.json("doctor")
    assert (report["problems"], report["paused"]) == ([], False)
    assert {host["host"] for host in report["hosts"]} >= set(HOOKS)
    for host in report["hosts"]:
        assert host["problems"] == []
        assert "commands" in host["enforced"]
    assert project.json("lint") == []


@pytest.mark.parametrize("init_first", [False, True], ids=["at once", "after a new init"])
def test_uninstall_gives_the_users_files_back_byte_for_byte(project, init_first):
    if init_first:
        project.json("init", "--yes")
    assert project.json("uninstall", "--yes")["problems"] == []
    work = (".conductor/", "shop/", "NEWS.md")
    assert {name: data for name, data in project.files().items() if not name.startswith(work)} == project.own
