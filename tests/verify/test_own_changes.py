"""A rollback undoes one task's own changes and nothing else: one example of each way that could go wrong."""

import os
import subprocess
import time
import uuid
from contextlib import contextmanager

import pytest
from hosts.chatting import TASK, Chat, set_up

from conductor_md.verify import restore

pytestmark = pytest.mark.skipif(os.name == "nt", reason="runs POSIX commands")

APP = "".join(f"line {number}\n" for number in range(12))
PRECIOUS = "PRECIOUS=1\nsecond\n"
STORE = ".conductor/state/snapshots"


@pytest.fixture(autouse=True)
def project(repo, monkeypatch):
    monkeypatch.setattr("conductor_md.context.codemap.refresh.refresh_detached", lambda project: None)
    set_up(repo)
    repo.write(".gitignore", "notes/\n.env\n")
    repo.write("app.txt", APP)
    repo.commit()


def chat_at_work(repo, session="one"):
    chat = Chat(repo, session=session)
    chat.say(TASK)
    return chat


@contextmanager
def tool(chat, name, ends=True, **arguments):
    call = {"tool_name": name, "tool_input": arguments, "tool_use_id": uuid.uuid4().hex}
    chat.reply("tool", hook_event_name="PreToolUse", **call)
    yield
    if ends:
        chat.reply("ran", hook_event_name="PostToolUse", tool_response={}, **call)


def write(chat, path, text):
    with tool(chat, "Write", file_path=str(chat.repo.root / path), content=text):
        chat.repo.write(path, text)


def sh(command):
    subprocess.run(["sh", "-ec", command], check=True, capture_output=True)


def shell(chat, command):
    with tool(chat, "Bash", command=command):
        sh(command)


def start(repo):
    assert repo.run("start", TASK).code == 0


@pytest.fixture(params=["hooks", "start"])
def agent(request, repo):
    """Runs a command as the task's, which begins with the first: in a chat, or with `conductor start`."""
    chats = []

    def run(command):
        if not chats:
            chats.append(chat_at_work(repo) if request.param == "hooks" else start(repo))
        return shell(chats[0], command) if chats[0] else sh(command)

    return run


def roll_back(repo, *options):
    """The files that it leaves, each with the reason."""
    result = repo.run("rollback", "--yes", "--json", *options)
    assert result.code == 0, result
    return dict(zip(result.json["kept"], result.json["reasons"], strict=True))


def texts(repo):
    files = (path.relative_to(repo.root) for path in repo.root.rglob("*") if path.is_file())
    return {str(path): repo.read(path) for path in files if not str(path).startswith((".git", ".conductor"))}


def age(paths, days):
    for path in paths:
        then = path.stat().st_mtime - days * 86400
        os.utime(path, (then, then))


# Other people


def test_another_chats_files_and_lines_and_the_users_stay(repo):
    one, two = chat_at_work(repo), chat_at_work(repo, "two")
    shell(one, "sed 's/line 0/one/' app.txt > new && mv new app.txt")
    write(two, "CHANGES.md", "Two.")
    write(two, "app.txt", repo.read("app.txt").replace("line 5", "two"))
    two.stop("Written.")
    repo.write("app.txt", repo.read("app.txt").replace("line 11", "mine"))
    repo.write("mine.txt", "mine")
    write(one, "one.txt", "one")
    one.stop("Changed.")
    assert roll_back(repo, "--session", "one") == {}
    rest = APP.replace("line 5", "two").replace("line 11", "mine")
    assert texts(repo) == {"app.txt": rest, "CHANGES.md": "Two.", "mine.txt": "mine"}


def test_what_another_chat_writes_during_a_command_stays(repo):
    one, two = chat_at_work(repo), chat_at_work(repo, "two")
    with tool(one, "Bash", command="sh generate.sh"):
        write(two, "two.txt", "two")
        repo.write("one.txt", "one")
    assert roll_back(repo, "--session", "one") == {}
    assert texts(repo) == {"app.txt": APP, "two.txt": "two"}


def test_a_file_that_either_of_two_commands_may_have_made_goes_with_neither(repo):
    one, two = chat_at_work(repo), chat_at_work(repo, "two")
    with tool(one, "Bash", command="sh generate.sh"), tool(two, "Bash", command="echo two > two.txt"):
        repo.write("one.txt", "one")
        repo.write("two.txt", "two")
    for session in ("two", "one"):
        assert roll_back(repo, "--session", session) == {"one.txt": "the change may be someone else's"}
        assert texts(repo) == {"app.txt": APP, "one.txt": "one"}


@pytest.mark.parametrize("by", ["agent", "user"])
@pytest.mark.parametrize("how", ["--rebase", "--no-rebase"])
def test_a_teammates_commit_stays(repo, agent, by, how):
    repo.git("clone", "-q", ".", "../mate")
    repo.write("../mate/app.txt", APP.replace("line 11", "mate"))
    repo.write("../mate/mate.txt", "mate")
    sh("cd ../mate && git add -A && git commit -qm mate --author 'Mate <mate@example.com>'")
    agent("sed 's/line 0/task/' app.txt > new && mv new app.txt && echo task > task.txt")
    agent("git add -A && git commit -qm task")
    (agent if by == "agent" else sh)(f"git pull -q --no-edit {how} ../mate main")
    head = repo.git("rev-parse", "HEAD")
    assert roll_back(repo) == {}
    assert texts(repo) == {"app.txt": APP.replace("line 11", "mate"), "mate.txt": "mate"}
    assert repo.git("rev-parse", "HEAD") == head


def test_a_line_that_the_user_changed_again_goes_back_only_with_overwrite(repo):
    write(chat_at_work(repo), "app.txt", "the task's")
    repo.write("app.txt", "mine")
    assert "--overwrite" in repo.run("rollback", "--dry-run").out
    assert roll_back(repo) == {"app.txt": "it has been changed since"}
    assert texts(repo) == {"app.txt": "mine"}
    assert roll_back(repo, "--overwrite") == {}
    assert texts(repo) == {"app.txt": APP}
    roll_back(repo, "--undo")
    assert texts(repo) == {"app.txt": "mine"}


@pytest.mark.parametrize("command", ["rm draft.txt", "echo again > draft.txt", "mv draft.txt moved.txt"])
def test_what_the_user_wrote_between_two_of_the_tasks_edits_comes_back(repo, command):
    chat = chat_at_work(repo)
    write(chat, "draft.txt", "the task's")
    repo.write("draft.txt", "mine")
    shell(chat, command)
    assert list(roll_back(repo)) == ["draft.txt"]
    assert texts(repo) == {"app.txt": APP, "draft.txt": "mine"}


# Interrupted turns


def test_after_an_interrupted_turn_only_what_the_tool_named_goes_back(repo):
    chat = chat_at_work(repo)
    with tool(chat, "Bash", ends=False, command="echo task > app.txt; sleep 100"):
        repo.write("app.txt", "task")
    repo.write("mine.txt", "mine")
    chat.say("continue")
    assert roll_back(repo) == {"mine.txt": "the change may be someone else's"}
    assert texts(repo) == {"app.txt": APP, "mine.txt": "mine"}


def test_an_edit_that_the_user_refused_and_then_made_by_hand_stays(repo):
    chat = chat_at_work(repo)
    write(chat, "task.txt", "task")
    with tool(chat, "Write", ends=False, file_path="app.txt", content="refused"):
        later = time.time() + 30
    os.utime(repo.write("app.txt", "mine"), (later, later))
    chat.say("continue")
    assert roll_back(repo) == {"app.txt": "the change may be someone else's"}
    assert texts(repo) == {"app.txt": "mine"}


# Last copies

MOVES = {
    "move": "mv {} kept.txt",
    "copy then delete": "cp {0} kept.txt && rm {0}",
    "move then edit": "mv {} kept.txt && echo more >> kept.txt",
    "move over a file": "mv {} app.txt",
}


@pytest.mark.parametrize("source", ["notes/todo.md", ".env"])
@pytest.mark.parametrize("move", MOVES)
def test_the_only_copy_of_a_moved_file_stays(request, repo, agent, move, source):
    repo.write(source, PRECIOUS)
    agent(f"echo task > task.txt && {MOVES[move].format(source)}")
    left = roll_back(repo, "--overwrite")
    if request.node.callspec.params["agent"] == "hooks":  # only the gate hears of an ignored file
        assert left.pop(source) == "git ignores it, so there is no copy"
    [(path, reason)] = left.items()
    assert (repo.read(path).startswith(PRECIOUS), "only copy" in reason) == (True, True)
    assert "task.txt" not in texts(repo)


@pytest.mark.parametrize("move", MOVES)
def test_so_does_that_of_a_file_that_is_younger_than_the_task(repo, move):
    chat = chat_at_work(repo)
    write(chat, "task.txt", "task")
    repo.write("notes/todo.md", PRECIOUS)
    shell(chat, MOVES[move].format("notes/todo.md"))
    left = roll_back(repo)
    assert "no copy" in left.pop("notes/todo.md")
    [path] = left
    assert repo.read(path).startswith(PRECIOUS)


@pytest.mark.parametrize("then", ["true", "mv report.txt renamed.txt"])
def test_a_file_that_was_moved_in_from_outside_the_project_stays(repo, agent, then):
    repo.write("../report.txt", PRECIOUS)
    agent("mv ../report.txt report.txt")
    agent(then)
    [path] = roll_back(repo)
    assert texts(repo) == {"app.txt": APP, path: PRECIOUS}


def test_a_new_file_is_not_taken_for_a_moved_one_where_file_times_are_coarse(repo):
    with tool(chat_at_work(repo), "Write", file_path="new.txt", content="new"):
        age([*repo.root.glob(f"{STORE}/open/*"), repo.write("new.txt", "new")], days=2 / 86400)
    assert roll_back(repo) == {}
    assert texts(repo) == {"app.txt": APP}


def test_a_move_of_files_that_the_checkpoint_holds_is_simply_undone(repo, agent):
    repo.write("untracked.txt", PRECIOUS)
    agent("mv app.txt moved.txt && mv untracked.txt app.txt")
    assert roll_back(repo) == {}
    assert texts(repo) == {"app.txt": APP, "untracked.txt": PRECIOUS}


@pytest.mark.parametrize("undo", [False, True], ids=["rollback", "undo"])
def test_a_moved_file_stays_while_another_has_taken_its_place(repo, undo):
    shell(chat_at_work(repo), "mv app.txt moved.txt")
    if undo:
        roll_back(repo)
    repo.write("moved.txt" if undo else "app.txt", "mine")
    before = texts(repo)
    assert list(roll_back(repo, *["--undo"] * undo)) == ["app.txt", "moved.txt"]
    assert texts(repo) == before


# Names


@pytest.mark.parametrize(
    "name", ["名" * 84 + ".md", "two\nlines", "-rf", "[a]*?", ":(top)x", '"\\'], ids=ascii
)
def test_any_name_goes_back_and_forth(repo, name):
    repo.write(name, "old")
    chat = chat_at_work(repo)
    write(chat, name, "new")
    write(chat, f"made/{name}", "made")
    assert roll_back(repo) == {}
    assert texts(repo) == {"app.txt": APP, name: "old"}
    roll_back(repo, "--undo")
    assert texts(repo) == {"app.txt": APP, name: "new", f"made/{name}": "made"}


# Branches


@pytest.mark.parametrize("undo", [False, True], ids=["rollback", "undo"])
def test_on_another_branch_it_refuses_and_back_on_its_own_it_works(repo, agent, undo):
    sh("git switch -qc feature && echo feature > feature.txt")
    repo.commit()
    agent("echo task > task.txt")
    if undo:
        roll_back(repo)
    repo.commit()
    sh("git switch -q main")
    repo.write("mine.txt", "mine")
    refused = repo.run("rollback", "--yes", "--overwrite", *["--undo"] * undo)
    assert (refused.code, "worked on the branch feature" in refused.err) == (2, True)
    assert texts(repo) == {"app.txt": APP, "mine.txt": "mine"}
    sh("rm mine.txt && git switch -q feature")
    roll_back(repo, *["--undo"] * undo)
    assert sorted(texts(repo)) == ["app.txt", "feature.txt", *["task.txt"] * undo]


def test_a_renamed_branch_is_the_same_branch_and_a_deleted_one_is_not(repo, agent):
    sh("git branch other && git checkout -qb feature")
    agent("echo more >> app.txt")
    sh("git branch -m nicer")
    assert repo.run("rollback", "--dry-run", "--json").json["restored"] == ["app.txt"]
    sh("git checkout -q other && git branch -qD nicer")
    refused = repo.run("rollback", "--yes")
    assert (refused.code, "no branch has that name now" in refused.err) == (2, True)
    sh("git checkout -qb feature")
    assert (repo.run("rollback", "--yes").code, repo.read("app.txt")) == (0, APP)


def test_work_that_the_agent_carries_to_a_new_branch_is_rolled_back_there(repo):
    chat = chat_at_work(repo)
    write(chat, "app.txt", "task")
    shell(chat, "git switch -qc feature")
    shell(chat, "git commit -qam task")
    assert roll_back(repo) == {}
    assert texts(repo) == {"app.txt": APP}


def test_a_task_that_worked_on_two_branches_brings_no_file_from_one_to_the_other(repo):
    sh("git switch -qc feature && echo feature > feature.txt")
    repo.commit()
    chat = chat_at_work(repo)
    shell(chat, "rm feature.txt")
    write(chat, "app.txt", "for the feature")
    shell(chat, "git commit -qam task")
    shell(chat, "git switch -q main")
    write(chat, "app.txt", "for main")
    assert roll_back(repo) == {}
    assert texts(repo) == {"app.txt": APP}


# Interrupted rollbacks


@pytest.mark.parametrize(
    "cut", [["rollback"], ["rollback", "rollback"], ["undo"], ["rollback", "undo"]], ids=str
)
def test_a_rollback_that_took_several_tries_is_undone_whole(repo, agent, monkeypatch, cut):
    def try_until_the_disk_is_full(*options):
        def put(*arguments, **more):
            if not room:
                raise OSError("No space left on device")
            room.pop()(*arguments, **more)

        room = [restore.put]
        with monkeypatch.context() as patch:
            patch.setattr(restore, "put", put)
            assert "stopped part way" in repo.run("rollback", "--yes", *options).err

    sh("for name in a b c; do echo old > $name.txt; done")
    before = texts(repo)
    agent("for name in a b c d; do echo new > $name.txt; done")
    after = texts(repo)
    for _ in range(cut.count("rollback")):
        try_until_the_disk_is_full()
    roll_back(repo)
    assert texts(repo) == before
    if "undo" in cut:
        try_until_the_disk_is_full("--undo")
    roll_back(repo, "--undo")
    assert texts(repo) == after


def test_a_rollback_that_failed_during_another_chats_command_gives_that_chat_nothing(repo, monkeypatch):
    def put(*_, **__):
        raise OSError("No space left on device")

    one, two = chat_at_work(repo), chat_at_work(repo, "two")
    with tool(one, "Bash", command="sh generate.sh"), monkeypatch.context() as patch:
        write(two, "app.txt", "two")
        patch.setattr(restore, "put", put)
        assert "stopped part way" in repo.run("rollback", "--yes", "--session", "two").err
    assert roll_back(repo, "--session", "one") == {}
    assert texts(repo) == {"app.txt": "two"}


# Expiry


def test_old_checkpoints_and_their_content_go_by_the_hooks_alone_and_a_live_tasks_stay(repo):
    def is_held(name):
        return subprocess.run(["git", "--git-dir", STORE, "cat-file", "-e", blobs[name]]).returncode == 0

    blobs = {name: repo.git("hash-object", repo.write(name, name)) for name in ("old.txt", "live.txt")}
    old = chat_at_work(repo, "old")
    shell(old, "rm old.txt")
    old.stop("Removed.")
    assert is_held("old.txt")
    age((repo.root / STORE).rglob("*"), days=40)
    live = chat_at_work(repo, "live")
    write(live, "live.txt", "first")
    repo.write("live.txt", "the user's, which only a Write has seen")
    write(live, "live.txt", "second")
    age((repo.root / STORE).rglob("*"), days=20)
    live.stop("Written.")
    assert all(
        time.time() - ref.stat().st_mtime < 30 * 86400 for ref in repo.root.glob(f"{STORE}/refs/kept/*")
    )
    assert (is_held("old.txt"), is_held("live.txt")) == (False, True)
    assert "expired" in repo.run("rollback", "--yes", "--session", "old").err
    roll_back(repo, "--session", "live")
    assert texts(repo) == {"app.txt": APP, "live.txt": "the user's, which only a Write has seen"}


# What the agent may do


@pytest.mark.parametrize(
    "options", ["--dry-run", "--dry-run --json", "--undo --dry-run", "--task t1 --dry-run"]
)
def test_the_agent_may_preview_a_rollback(repo, options):
    assert chat_at_work(repo).shell(f"conductor rollback {options}") is None


@pytest.mark.parametrize(
    "options", ["", "--yes", "--undo --yes", "--overwrite", "--json", "--dry-run && conductor rollback --yes"]
)
def test_the_agent_may_do_nothing_else_of_it(repo, options):
    assert chat_at_work(repo).shell(f"conductor rollback {options}") == "deny"


def test_a_dry_run_changes_nothing_and_cannot_be_combined_with_yes(repo):
    write(chat_at_work(repo), "app.txt", "task")
    assert "restore app.txt" in repo.run("rollback", "--dry-run").out
    with pytest.raises(SystemExit):
        repo.run("rollback", "--dry-run", "--yes")
    assert texts(repo) == {"app.txt": "task"}
