import pytest
from governed import begin, opened, spend
from logs import assert_valid_logs

from conductor_md.planning.assessment import failures
from conductor_md.project.errors import ConductorError
from conductor_md.tasks.approvals import propose

HANDOFF = {"state": "the form is built", "files": [], "constraints": [], "criteria": ["a.py exists"]}


def test_a_task_from_start_to_finish_on_the_command_line(repo):
    repo.commit()
    started = repo.run("start", "add a footer", "--role", "core/frontend", "--write", "src", "--json")
    assert (started.code, started.json["task"]["grant"]["paths"]) == (0, ["./src"])
    repo.write("src/footer.txt", "footer\n")
    assert repo.run("decide", "Use plain text", "--why", "no build step").code == 0
    assert "Use plain text" in repo.run("status").out
    finished = repo.run("finish", "--summary", "added it", "--json")
    assert (finished.code, finished.json["verdict"]["changed"]) == (0, ["src/footer.txt"])
    status = repo.run("status", "--json").json
    assert (status["task"], status["spent_usd"], status["budget_usd"]) == (None, 0, 25)
    assert "no task is open" in repo.run("finish").err
    assert_valid_logs(repo)


def test_claiming_done_with_no_change_is_a_failure_and_a_worse_claim_stands(repo):
    repo.commit()
    conductor = opened(repo)
    conductor.start("add a footer", mode="execute")
    assert conductor.finish("done").status == "FAILED"
    repo.write("footer.txt", "footer\n")
    assert conductor.finish("done with concerns").status == "DONE_WITH_CONCERNS"
    assert failures(conductor.workspace, "add a footer") == 0


def test_a_start_that_fires_twice_counts_once(repo):
    assert begin(opened(repo), call="p1").task.id == begin(opened(repo), call="p1").task.id
    assert len(opened(repo).status().tasks) == 1


def test_a_failure_moves_along_the_chain_and_the_third_is_blocked(repo):
    conductor = opened(repo)
    first = begin(conductor, "fix the slow orders query").route.roles[0]
    assert conductor.finish("FAILED", call="1").role == first.fallbacks[0]
    assert conductor.finish("FAILED", call="1").role == first.fallbacks[0]
    assert conductor.finish("FAILED").status == "FAILED"
    outcome = conductor.finish("FAILED")
    assert [item.id for item in conductor.waiting()] == [outcome.request]
    assert (outcome.status, conductor.gate(writes=["a.py"]).request) == ("BLOCKED", outcome.request)
    assert "BLOCKED" in repo.run("resume").err
    conductor.approve(why="try an index")
    assert conductor.gate(writes=["a.py"]).allowed
    assert [conductor.finish("FAILED").status for _ in range(3)] == ["FAILED", "FAILED", "BLOCKED"]
    assert not conductor.gate(writes=["a.py"]).allowed
    assert_valid_logs(repo)


@pytest.mark.parametrize(
    "wordings",
    [
        ("fix the login test", "the login tests are still failing", "try again to make the login test pass"),
        ("修复订单导出超时", "订单导出还是超时", "再试一次，修复订单导出超时的问题"),
    ],
)
def test_failures_count_across_wordings_sessions_and_archives(repo, wordings):
    statuses = []
    for number, text in enumerate(wordings):
        conductor = opened(repo, f"s{number}")
        begin(conductor, text)
        statuses.append(conductor.finish("FAILED").status)
        conductor.archive_sessions(days=0)
    assert statuses == ["FAILED", "FAILED", "BLOCKED"]
    later = opened(repo, "later")
    assert begin(later, wordings[0]).decision[:2] == later.gate(writes=["a.py"])[:2] == ("loop", "deny")
    assert begin(later, "fix the export test").decision.allowed


def test_starting_a_failed_task_again_takes_the_fallback(repo):
    first = begin(opened(repo), "fix the slow orders query").route.roles[0]
    opened(repo).finish("FAILED")
    again = begin(opened(repo, "new"), "fix the slow orders query")
    assert again.task.roles[0] == again.route.roles[0].id == first.fallbacks[0]


def test_a_parent_cannot_finish_with_a_subtask_open(repo):
    conductor = opened(repo)
    parent = begin(conductor, "explain the build", mode="ask").task.id
    child = begin(conductor, "explain the linker", parent=parent).task
    assert (child.mode, child.grant.enforced) == ("ask", True)
    result = repo.run("finish", "--task", parent)
    assert (result.code, f"subtask {child.id} is open" in result.out) == (1, True)
    conductor.finish("NEEDS_CONTEXT", summary="which linker?")
    assert [item.id for item in conductor.waiting()] == [child.id]
    assert conductor.finish()[:2] == (parent, "DONE_WITH_CONCERNS")
    with pytest.raises(ConductorError, match="parent has ended"):
        conductor.resume(child.id)


def test_a_subtask_gets_no_more_paths_than_its_parent(repo):
    conductor = opened(repo)
    parent = begin(conductor, writable=["src"]).task
    assert begin(conductor, parent=parent.id).task.grant == parent.grant
    assert begin(conductor, parent=parent.id, writable=["src/ui"]).task.grant.paths == ("src/ui",)
    with pytest.raises(ConductorError, match="beyond the parent"):
        begin(conductor, parent=parent.id, writable=["docs"])


def test_a_hand_off_is_validated_before_it_is_recorded(repo):
    conductor = opened(repo)
    begin(conductor)
    for wrong, hint in [
        ({"state": " "}, "state"),
        ({"criteria": []}, "criterion"),
        ({"files": ["no.py"]}, "no.py"),
    ]:
        with pytest.raises(ConductorError, match=hint):
            conductor.hand_off("core/tester", **HANDOFF | wrong)
    assert conductor.events("handed_off") == []


def test_the_template_is_refused_empty_and_accepted_filled_in(repo):
    begin(opened(repo))
    template = repo.run("handoff", "--template").out
    assert repo.run("handoff", repo.write("h.md", template), "--to", "core/tester").code == 2
    filled = template.replace('""', "core/tester").replace("## State\n", "## State\nBuilt.\n")
    filled = filled.replace("## Files\n", "## Files\n- `h.md`\n") + "\n- tests pass\n"
    task = repo.run("handoff", repo.write("h.md", filled), "--json").json
    assert (task["roles"], task["criteria"], task["handoff"]["files"]) == (
        ["core/tester"],
        ["tests pass"],
        ["h.md"],
    )
    assert "h.md:" in repo.run("handoff", repo.write("h.md", filled.replace("## Files", "## Fils"))).err
    assert_valid_logs(repo)


def test_a_read_only_role_gets_a_read_only_grant_while_it_has_the_task(repo):
    conductor = opened(repo)
    begin(conductor)
    conductor.hand_off("core/reviewer", **HANDOFF)
    assert not conductor.gate(writes=["a.py"]).allowed
    conductor.hand_off("core/builder", **HANDOFF)
    assert conductor.gate(writes=["a.py"]).allowed


def test_a_new_session_resumes_the_task_with_its_hand_off_and_standing_decisions(repo):
    conductor = opened(repo)
    id = begin(conductor).task.id
    spend(conductor, 3)
    conductor.decide("Use Postgres", supersedes=[conductor.decide("Use MySQL")])
    conductor.hand_off("core/tester", **HANDOFF)
    repo.run("session", "end")
    status = repo.run("resume", "--json").json
    assert (status["task"]["id"], status["task"]["handoff"]["state"]) == (id, "the form is built")
    assert [decision["text"] for decision in status["decisions"]] == ["Use Postgres"]
    assert (status["session"] != "s", status["spent_usd"]) == (True, 0)
    assert "no decision 'd0'" in repo.run("decide", "x", "--supersedes", "d0").err
    assert_valid_logs(repo)


def test_the_state_is_the_same_when_rebuilt_from_the_logs(repo):
    conductor = opened(repo, profile="production-strict")
    begin(conductor, "add oauth login")
    conductor.approve(conductor.answer(need="n", risk="r", owner="o", approver="a").request)
    conductor.gate(writes=["a.py"])
    conductor.gate("git push -f")
    opened(repo, "next").resume()
    opened(repo, "next").finish("FAILED")
    before = opened(repo, "next").status()
    del conductor
    (repo.root / ".conductor/state/index-1.sqlite").unlink()
    assert opened(repo, "next").status() == before


def test_repeated_role_overrides_propose_a_rule_that_routes_once_accepted(repo):
    conductor = opened(repo)
    for text in ("add a button to the zorblax screen", "add paging to zorblax"):
        assert conductor.waiting() == []
        begin(conductor, text)
        conductor.override(roles=["core/mobile"], why="it is the app")
    (proposal,) = repo.run("accept", "--json").json
    assert proposal["subject"] == "route zorblax to core/mobile"
    assert repo.run("accept", proposal["id"]).code == 0
    assert opened(repo).route("sort zorblax by name").roles[0].id == "core/mobile"
    assert_valid_logs(repo)


def test_proposed_knowledge_is_added_only_when_accepted_and_only_under_business(repo):
    conductor = opened(repo)
    repo.write(".conductor/business/users.md", "# Users\r\n")
    ids = [
        propose(conductor.workspace, "knowledge", "s", file="users.md", text=f"## Notes\n\n- {word}")
        for word in "abc"
    ]
    conductor.accept(ids[0])
    conductor.deny(ids[1])
    conductor.accept(ids[2])
    path = repo.root / ".conductor/business/users.md"
    assert path.read_bytes() == b"# Users\r\n\r\n## Notes\r\n\r\n- a\r\n- c\r\n"
    with pytest.raises(ConductorError, match="not a Markdown file under"):
        conductor.accept(propose(conductor.workspace, "knowledge", "s", file="../settings.md", text="x"))


def test_accepted_extra_work_widens_the_grant(repo):
    conductor = opened(repo)
    task = begin(conductor, writable=["src"]).task
    conductor.accept(propose(conductor.workspace, "grant", "s", task=task.id, paths=["/README.md"]))
    assert conductor.gate(writes=["README.md"]).allowed
    assert not conductor.gate(writes=["docs/README.md"]).allowed
    assert_valid_logs(repo)
