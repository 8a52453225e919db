"""A hand-off from one role to the next, as session/HANDOFF.md lays it out."""

from pathlib import Path
from typing import Any

from conductor_md.project.errors import ConductorError, FileError, suggest
from conductor_md.project.markdown import read_document
from conductor_md.project.paths import inside
from conductor_md.project.root import Project
from conductor_md.project.values import violations

_HEADINGS = {
    "state": "state",
    "files": "files",
    "constraints": "constraints",
    "acceptance criteria": "criteria",
}


def read_handoff(path: Path) -> dict[str, Any]:
    """The arguments for `Conductor.hand_off` that a filled-in template holds."""
    document = read_document(path)
    document.check_format()
    found: dict[str, Any] = {"to": str(document.meta.get("to", ""))}
    for section in document.sections:
        if section.level < 2:
            continue
        if (field := _HEADINGS.get(section.title.lower())) is None:
            remedy = suggest(section.title, _HEADINGS)
            raise FileError(path, section.line, f"unknown heading {section.title!r}", remedy)
        if field == "state":
            found[field] = "\n".join(block.text for block in section.blocks if block.kind != "comment")
        else:
            lines = [cell.text for cell in section.bullets() or section.lines() if cell.text.strip(" -*")]
            found[field] = [line.strip("` ") for line in lines] if field == "files" else lines
    for heading, field in _HEADINGS.items():
        if field not in found:
            raise FileError(
                path, 1, f"the hand-off has no {heading!r} section", f"add `## {heading.capitalize()}`"
            )
    return found


def check_handoff(project: Project, data: dict[str, Any]) -> None:
    """Refuse a hand-off that the next role could not act on."""
    faults = [
        f"{key}: {remedy}" if remedy else cause
        for key, cause, remedy in violations(data, project.kit / "session/schemas/handed_off.json")
    ]
    for file in data["files"]:
        if inside(project.root, file) is None or not (project.root / file).exists():
            faults.append(f"files: {file} is not in the project")
    if faults:
        raise ConductorError(f"the hand-off is incomplete: {'; '.join(faults)}")
