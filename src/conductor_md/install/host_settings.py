"""Conductor's entries in the hosts' JSON settings."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from conductor_md.hosts import HOSTS
from conductor_md.hosts.base import HookCommand, Host
from conductor_md.install import jsontext
from conductor_md.install.launcher import portable_command, portable_words, posix_command
from conductor_md.project.errors import FileError
from conductor_md.project.files import read_text
from conductor_md.project.root import LAUNCHER

NEW = "{}\n"
# A first prompt may build an index, a first change takes a checkpoint, and a stop runs the cheap checks.
SECONDS = {"stop": 600, "prompt": 120, "tool": 120}
_MCP_KEYS = tuple(dict.fromkeys(host.mcp.key for host in HOSTS.values() if host.mcp))


class ShapeError(ValueError):
    """Valid JSON, but not what the host reads."""


def with_hooks(text: str, host: Host, prefix: str) -> str:
    """*text* with a handler for each event that has none of Conductor's. *prefix* leads to the project."""
    assert host.hooks is not None
    if host.hooks.versioned and "version" not in _holder(text, [], dict):
        text = jsontext.add(text, [], "version", 1)
    text = _ensured(text, [], "hooks", {})
    for name, event in host.hooks.events.items():
        text = _ensured(text, ["hooks"], name, [])
        if not _is_ours(_holder(text, ["hooks", name], list)):
            arguments = ["hook", host.name, event]
            posix, portable = partial(posix_command, arguments), portable_command(arguments, prefix)
            command = HookCommand(name, posix, portable, SECONDS.get(event, 30))
            text = jsontext.add(text, ["hooks", name], None, host.hooks.entry(command))
    return text


def with_server(text: str, host: Host, prefix: str) -> str:
    assert host.mcp is not None
    entry = host.mcp.entry(portable_words(["mcp"], prefix))
    return _ensured(_ensured(text, [], host.mcp.key, {}), [host.mcp.key], "conductor", entry)


def without_entries(text: str) -> str:
    """*text* less Conductor's handlers and server, and less whatever held nothing else."""
    while route := next(_entries(jsontext.parse(text, trailing_commas=True).value), None):
        root = jsontext.parse(text, trailing_commas=True)
        while len(route) > 1 and (holder := root.at(route[:-1])) and _holds_one(text, holder):
            route = route[:-1]
        text = jsontext.remove(text, route)
        if jsontext.parse(text, trailing_commas=True).value == {"version": 1}:
            text = jsontext.remove(text, ["version"])
    return text


def missing_hooks(root: Path, host: Host) -> list[str]:
    """The host's events that have no handler of Conductor's."""
    assert host.hooks is not None
    hooks = read_settings(root / host.hooks.file).get("hooks")
    return [name for name in host.hooks.events if not (isinstance(hooks, dict) and _is_ours(hooks.get(name)))]


def has_foreign_stop_hook(root: Path, name: str) -> bool:
    """Whether the project has a stop hook that is not Conductor's, in a file that the host *name* runs."""
    hooks = HOSTS[name].hooks
    assert hooks is not None
    stops = {
        event.lower()
        for h in HOSTS.values()
        if h.hooks
        for event, ours in h.hooks.events.items()
        if ours == "stop"
    }
    return any(
        event.lower() in stops and not _is_ours(handler)
        for pattern in (hooks.file, *hooks.also_runs)
        for file in root.glob(pattern)
        for (_, event, *_), handler in _handlers(read_settings(file))
    )


def read_settings(path: Path) -> dict[str, Any]:
    """Empty if the file is missing or malformed."""
    with suppress(FileError, ValueError):
        return dict(_holder(read_text(path), [], dict))
    return {}


def _holder(text: str, route: jsontext.Route, kind: type) -> Any:
    node = jsontext.parse(text, trailing_commas=True).at(route)
    if node is None or not isinstance(node.value, kind):
        name = ".".join(map(str, route)) or "the file"
        raise ShapeError(f"{name} is not a JSON {'object' if kind is dict else 'array'}")
    return node.value


def _ensured(text: str, route: jsontext.Route, key: str, value: object) -> str:
    return text if key in _holder(text, route, dict) else jsontext.add(text, route, key, value)


def _is_ours(value: object) -> bool:
    return LAUNCHER in json.dumps(value)


def _handlers(settings: dict[str, Any]) -> Iterator[tuple[list[Any], object]]:
    hooks = settings.get("hooks")
    for name, entries in hooks.items() if isinstance(hooks, dict) else ():
        for number, entry in enumerate(entries if isinstance(entries, list) else ()):
            if isinstance(entry, dict) and isinstance(entry.get("hooks"), list):
                yield from ((["hooks", name, number, "hooks", n], h) for n, h in enumerate(entry["hooks"]))
            else:
                yield ["hooks", name, number], entry


def _entries(settings: Any) -> Iterator[list[Any]]:
    if isinstance(settings, dict):
        yield from (route for route, handler in _handlers(settings) if _is_ours(handler))
        for key in _MCP_KEYS:
            if isinstance(settings.get(key), dict) and _is_ours(settings[key].get("conductor")):
                yield [key, "conductor"]


def _holds_one(text: str, holder: jsontext.Node) -> bool:
    """Whether *holder* has one member and no comment. A matcher means nothing without its handlers."""
    members = [
        member for key, member in holder.members.items() if key != "matcher" or "hooks" not in holder.members
    ]
    around = text[holder.start : members[0].first] + text[members[0].end : holder.end]
    return len(members) == 1 and "//" not in around and "/*" not in around
