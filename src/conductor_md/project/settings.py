"""A team's choices, kept in the frontmatter of `.conductor/settings.md`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from conductor_md.project.cache import compiled
from conductor_md.project.errors import Problem
from conductor_md.project.root import KIT, Project

FILE = "settings.md"


class Settings(NamedTuple):
    """A name is empty until the user has chosen one. `lines` has the line of each key."""

    profile: str
    domain: str
    scenario: str
    budget: str
    semantic: bool
    lines: dict[str, int]
    problem: Problem | None


def load_settings(project: Project) -> Settings:
    path = project.home / FILE
    value, problem = compiled(project, "settings", [path], _parse) if path.exists() else (_parse([]), None)
    meta = value["meta"]
    names = (meta.get(key, "") for key in ("profile", "domain", "scenario", "budget"))
    profile, domain, scenario, budget = names
    semantic = meta.get("semantic") in ("on", "true", "yes")
    return Settings(profile, domain, scenario, budget, semantic, value["lines"], problem)


def _parse(sources: Sequence[Path]) -> dict[str, Any]:
    if not sources:
        return {"meta": {}, "lines": {}}
    from conductor_md.project.markdown import read_document
    from conductor_md.project.schema import violations

    document = read_document(sources[0])
    document.check_format()
    if not document.meta:
        raise document.error("", "the settings have no frontmatter", "put them between two lines of `---`")
    meta = {k: "-".join(v.lower().split()) if isinstance(v, str) else v for k, v in document.meta.items()}
    for violation in violations(meta, KIT / "registry/schemas/settings.json"):
        raise document.error(*violation)
    return {"meta": meta, "lines": document.meta_lines}
