"""A run is killed with SIGKILL, in the middle of every step and after every event, and resumed."""

import os
import signal
import threading

import pytest
from logs import assert_valid_logs
from runner import plays

from conductor_md import Conductor
from conductor_md.cli import main
from conductor_md.runner.api import complete
from conductor_md.session.store import Store

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]
PLAYS = [plays.three_man_team, plays.team, plays.tdd, plays.review_and_fix, plays.relay, plays.pipeline]
# These come before a step's result or its judgement, so a run that always died there would never get on.
SAFE = ("usage_recorded", "files_written", "verified", "run_finished")


@pytest.fixture(autouse=True)
def warm(project, model):
    """The SDK's first call is slow, so it is made here and not in each child."""
    model.script = {"": [["ready"]]}
    complete(Conductor.load(session="warm-up"), "hello")


def child(command, *, die_after_an_event=False):
    if pid := os.fork():
        return pid
    append = Store.append

    def append_and_die(store, session, type, *rest):
        if (event := append(store, session, type, *rest)) and type not in SAFE:
            os.kill(os.getpid(), signal.SIGKILL)
        return event

    try:
        if die_after_an_event:
            Store.append = append_and_die
        os._exit(main([*command, "--with", "api"]))
    finally:
        os._exit(99)


def to_the_end(project, start):
    kills = 0
    for _ in range(80):
        code = os.waitstatus_to_exitcode(os.waitpid(start(), 0)[1])
        kills += code == -signal.SIGKILL
        if code == 4:
            assert project.run("approve").code == 0
        elif code != -signal.SIGKILL:
            return code, kills
    raise AssertionError("the run makes no progress")


def assert_each_go_counted_once(project, model, goes):
    log = Conductor.load().workspace.log
    assert not any(model.script.values())
    assert len([event for event in log.across("step_answered") if event.data["result"]]) == goes
    assert len(log.across("run_started")) == 1
    assert len(log.across("task_started")) == len(log.across("step_started"))
    assert not log.open("task")
    assert_valid_logs(project)


@pytest.mark.parametrize("play", PLAYS)
def test_a_kill_in_the_middle_of_every_step_repeats_no_finished_one(project, model, play):
    command, model.script = play(project)
    goes, hit, pids = sum(map(len, model.script.values())), set(), []
    # With one step at a time, no reply is on its way to a process that dies.
    limit = project.write(".conductor/governance/executors.md", "|Limit|Value|\n|-|-|\n|parallel steps|1|\n")
    plays.accept(project, limit)

    def kill_before_the_last_reply(title, turn):
        go = (title, len(model.script[title]))
        if turn == len(model.script[title][0]) - 1 and go not in hit:
            hit.add(go)
            os.kill(pids[-1], signal.SIGKILL)
            return "drop"
        return None

    def start():
        pids.append(child(command))
        return pids[-1]

    model.before = kill_before_the_last_reply
    assert to_the_end(project, start) == (0, goes)
    assert_each_go_counted_once(project, model, goes)


def test_a_kill_after_every_event_loses_and_repeats_nothing(project, model):
    command, model.script = plays.three_man_team(project)
    goes = sum(map(len, model.script.values()))
    project.run("session", "start")
    code, kills = to_the_end(project, lambda: child(command, die_after_an_event=True))
    assert code == 0 and kills > 5 * goes
    assert_each_go_counted_once(project, model, goes)


def test_the_lock_holds_while_a_run_lives_and_dies_with_it(project, model):
    command, model.script = plays.pipeline(project)
    asked, release = threading.Event(), threading.Event()
    model.before = lambda title, turn: (asked.set(), release.wait(30), "drop")[-1]
    pid = child(command)
    try:
        assert asked.wait(30)
        refused = project.run("run", "tdd", "another task")
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        release.set()
    assert (refused.code, "another run is at work" in refused.err) == (2, True)
    model.before = lambda title, turn: None
    assert project.run("run").code == 0
