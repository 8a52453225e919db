"""Putting Conductor into the hosts' files, and taking it out again.

Taking it out needs no record, except where that would also take something empty that was there before,
such as `"hooks": {}`. `.conductor/hosts.json` keeps those differences, and is committed for teammates.
"""

import json
import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from shutil import which
from typing import Any

from conductor_md.hosts import HOSTS
from conductor_md.hosts.base import Host
from conductor_md.install import changes, host_settings, jsontext
from conductor_md.install.changes import Draft, Edit, patch_between, patched
from conductor_md.install.launcher import WINDOWS_LAUNCHER, launcher_text
from conductor_md.project.errors import ConductorError, FileError, suggest
from conductor_md.project.files import read_text
from conductor_md.project.root import LAUNCHER, Project

RECORD = ".conductor/hosts.json"
MAX_BLOCK_BYTES = 1900


def named_hosts(names: Iterable[str]) -> list[Host]:
    aliases = {alias: host.name for host in HOSTS.values() for alias in host.aliases}
    names = [aliases.get(name, name) for name in ",".join(names).lower().replace(",", " ").split()]
    for name in set(names) - set(HOSTS):
        raise ConductorError(f"unknown host {name!r}; {suggest(name, HOSTS)}")
    return [host for host in HOSTS.values() if host.name in names]


def installed_hosts(project: Project) -> list[Host]:
    return [host for host in HOSTS.values() if host.name in _record(project)["hosts"]]


def detected_hosts(project: Project) -> list[Host]:
    """The hosts that have left files in the project or run this command; else those on the PATH."""
    used = [
        host
        for host in HOSTS.values()
        if any(os.path.lexists(project.root / sign) for sign in host.signs)
        or any(name in os.environ for name in host.variables)
    ]
    if not used and (project.root / "AGENTS.md").exists():
        used = [host for host in HOSTS.values() if host.name == "codex" or which(host.name)]
    return used or [host for host in HOSTS.values() if which(host.name)] or [HOSTS["claude"]]


def install(draft: Draft, project: Project, hosts: Iterable[Host]) -> None:
    """Add to *draft* whatever *hosts* still lack."""
    record, prefix = _record(project), prefix_of(project)
    body = read_text(project.layers("session/instructions.md")[-1])
    if len(body.encode()) > MAX_BLOCK_BYTES:
        raise FileError(".conductor/session/instructions.md", 1, f"it has over {MAX_BLOCK_BYTES:,} bytes")
    draft.edit(LAUNCHER, launcher_text)
    draft.create(f"{LAUNCHER}.cmd", WINDOWS_LAUNCHER)
    draft.create(".conductor/.gitattributes", "/conductor text eol=lf\n")
    for host in hosts:
        edits: list[tuple[str, Edit]] = []
        file = instruction_file(project.root, host)
        if host.read_list and file == host.instructions:
            edits.append((host.read_list, partial(_with_read, file=file)))
        edits.append((file, partial(_with_instructions, header=host.header, body=body)))
        if host.hooks:
            edits.append(
                (host.hooks.file, _json_edit(partial(host_settings.with_hooks, host=host, prefix=prefix)))
            )
        if host.mcp:
            name = host.mcp.file + "c" * (project.root / f"{host.mcp.file}c").exists()
            edits.append(
                (name, _json_edit(partial(host_settings.with_server, host=host, prefix=prefix), lenient=True))
            )
        for name, edit in edits:
            _edit_reversibly(draft, record, name, edit)
        record["hosts"] = sorted({*record["hosts"], host.name})
    text = json.dumps(record, indent=2) + "\n"
    draft.edit(
        RECORD, lambda old: old if old and json.loads(old.lstrip("\ufeff")) == json.loads(text) else text
    )


def uninstall(draft: Draft, project: Project) -> frozenset[str]:
    """Add to *draft* the removal of all that `install` added. Returns the folders that were there before."""
    try:
        record = _record(project)
    except FileError as error:
        draft.problems.append(error.problem._replace(remedy="going on without it", severity="warning"))
        record = _record(None)
    for name in dict.fromkeys([*record["files"], *_known_files()]):
        if _mentions_conductor(project.root / name):
            draft.edit(name, partial(_restored, name=name, note=record["files"].get(name)))
    if not any(problem.severity == "error" for problem in draft.problems):  # a hook that is left needs them
        for name in (LAUNCHER, f"{LAUNCHER}.cmd", RECORD):
            if not (project.root / name).is_symlink():
                draft.edit(name, lambda _old: None)
    return frozenset(record["folders"])


def instruction_file(root: Path, host: Host) -> str:
    """The file that *host* loads by itself."""
    reads = (*host.reads, *(_listed_files(root / host.read_list) if host.read_list else ()))
    return next((name for name in reads if os.path.lexists(root / name)), host.instructions)


def _edit_reversibly(draft: Draft, record: dict[str, Any], name: str, edit: Edit) -> None:
    change = draft.edit(name, edit)
    if change is None or change.after is None or change.after == change.before:
        return
    if change.before is None:
        folder = next(folder for folder in Path(change.path).parents if (draft.root / folder).exists())
        if folder.name and not any((draft.root / folder).iterdir()):
            record["folders"] = sorted({*record["folders"], folder.as_posix()})
    elif _stripped(change.before, name) == change.before:  # else an earlier run has noted it
        left = _stripped(change.after, name)
        if left != change.before or _is_bare(left, name) or name not in _known_files():
            note = {"seal": _seal(left), "patch": patch_between(left, change.before)}
            record["files"] |= dict.fromkeys((name, change.path), note)


def _known_files() -> list[str]:
    names = [host.read_list for host in HOSTS.values() if host.read_list]
    for host in HOSTS.values():
        names += [host.instructions, *host.reads, *([host.hooks.file] if host.hooks else [])]
        names += [host.mcp.file, f"{host.mcp.file}c"] if host.mcp else []
    return names


def _restored(text: str | None, name: str, note: dict[str, Any] | None) -> str | None:
    if text is None or (left := _stripped(text, name)) == text:
        return text
    if note and note["seal"] == _seal(left):
        return patched(left, note["patch"])
    if note and note["seal"] == _seal(plain := left.replace("\r\n", "\n")):  # git has converted the line ends
        return patched(plain, note["patch"]).replace("\n", "\r\n")
    return None if _is_bare(left, name) else left


def _stripped(text: str, name: str) -> str:
    if _is_json(name):
        return host_settings.without_entries(text) if text.strip("\ufeff \t\r\n") else text
    return changes.without_block(text, changes.YAML if name.endswith(".yml") else changes.MARKDOWN)


def _is_bare(text: str, name: str) -> bool:
    """Whether *text* is no more than what a new file starts with."""
    starts = (
        [host_settings.NEW]
        if _is_json(name)
        else [h.header for h in HOSTS.values() if h.instructions == name]
    )
    return "".join(text.split()) in ("", *("".join(start.split()) for start in starts))


def _is_json(name: str) -> bool:
    return name.endswith((".json", ".jsonc"))


def _seal(text: str) -> str:
    return changes.seal(repr(text))


def _json_edit(change: "partial[str]", *, lenient: bool = False) -> Edit:
    def edit(text: str | None) -> str:
        text = text if text and text.strip("\ufeff \t\r\n") else host_settings.NEW
        jsontext.parse(text, trailing_commas=lenient)
        return change(text)

    return edit


def _with_instructions(text: str | None, header: str, body: str) -> str:
    return changes.with_block(header if text is None else text, body)


def _with_read(text: str | None, file: str) -> str:
    import yaml

    try:
        reads = (yaml.safe_load(text or "") or {}).get("read")
        if reads is None:
            text = changes.with_block(text or "", f"read: [{file}]", changes.YAML)
            reads = yaml.safe_load(text)["read"]
    except (yaml.YAMLError, AttributeError):
        raise ValueError("this is not a YAML mapping in block style") from None
    if file not in (reads if isinstance(reads, list) else [reads]):
        raise ValueError(f"its `read` names no Markdown file of the project: add {file} to it")
    return text or ""


def _listed_files(config: Path) -> list[str]:
    import yaml

    try:
        reads = yaml.safe_load(read_text(config))["read"]
        return [
            name
            for name in ([reads] if isinstance(reads, str) else reads)
            if name.endswith(".md") and not os.path.isabs(name)
        ]
    except (FileError, yaml.YAMLError, LookupError, TypeError, AttributeError):
        return []


def _mentions_conductor(path: Path) -> bool:
    try:
        return path.is_file() and any(
            mark in path.read_bytes() for mark in (LAUNCHER.encode(), b" conductor:")
        )
    except OSError:
        return True


def prefix_of(project: Project) -> str:
    """The path from the top of the worktree to the project."""
    top = next(
        (folder for folder in (project.root, *project.root.parents) if (folder / ".git").exists()), None
    )
    prefix = f"{project.root.relative_to(top).as_posix()}/" if top and top != project.root else ""
    if any(letter in prefix for letter in "'\"$`%\\"):
        raise ConductorError(
            f"a hook command cannot name the folder {prefix}; set up the repository's root instead"
        )
    return prefix


def _record(project: Project | None) -> dict[str, Any]:
    empty: dict[str, Any] = {"v": 1, "hosts": [], "files": {}, "folders": []}
    if project is None or not (project.root / RECORD).exists():
        return empty
    try:
        record = json.loads(read_text(project.root / RECORD))
        valid = all(type(record[key]) is type(value) for key, value in empty.items())
        valid = valid and all(
            note["seal"] and patched("", note["patch"]) is not None for note in record["files"].values()
        )
    except (ValueError, LookupError, TypeError):
        valid = False
    if not valid or record["v"] != 1:
        raise FileError(RECORD, 1, "this is not a record that this release can read", "upgrade, or delete it")
    return dict(record)
