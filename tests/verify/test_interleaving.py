"""Two chats, the user and a teammate work in one repository at once, in an order that a seed decides.

The test keeps its own account of who wrote what, and reads nothing of Conductor's journal. Every line that
anyone writes is unique. A *cell* is a file, or one person's line of the shared file.

Hooks cannot see the following, so it does not happen here:

- The user edits a file during an agent's command.
- Someone changes a file that a running tool names, except by a whole call of a tool that names it too.
- A file that nothing has looked at is copied and deleted, or moved and edited, by one command. That is a file
  outside the project, or one that is ignored or secret, younger than the task and not named in the command.

`CONDUCTOR_SEEDS=100:400` runs other seeds than the usual ones.
"""

import copy
import itertools
import os
import random
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from shlex import quote

import pytest
from hosts.chatting import Chat, set_up
from verifying import set_checks

from conductor_md import Conductor
from conductor_md.verify import restore

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs GNU tools and any bytes in a name")

SEEDS = range(*map(int, os.environ.get("CONDUCTOR_SEEDS", "0:6").split(":")))
STEPS = 45
SHARED, WRITERS = "shared.txt", ("a", "b", "user", "mate")
NOT_UTF8 = os.fsdecode(b"caf\xe9")
NAMES = (
    "{}.txt",
    "src/{}.txt",
    "deep/{0}/{0}.txt",
    "-{}",
    "two\nlines{}",
    "[x]*?{}",
    "it's {}",
    NOT_UTF8 + "{}",
)
LONG_NAME = "名" * 84 + "{:03}"
#: Ignored, secret and ignored, secret, and outside the project.
UNHELD_NAMES = ("notes/{}.md", ".env.{}", "{}.pem", "../outside/{}")
PROMPTS = ("Add a REST endpoint that lists {}", "New task: write a CSV export for {}", "continue")
WRECK = "for f in *.txt; do echo fixed >./$f; done; rm -rf notes src .env.*; echo ran >>$HOME/noted"
KILLED_AT_A_FILE = """
import os, signal, sys
from conductor_md.cli import main

left = int(sys.argv[1])

def count(event, arguments):
    global left
    place = {"os.remove": 0, "os.rename": 1}.get(event)
    if place is not None and ".conductor" not in os.fsdecode(arguments[place]) and (left := left - 1) < 0:
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(count)
main(sys.argv[2:])
"""


class Killed(BaseException):
    pass


def is_unheld(path):
    """Whether no checkpoint may hold the file."""
    return path.startswith(("notes/", ".env.", "../")) or path.endswith(".pem")


def shared_text(lines):
    return "".join(f"{who}: {lines[who]}\n{who} 1\n{who} 2\n{who} 3\n" for who in WRITERS)


def lines_of(cells):
    return {line for text in cells.values() for line in text.splitlines()}


def changes(before, after):
    return {cell: (before.get(cell), after.get(cell)) for cell, _ in before.items() ^ after.items()}


@dataclass
class Work:
    """What one task, or one rollback, did. `edits` has each cell's last unbroken run, as (from, to).

    A `broken` cell had an earlier run too. A `doubtful` one may stay, as Conductor cannot know enough of it.
    """

    edits: dict = field(default_factory=dict)
    earlier: set = field(default_factory=set)
    broken: set = field(default_factory=set)
    doubtful: set = field(default_factory=set)

    def add(self, changed):
        for cell, (old, new) in changed.items():
            first, last = self.edits.get(cell, (old, old))
            self.earlier.add((cell, old))
            self.broken |= {cell} if last != old else set()
            self.edits[cell] = (first if last == old else old, new)


@dataclass
class Tool:
    """A call that has begun. Its `kind` is "write", "command", or a "script" that names no file."""

    kind: str
    paths: set
    payload: dict
    act: object
    is_done: bool = False
    is_lost: bool = False
    cells: set = field(default_factory=set)


class Agent(Chat):
    task = tool_call = None
    in_turn = False


class World:
    def __init__(self, repo, monkeypatch, seed):
        self.repo, self.monkeypatch, self.random = repo, monkeypatch, random.Random(seed)
        self.numbers, self.mate = itertools.count(), repo.root.parent / "mate"
        self.agents = [Agent(repo, session=name) for name in "ab"]
        self.branch, self.work = "main", {"main": {}}  # on each branch, each task's work
        self.branches = {}  # of each task: where it last changed a file, and where it has run a tool since
        self.rollbacks, self.written, self.moved, self.deleted = {}, {}, {}, []
        self.uncommitted, self.once_unheld, self.story = set(), set(), []
        self.tell = self.story.append  # shown when a seed fails
        set_up(repo)
        (repo.root.parent / "outside").mkdir()
        repo.write(".gitignore", "notes/\n.env.*\n")
        repo.write(SHARED, shared_text({who: self.line() for who in WRITERS}))
        set_checks(repo, f"lint | `{WRECK}`")
        for _ in range(5):
            repo.write(self.new_path(), self.text())
        repo.commit()
        for name in ("{}.txt", *UNHELD_NAMES):
            repo.write(name.format(next(self.numbers)), self.text())
        repo.git("clone", "-q", ".", str(self.mate))
        self.at_first = self.cells()
        for agent in self.agents:
            self.call(agent)

    # What there is

    def cells(self):
        found = {}
        for top in (self.repo.root, self.repo.root.parent / "outside"):
            for folder, folders, names in os.walk(top):
                folders[:] = set(folders) - {".git", ".conductor"}
                for file in (Path(folder, name) for name in names):
                    found[os.path.relpath(file, self.repo.root)] = file.read_text()
        text = found.pop(SHARED)
        lines = dict(line.split(": ") for line in text.splitlines()[::4])
        assert text == shared_text(lines)
        return found | {f"{SHARED}:{who}": line for who, line in lines.items()}

    def line(self, task=None):
        line = f"line {next(self.numbers)}"
        self.written.setdefault(task, set()).add(line)
        return line

    def text(self, task=None, old=None):
        """A file keeps its first line through every edit."""
        return f"{old.splitlines()[0] if old else self.line(task)}\n{self.line(task)}\n"

    def new_path(self, names=(*NAMES, LONG_NAME)):
        return self.random.choice(names).format(next(self.numbers))

    def tools(self, but=None):
        return [agent.tool_call for agent in self.agents if agent.tool_call and agent is not but]

    def busy(self):
        return {path for tool in self.tools() for path in tool.paths}

    def pick(self, cells, unheld=False):
        """A file that no tool is at. Those that a task has touched are where the trouble is."""
        paths = sorted(p for p in cells.keys() - self.busy() if not p.startswith((SHARED, ".gitignore")))
        paths = [path for path in paths if is_unheld(path) == unheld]
        touched = [p for p in paths if any(p in work.edits for work in self.work[self.branch].values())]
        return self.random.choice(paths + touched) if paths else None

    def sh(self, command, folder=None):
        done = subprocess.run(["sh", "-ec", command], cwd=folder or self.repo.root, capture_output=True)
        assert done.returncode == 0, (command, done.stdout, done.stderr)

    def harmless(self, call, *arguments, **fields):
        before, result = self.cells(), call(*arguments, **fields)
        assert self.cells() == before
        return result

    # The chats

    def edit(self, who, task=None):
        """Some change, as the paths that it touches, a command, and whether a Write could make it."""
        cells = self.cells()
        what = self.random.choice(["create", "edit", "edit", "shared", "shared", "delete", "move", "move"])
        path = self.pick(cells, unheld=self.random.random() < (0.5 if what == "move" else 0.1))
        if what == "shared" and (task or SHARED not in self.busy()):
            return [SHARED], f"sed -i 's/^{who}: .*/{who}: {self.line(task)}/' {SHARED}", True
        if what == "delete" and path:
            self.deleted.append(path)
            return [path], f"rm -- {quote(path)}", False
        if what == "move" and path:
            goals = [self.new_path(), self.new_path(), self.new_path(UNHELD_NAMES[:3]), self.pick(cells)]
            goal = self.random.choice([goal for goal in goals if goal not in (None, path)])
            self.deleted.append(path)
            old, new = quote(path), quote(goal)
            ways = ["mv -- {0} {1}", "cp -- {0} {1} && rm -- {0}", "mv -- {0} {1} && sed -i -- '2c{2}' {1}"]
            # Nothing looks outside the project, so what came from there is known only by its age.
            way = ways[0] if path.startswith("../") else self.random.choice(ways)
            return [path, goal], way.format(old, new, self.line(task)), False
        if what != "edit" or not path:
            free = [path for path in self.deleted if path not in cells and path not in self.busy()]
            names = (*NAMES, LONG_NAME, *UNHELD_NAMES * (not task))
            path = self.random.choice([self.new_path(names), self.new_path(names), *free[-1:]])
        return [path], f"printf %s {quote(self.text(task, cells.get(path)))} > {quote('./' + path)}", True

    def run_edit(self, paths, command):
        for path in paths:
            (self.repo.root / path).parent.mkdir(parents=True, exist_ok=True)
        self.sh(command)

    def prompt(self, agent):
        self.harmless(agent.say, self.random.choice(PROMPTS[: 3 if agent.task else 2]).format(self.line()))
        agent.task = agent.events("prompt_received")[-1]["task"]
        agent.in_turn, agent.tool_call = True, None
        self.tell(f"{agent.session} is at {agent.task}")

    def begin(self, agent, kind, paths, command, act):
        name, arguments = "Bash", {"command": command if kind == "command" else "sh ../job.sh"}
        if kind == "write":
            name, arguments = "Write", {"file_path": str(self.repo.root / paths[0]), "content": "text"}
        payload = {"tool_name": name, "tool_input": arguments, "tool_use_id": f"call{next(self.numbers)}"}
        reply = self.harmless(agent.reply, "tool", hook_event_name="PreToolUse", **payload)
        assert reply.get("hookSpecificOutput", {}).get("permissionDecision") != "deny", reply
        agent.tool_call = Tool(kind, set(paths), payload, act)
        self.branches.setdefault(agent.task, set()).add(self.branch)
        self.tell(f"{agent.session} begins a {kind}: {command!a}")

    def advance(self, agent):
        """Send the before event, or make the change, or send the after event."""
        tool = agent.tool_call
        if not agent.in_turn or (tool and tool.is_lost):
            self.prompt(agent)
        elif not tool:
            paths, command, can_write = self.edit(agent.session, agent.task)
            kinds = ["command", "command", *["write"] * 3 * can_write]
            kinds += ["script"] * self.busy().isdisjoint(paths)
            if any(other.kind == "script" and other.paths & set(paths) for other in self.tools()):
                return
            kind = "script" if NOT_UTF8 in command else self.random.choice(kinds)  # no host sends such bytes
            is_young = is_unheld(paths[0]) and self.cells().get(paths[0]) != self.at_first.get(paths[0])
            if kind == "script" and len(paths) == 2 and is_young and "&&" in command:
                return
            self.begin(agent, kind, paths, command, lambda: self.change(agent, paths, command))
            if any(other.paths & set(paths) for other in self.tools(but=agent)):
                self.finish(agent)  # two writes to one file at the very same time cannot be told apart
        elif not tool.is_done:
            self.tell(f"{agent.session} makes the change")
            tool.act()
            tool.is_done = True
            self.doubt_if_shared(agent)
        else:
            self.tell(f"{agent.session} ends its tool")
            self.doubt_if_shared(agent)
            self.harmless(agent.reply, "ran", hook_event_name="PostToolUse", tool_response={}, **tool.payload)
            agent.tool_call = None
            if not all(map(is_unheld, tool.cells)):
                self.branches[agent.task] = {self.branch}

    def change(self, agent, paths, command):
        before = self.cells()
        tracked = subprocess.check_output(["git", "ls-files", "-z"], cwd=self.repo.root)
        self.uncommitted |= set(paths) - set(os.fsdecode(tracked).split("\0"))
        self.once_unheld |= lines_of({path: text for path, text in before.items() if is_unheld(path)})
        self.run_edit(paths, command)
        changed = changes(before, self.cells())
        self.work_of(agent).add(changed)
        agent.tool_call.cells = set(changed)
        if len(paths) == 2:
            self.moved.setdefault((agent.task, before[paths[0]].splitlines()[0]), set()).update(paths)
            if is_unheld(paths[0]) or paths[0] in self.work_of(agent).doubtful:
                self.work_of(agent).doubtful.add(paths[1])

    def work_of(self, agent):
        return self.work[self.branch].setdefault(agent.task, Work())

    def doubt_if_shared(self, agent):
        """While two commands run, a change that neither names may be either's."""
        if agent.tool_call.kind == "script" and any(tool.kind != "write" for tool in self.tools(but=agent)):
            self.work_of(agent).doubtful |= agent.tool_call.cells

    def finish(self, agent):
        while agent.tool_call and not agent.tool_call.is_lost:
            self.advance(agent)

    def call(self, agent):
        """Finish the tool that is running, or else run a whole one."""
        if not agent.in_turn or (agent.tool_call and agent.tool_call.is_lost):
            self.prompt(agent)
        self.advance(agent)
        self.finish(agent)

    def lose_after_event(self, agent):
        while not (agent.tool_call and agent.tool_call.is_done):
            self.advance(agent)
        self.tell(f"{agent.session} loses the after event")
        agent.tool_call.is_lost = True
        if agent.tool_call.kind == "script":
            self.work_of(agent).doubtful |= agent.tool_call.cells

    def end_turn(self, agent):
        self.finish(agent)
        if agent.in_turn and self.random.random() < 0.75:  # else the stop is lost
            self.tell(f"{agent.session} stops")
            self.harmless(agent.stop, self.random.choice(["Changed.", "STATUS: DONE"]))
            agent.tool_call = None
        agent.in_turn = False

    def command(self, agent, command):
        """The agent runs git."""
        self.finish(agent)
        if not agent.in_turn or agent.tool_call:
            self.prompt(agent)
        self.begin(agent, "command", [], command, lambda: self.sh(command))
        self.finish(agent)

    # The user and the teammate

    def user_edits(self, _):
        for agent in self.agents:
            if agent.tool_call and agent.tool_call.kind != "write":
                self.finish(agent)
        paths, command, _ = self.edit("user")
        self.tell(f"the user runs {command!a}")
        self.run_edit(paths, command)

    def either_runs(self, agent, command):
        if by_agent := self.random.random() < 0.5:
            self.command(agent, command)
        else:
            self.tell(f"the user runs {command}")
            self.sh(command)
        return by_agent

    def commit(self, agent):
        self.either_runs(agent, "git add -A && git commit -q --allow-empty -m work")

    def pull(self, agent):
        self.finish(agent)
        self.sh(f"git fetch -q ../project {self.branch} && git checkout -q --detach FETCH_HEAD", self.mate)
        command = f"printf %s {quote(self.text())} > mate{next(self.numbers)}.txt"
        if SHARED not in self.busy():
            command += f" && sed -i 's/^mate: .*/mate: {self.line()}/' {SHARED}"
        self.sh(f"{command} && git add -A && git commit -qm mate --author 'Mate <m@example.com>'", self.mate)
        first = "git add -A && git commit -q --allow-empty -m work && git pull -q --no-edit"
        pulls = ["git pull -q --ff-only --autostash", f"{first} --no-rebase", f"{first} --rebase"]
        self.either_runs(agent, f"{self.random.choice(pulls)} ../mate HEAD")

    def switch(self, agent):
        for each in self.agents:
            self.finish(each)
            if each.tool_call:
                self.prompt(each)
        others = sorted(self.work.keys() - {self.branch})
        if others and self.random.random() < 0.8:
            branch = self.random.choice(others)
            self.repo.commit()
            if self.either_runs(agent, f"git switch -q {branch}"):
                self.branches[agent.task].add(branch)
        else:
            branch = f"branch{next(self.numbers)}"
            self.work[branch] = copy.deepcopy(self.work[self.branch])
            if self.random.random() < 0.5:
                self.repo.commit()
            if self.either_runs(agent, f"git switch -qc {branch}"):
                self.branches[agent.task] = {branch}
        self.branch = branch

    def verify(self, agent):
        noted = Path.home() / "noted"
        noted.unlink(missing_ok=True)
        self.harmless(self.repo.run, "verify", "--task", agent.task, "--check", "lint")
        assert noted.exists()

    # Rollback and undo

    def take_back(self, task, undo, cut=None):
        """Roll *task* back, or undo that, and hold the result against the account."""
        for agent in self.agents:
            if agent.task == task:
                self.finish(agent)
        work, branches = self.rollbacks[task] if undo else (None, self.branches[task])
        work = work or self.work[self.branch].get(task, Work())
        for agent in self.agents:  # the user does not roll back a file that a tool is at
            if agent.tool_call and agent.tool_call.paths & {cell.split(":")[0] for cell in work.edits}:
                self.finish(agent)
        arguments = ["rollback", "--task", task, "--yes", *["--undo"] * undo]
        before = self.cells()
        self.tell(f"{arguments} on {self.branch}")
        preview = [*arguments[:3], *arguments[4:], "--dry-run"]
        if self.branch not in branches or (len(branches) > 1 and self.harmless(self.repo.run, *preview).code):
            refused = self.harmless(self.repo.run, *arguments)
            assert any(f"the branch {branch}," in refused.err for branch in branches - {self.branch}), refused
            return
        if cut:
            plan = self.harmless(Conductor.load(self.repo.root).plan_rollback, task, undo=undo)
            if count := len(plan.restored + plan.removed):
                cut(arguments, self.random.randrange(count))
            if count and not undo and self.random.random() < 0.5:
                cut_short = self.cells()
                assert self.repo.run(*arguments, "--undo").code == 0
                assert self.cells() == before
                self.rollbacks.pop(task, None)
                self.note_rollback(task, cut_short, before)
                return
        result = self.repo.run(*arguments)
        self.tell(ascii(result.out).replace("\\n", "\n"))
        assert result.code == 0, result
        self.judge(task, work, before, self.cells(), undo)
        self.note_rollback(task, before, self.cells())

    def note_rollback(self, task, before, after):
        if changed := changes(before, after):
            self.rollbacks[task] = Work(changed), {self.branch}

    def judge(self, task, work, before, after, undo):
        for cell in sorted(before.keys() | after.keys() | work.edits.keys()):
            was, now = before.get(cell), after.get(cell)
            first, last = work.edits.get(cell, (was, was))
            allowed = [first if was == last and not is_unheld(cell) else was]
            others = [tasks[task] for on, tasks in self.work.items() if task in tasks and on != self.branch]
            forked = any(each.edits.get(cell, (first, last)) != (first, last) for each in others)
            is_doubtful = cell in work.doubtful or (forked and not undo)
            if (is_doubtful or cell in work.broken) and was in (first, last):
                allowed += [old for each, old in work.earlier if each == cell and not is_unheld(cell)]
            if is_doubtful or (was and self.may_be_last_copy(cell, task, work, before)):
                allowed.append(was)
            # What the task deleted on another branch comes back if it was on none, or is gone from both.
            if was is None and (cell in self.uncommitted or self.deleted.count(cell) > 1):
                allowed += [now] * forked
            assert now in allowed, f"{cell!a} was {was!r}; the work took it from {first!r} to {last!r}"
        if not undo:
            assert lines_of(before) - self.written.get(task, set()) <= lines_of(after)

    def may_be_last_copy(self, cell, task, work, cells):
        """Whether the task has moved the file, from a place that it cannot go back to."""
        name = cells[cell].splitlines()[0]
        if places := self.moved.get((task, name), set()) - {cell}:
            places |= {path for path, old in work.earlier if old and name in old.splitlines()} - {cell}
        is_blocked = any(cells.get(path) not in work.edits.get(path, [cells.get(path)]) for path in places)
        is_blocked |= not places.isdisjoint(work.broken | work.doubtful)
        return is_blocked or (bool(places) and name in self.once_unheld)

    def interrupt(self, arguments, files):
        def counted(function):
            def call(*arguments, **options):
                if next(done) == files:
                    raise Killed
                function(*arguments, **options)

            return call

        done = itertools.count()
        self.tell(f"cut short after {files} files")
        with self.monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(restore, "put", counted(restore.put))
            patch.setattr(restore, "remove", counted(restore.remove))
            self.repo.run(*arguments)
            pytest.fail("it got to its end")

    def kill(self, arguments, files):
        self.tell(f"killed after {files} files")
        command = [sys.executable, "-c", KILLED_AT_A_FILE, str(files), *arguments]
        assert subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL

    def some_cut(self):
        return self.random.choice([None, None, self.interrupt])

    def roll_back(self, agent):
        task = self.random.choice([*self.branches, *[agent.task] * (agent.task in self.branches)])
        self.take_back(task, False, self.some_cut())

    def undo(self, _):
        if self.rollbacks:
            self.take_back(self.random.choice(list(self.rollbacks)), True, self.some_cut())

    def step(self):
        weights = {self.advance: 26, self.call: 26, self.user_edits: 12, self.end_turn: 4, self.verify: 1}
        weights |= {self.lose_after_event: 3, self.commit: 3, self.pull: 3, self.switch: 3}
        weights |= {self.roll_back: 7, self.undo: 5}
        [step] = self.random.choices(list(weights), list(weights.values()))
        step(self.random.choice(self.agents))

    def wind_up(self, cut):
        """Roll back every task of this branch, newest first, and then undo it all."""
        for agent in self.agents:
            self.end_turn(agent)
        start, taken = self.cells(), []
        for task in reversed([task for task, branches in self.branches.items() if self.branch in branches]):
            before = self.cells()
            self.take_back(task, False, None if taken else cut)
            taken += [task] * (self.cells() != before)
        for task in reversed(taken):
            self.take_back(task, True, self.some_cut())
        assert self.cells() == start


@pytest.mark.parametrize("seed", SEEDS)
def test_no_content_is_lost_and_nobody_elses_file_changes(repo, monkeypatch, seed):
    monkeypatch.setattr("conductor_md.context.codemap.refresh.refresh_detached", lambda project: None)
    world = World(repo, monkeypatch, seed)
    try:
        for _ in range(STEPS):
            world.step()
        world.wind_up(world.interrupt if seed % 2 else world.kill)
    finally:
        sys.stdout.write("\n".join(world.story))
