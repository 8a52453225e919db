"""Which old failures a task was meant to repair, by the wording in governance/repairs.md."""

import re
from collections.abc import Sequence
from pathlib import Path

from conductor_md.project.cache import Compiled, compiled
from conductor_md.project.markdown import read_layers
from conductor_md.project.root import Project
from conductor_md.project.tables import read_rows
from conductor_md.verify.output.places import Finding

FILE = "governance/repairs.md"
_BY_CHANCE = re.compile(r"0x[0-9a-f]+|[0-9a-f-]{12,}|\S*[/\\]\S*|\d+[.:]\d+")


def load_repairs(project: Project) -> Compiled:
    return compiled(project, "repairs", project.layers(FILE), _parse)


def to_repair(
    project: Project, task: str, check: str, before: Sequence[Finding], old: Sequence[Finding]
) -> list[Finding]:
    """Those of the *old* findings of *check* that count against *task*. *before* are all it had then."""
    phrases = load_repairs(project).value

    def says(wording: str) -> bool:
        name = re.escape(check.removesuffix("s")) + "s?"
        choices = (name.join(map(re.escape, phrase.split("{}"))) for phrase in phrases[wording])
        return bool(re.search(rf"(?<![a-z])(?:{'|'.join(choices)})(?![a-z])", " ".join(task.lower().split())))

    if any(each.is_named_in(task) for each in before):
        return [each for each in old if each.is_named_in(task)]
    if says("check") and len(old) == len(before):
        return list(old)
    causes = {(each.test, _BY_CHANCE.sub("", each.cause)) for each in before}
    altered = [
        each for each in old if each.test and (each.test, _BY_CHANCE.sub("", each.cause)) not in causes
    ]
    return altered if says("fix") else []


def _parse(sources: Sequence[Path]) -> dict[str, list[str]]:
    phrases: dict[str, list[str]] = {"fix": [], "check": []}
    for document in read_layers(sources):
        for row in read_rows(document.sections, ["wording", "phrases"], ["notes"]):
            if (wording := row.text("wording").lower()) not in phrases:
                raise row.error(f"unknown wording {wording!r}", "write fix or check")
            phrases[wording] += map(str.lower, row.items("phrases"))
    return phrases
