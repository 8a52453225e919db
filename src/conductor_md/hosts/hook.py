"""`conductor hook HOST EVENT`: one JSON payload in, at most one JSON reply out.

Hosts read exit codes in different ways, so this exits 0 whatever happens. The one exception is 2 with
a reason on stderr, which every host obeys, to stop a tool when Conductor fails under a strict profile.
"""

import json
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from conductor_md.hosts.dialects import DIALECTS, Dialect, Json, Reply, caller
from conductor_md.hosts.payloads import Call, read_call
from conductor_md.hosts.traces import Traces
from conductor_md.project.errors import ConductorError
from conductor_md.project.root import Project

EVENTS = ("start", "prompt", "tool", "ran", "compact", "stop")
MAX_BYTES = 50_000_000
REPLAY_SECONDS = 2


class _Brief(Project):
    """A project for one event, which checks each of its local folders only once."""

    @cached_property
    def _checked(self) -> dict[str, Path]:
        return {}

    @cached_property
    def home(self) -> Path:
        return super().home

    def local_dir(self, name: str) -> Path:
        if name not in self._checked:
            self._checked[name] = super().local_dir(name)
        return self._checked[name]


def main(arguments: Sequence[str]) -> int:
    if len(arguments) != 2 or arguments[0] not in DIALECTS or arguments[1] not in EVENTS:
        usage = f"usage: conductor hook {{{','.join(DIALECTS)}}} {{{','.join(EVENTS)}}}"
        print(usage, file=sys.stderr)
        return 2 if len(arguments) != 2 else 0  # a teammate's newer release may know more hosts
    named, event = arguments
    dialect, call = DIALECTS[named], None
    try:
        payload = _read_payload()
        dialect, call = caller(named, payload), read_call(payload)
        call = call._replace(transcript=call.transcript or dialect.transcript(call.session))
        project = _project(call)
        reply = _answer(_Brief(*project), named, dialect, event, call, payload) if project else Reply()
    except Exception as error:  # noqa: BLE001 - a crash would block one host and pass unseen in another
        cause = str(error) if isinstance(error, ConductorError) else f"{type(error).__name__}: {error}"
        warning = f"[Conductor] failed: {cause[:500]}. Run `conductor doctor`."
        if event == "tool" and _must_stop(call):
            print(f"{warning} Until then, this profile stops tools that change things.", file=sys.stderr)
            return 2
        print(warning, file=sys.stderr)
        reply = Reply("" if event == "tool" else f"Tell the user: {warning}", warning)
    if answer := dialect.render(event, reply if event in dialect.injects else reply._replace(context="")):
        print(json.dumps(answer))
    return 0


def _read_payload() -> Json:
    data = sys.stdin.buffer.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ConductorError(f"the host's payload has over {MAX_BYTES:,} bytes")
    with suppress(ValueError):
        if isinstance(payload := json.loads(data.decode("utf-8-sig", "replace")), dict):
            return payload
    raise ConductorError("the host's payload is not a JSON object")


def _project(call: Call | None) -> Project | None:
    """The project whose hook this is, or its worktree that the agent is in. No `cd` lifts a gate."""
    own = Project.find()
    visited = Project.find(call.cwd) if call and os.path.isdir(call.cwd) else own
    if not own.home.is_dir():
        return visited if visited.home.is_dir() else None
    if visited != own and visited.home.is_dir():
        from conductor_md.hosts.launcher import common_git_dir

        if (shared := common_git_dir(visited)) and shared == common_git_dir(own):
            return visited
    return own


def _answer(project: Project, named: str, dialect: Dialect, event: str, call: Call, payload: Json) -> Reply:
    traces, host = Traces(project), dialect.name
    borrowed = named == "claude" != host
    if borrowed and (traces.fired(host, "prompt") or (0, None))[1] == call.session:
        return Reply()  # this host's own hooks are at work in this session
    if os.environ.get("CONDUCTOR_TASK"):  # a workflow's step: its runner starts, meters and ends the task
        if event not in ("tool", "ran"):
            return Reply()
        call = call._replace(session=os.environ.get("CONDUCTOR_SESSION", ""), transcript="")
    if event == "prompt" and dialect.replays_stop and _replays_stop(project, host, call):
        return Reply()
    handle = {"tool": _before_tool, "ran": _after_tool}.get(event) or partial(_in_turn, event)
    reply = handle(project, dialect, call, payload)
    traces.mark_fired(host, event, "" if borrowed else call.session)
    return reply


def _before_tool(project: Project, dialect: Dialect, call: Call, payload: Json) -> Reply:
    if not (call.command or call.writes or call.relays):
        return Reply()
    from conductor_md.hosts.guarding import Guarding

    with Guarding.opened(project, dialect, call.session) as conductor:
        reply, request = conductor.before_tool(call, can_ask=dialect.asks(payload))
    if reply.ask and request:
        Traces(project).mark_asked(call, request)
    return reply


def _after_tool(project: Project, dialect: Dialect, call: Call, payload: Json) -> Reply:
    request, result = Traces(project).take_asked(call), payload.get("toolResult") or {}
    if request and result.get("resultType", "success") == "success":
        from conductor_md.hosts.guarding import Guarding

        with Guarding.opened(project, dialect, call.session) as conductor:
            conductor.approved_in_host(request, call)
    if (payload.get("hook_event_name"), payload.get("tool_name")) == ("PostToolUse", "ExitPlanMode"):
        from conductor_md.hosts.guarding import Guarding

        with Guarding.opened(project, dialect, call.session) as conductor:
            conductor.plan_accepted_in_host()
    return Reply()


def _in_turn(event: str, project: Project, dialect: Dialect, call: Call, payload: Json) -> Reply:
    from conductor_md.hosts.turns import Turns

    with Turns.opened(project, dialect, call.session) as conductor:
        if event == "prompt":
            return conductor.on_prompt(call)
        if event == "stop":
            return conductor.on_stop(call)
        if payload.get("initialPrompt") or payload.get("initial_prompt"):  # its hook runs beside this one
            return conductor.greet()
        return conductor.on_start(restore=event == "start")


def _replays_stop(project: Project, host: str, call: Call) -> bool:
    """Whether this prompt is the reason that another tool's stop hook gave. Only its timing shows that."""
    ended, session = Traces(project).fired(host, "stop") or (0, "")
    if session not in (call.session, "") or time.time() - ended > REPLAY_SECONDS:
        return False
    from conductor_md.hosts.settings import has_foreign_stop_hook

    return has_foreign_stop_hook(project.root, host)


def _must_stop(call: Call | None) -> bool:
    """Whether the profile stops this tool when Conductor fails. Each step may be what is broken."""
    project = _project(call)
    if project is None or (call and not (call.command or call.writes)):
        return False
    with suppress(Exception):
        from conductor_md.governance.commands import inspect_command, load_command_policy

        if (
            call
            and not call.writes
            and not inspect_command(call.command, load_command_policy(project)).changes
        ):
            return False
    with suppress(Exception):
        from conductor_md.governance.policy import load_rules
        from conductor_md.project.settings import load_settings

        return load_rules(project, load_settings(project)).stop_on_error
    with suppress(OSError):
        lines = (project.home / "settings.md").read_bytes().lower().splitlines()
        return any(line.startswith(b"profile") and b"strict" in line for line in lines)
    return False
