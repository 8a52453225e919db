"""What each host enforces, what it is only advised of, and whether its hooks have really fired."""

import subprocess
from contextlib import suppress
from typing import NamedTuple

from conductor_md.conductor.base import Options
from conductor_md.hosts import install, launcher, settings
from conductor_md.hosts.dialects import DIALECTS
from conductor_md.hosts.hook import EVENTS
from conductor_md.hosts.hosted import Hosted
from conductor_md.hosts.table import HOSTS, Host
from conductor_md.hosts.traces import Traces
from conductor_md.project.errors import ConductorError
from conductor_md.project.root import Project
from conductor_md.session.events import timestamp

_GATES = ["commands", "protected files", "authority"]


class HostReport(NamedTuple):
    """`fired` has the last time of each event that has fired in this worktree."""

    host: str
    enforced: list[str]
    advised: list[str]
    approval: str
    fired: dict[str, str]
    problems: list[str]
    next_step: str


class Report(NamedTuple):
    paused: bool
    hosts: list[HostReport]
    not_set_up: list[str]
    problems: list[str]


def examine(project: Project) -> Report:
    if not (hosts := install.installed_hosts(project)):
        return Report(False, [], list(HOSTS), ["this project is not set up; run `conductor init`"])
    problems, paused, enforces_budget = _launcher_problems(project), False, False
    working = not problems
    try:
        from conductor_md.conductor.api import Conductor

        conductor = Conductor(project, Options())
        problems += map(str, conductor._policy_problems())
        broken = conductor._tables(strict=False).rule_problems
        problems += map(str, filter(None, [*broken, conductor._command_policy.problem]))
        enforces_budget = conductor.status().budget_enforced
        paused = Hosted(project, Options()).is_paused()
    except ConductorError as error:
        problems.append(str(error))
    reports = [
        _report(project, host, name, live=working and not paused, budget=enforces_budget)
        for host in hosts
        for name in ([host.name, "vscode"] if host.name == "copilot" else [host.name])
    ]
    return Report(paused, reports, [name for name, host in HOSTS.items() if host not in hosts], problems)


def _report(project: Project, host: Host, name: str, *, live: bool, budget: bool) -> HostReport:
    problems, dialect, root = _host_problems(project, host), DIALECTS.get(name), project.root
    events = set()
    if host.hooks and live and not _disabled(project, host):
        missing = {host.hooks.events[event] for event in settings.missing_hooks(root, host)}
        events = set(host.hooks.events.values()) - missing
    able = dict.fromkeys(_GATES, "tool" in events)
    able["budget"] = "tool" in events and budget and host.usage and name == host.name
    able["routing"] = "prompt" in events and dialect is not None and "prompt" in dialect.injects
    able["recording"] = {"prompt", "stop"} <= events
    ways = ["its own prompt"] * bool(dialect and "ran" in events) + ["the chat"] * ("prompt" in events)
    ways += ["an MCP prompt"] * bool(host.mcp and name != "copilot") + ["a terminal"]
    times = {event: Traces(project).fired(name, event) for event in EVENTS}
    fired = {event: timestamp(found[0])[:19] + "Z" for event, found in times.items() if found}
    enforced, advised = ([what for what, does in able.items() if does is wanted] for wanted in (True, False))
    next_step = host.next_step if host.hooks and not fired else ""
    return HostReport(
        name, enforced, advised, ", ".join(ways), fired, problems * (name == host.name), next_step
    )


def _host_problems(project: Project, host: Host) -> list[str]:
    problems, text = [], b""
    file = install.instruction_file(project.root, host)
    with suppress(OSError):
        text = (project.root / file).read_bytes() if (project.root / file).is_file() else b""
    if b"conductor:begin" not in text:
        problems.append(f"{file} lacks Conductor's instructions; run `conductor init`")
    if host.hooks and (missing := settings.missing_hooks(project.root, host)):
        problems.append(f"{host.hooks.file} is malformed or lacks {', '.join(missing)}; run `conductor init`")
    if disabled := _disabled(project, host):
        problems.append(f"{disabled} turns hooks off")
    return problems


def _disabled(project: Project, host: Host) -> str | None:
    """The project's file that turns the host's hooks off."""
    for file in (host.hooks.file, host.hooks.file.replace(".json", ".local.json")) if host.hooks else ():
        found = settings.read_settings(project.root / file)
        switch = found.get("hooksConfig")
        if found.get("disableAllHooks") or (isinstance(switch, dict) and switch.get("enabled") is False):
            return file
    return None


def _launcher_problems(project: Project) -> list[str]:
    """Start the launcher as a hook would, unless it is not the one that this release writes."""
    script = project.root / launcher.LAUNCHER
    if not script.is_file():
        return [f"{launcher.LAUNCHER} is missing; run `conductor init`"]
    if script.read_bytes() != launcher.launcher_text(None).encode():
        return [f"{launcher.LAUNCHER} is not this release's; delete it and run `conductor init`"]
    command = launcher.portable_words(["--version"], install.prefix_of(project))
    with suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(command, cwd=project.root, capture_output=True, timeout=60)
        if done.stdout.startswith(b"conductor-md"):
            return []
    return ["the hooks cannot start Conductor on this machine; run `conductor init`"]
