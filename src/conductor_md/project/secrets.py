"""Secrets as governance/secrets.md defines them: the files never read and the text never written."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from conductor_md.project.cache import compiled
from conductor_md.project.errors import Problem
from conductor_md.project.markdown import read_layers
from conductor_md.project.paths import matches
from conductor_md.project.root import Project
from conductor_md.project.tables import read_rows


class Secrets(NamedTuple):
    files: list[tuple[list[str], list[str]]]
    patterns: list[tuple[str, list[str], str]]
    problem: Problem | None

    def is_secret_file(self, path: str) -> bool:
        """An exception holds for its own row alone, so a cloned project cannot lift the kit's."""
        name = path.replace("\\", "/").rpartition("/")[2]
        return any(
            matches(path, globs)
            and not any(matches(path if "/" in glob else name, [glob]) for glob in spared)
            for globs, spared in self.files
        )

    def find(self, text: str) -> Iterator[tuple[str, int, int]]:
        """The kind, start and end of each secret in *text*."""
        lowered = text.lower()
        for kind, hints, pattern in self.patterns:
            # Compiling every pattern would cost more than the rest of a hook.
            if not hints or any(hint in lowered for hint in hints):
                for match in re.finditer(pattern, text):
                    yield kind, *match.span(match.lastindex or 0)

    def redact(self, text: str) -> str:
        parts, cursor = [], 0
        for kind, start, end in sorted(self.find(text), key=lambda hit: hit[1]):
            if start >= cursor:
                parts += [text[cursor:start], f"[redacted {kind}]"]
            cursor = max(cursor, end)
        return "".join(parts) + text[cursor:]


def load_secrets(project: Project) -> Secrets:
    value, problem = compiled(project, "secrets", project.layers("governance/secrets.md"), _parse)
    return Secrets(**value, problem=problem)


def _parse(sources: Sequence[Path]) -> dict[str, list[Any]]:
    value: dict[str, list[Any]] = {"files": [], "patterns": []}
    for document in read_layers(sources):
        for row in read_rows(document.sections, ["kind"], ["files", "except", "hints", "pattern"]):
            if files := row.items("files"):
                value["files"].append((files, row.items("except")))
            if pattern := row.text("pattern"):
                try:
                    re.compile(pattern)
                except re.error as error:
                    raise row.error(f"the pattern is no regular expression ({error})", "mend it") from None
                value["patterns"].append((row.text("kind"), [h.lower() for h in row.items("hints")], pattern))
    return value
