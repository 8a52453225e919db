"""A team's choices, kept in the frontmatter of `.conductor/settings.md`."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from conductor_md.project.cache import compiled
from conductor_md.project.errors import ConductorError, Problem
from conductor_md.project.files import write_atomically
from conductor_md.project.markdown import read_document
from conductor_md.project.misplaced import misplaced
from conductor_md.project.root import KIT, Project
from conductor_md.project.values import violations

FILE = "settings.md"
LEVELS = ("automatic", "on-request", "off")
_SCHEMA = KIT / "registry/schemas/settings.json"
_EMPTY = "---\nformat: 1\n---\n"


class Settings(NamedTuple):
    """A name is empty until the user has chosen one. `lines` has the line of each key."""

    profile: str
    domain: str
    scenario: str
    budget: str
    semantic: bool
    level: str
    lines: dict[str, int]
    problem: Problem | None


def load_settings(project: Project) -> Settings:
    sources = project.own(FILE)
    value, problem = compiled(project, "settings", sources, _parse) if sources else (_parse([]), None)
    meta = value["meta"]
    names = (meta.get(key, "") for key in ("profile", "domain", "scenario", "budget"))
    profile, domain, scenario, budget = names
    semantic = meta.get("semantic") in ("on", "true", "yes")
    return Settings(
        profile, domain, scenario, budget, semantic, meta.get("level", LEVELS[0]), value["lines"], problem
    )


def misplaced_settings(path: Path, names: Iterable[str]) -> list[Problem]:
    """The settings typed below the frontmatter. *names* are those of the profiles, domains and scenarios."""
    keys = json.loads(_SCHEMA.read_bytes())["properties"]
    choices = (choice for key in keys.values() for choice in key.get("enum", ()))
    return list(misplaced(read_document(path), keys, {*names, *choices}))


def set_level(project: Project, level: str) -> None:
    """Change the one line, and leave every other byte of the file as it is."""
    path = project.followed(project.home / FILE).resolve()
    if path.exists():
        _parse([path])  # says what is wrong with it
    write_atomically(
        path, with_setting(path.read_bytes().decode() if path.exists() else _EMPTY, "level", level)
    )


def with_setting(text: str, key: str, value: str) -> str:
    """*text* with *key* set in its frontmatter."""
    if not (front := re.match(r"(?sm)\ufeff?---[ \t]*(\r?\n).*?(?=^---)", text)):
        raise ConductorError(f"{FILE} has no frontmatter; put the settings between two lines of `---`")
    head, found = re.subn(rf"(?mi)^{key}[ \t]*:[^\r\n]*", f"{key}: {value}", front[0])
    return (head if found else f"{head}{key}: {value}{front[1]}") + text[front.end() :]


def _parse(sources: Sequence[Path]) -> dict[str, Any]:
    if not sources:
        return {"meta": {}, "lines": {}}
    document = read_document(sources[0])
    document.check_format()
    if not document.meta:
        raise document.error("", "the settings have no frontmatter", "put them between two lines of `---`")
    meta = {k: "-".join(v.lower().split()) if isinstance(v, str) else v for k, v in document.meta.items()}
    for violation in violations(meta, _SCHEMA):
        raise document.error(*violation)
    return {"meta": meta, "lines": document.meta_lines}
