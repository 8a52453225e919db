"""Fixed sentences for an agent, from a Markdown file in session/."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from conductor_md.project.cache import compiled
from conductor_md.project.errors import FileError, suggest
from conductor_md.project.markdown import read_layers
from conductor_md.project.root import Project

RETIRED = "no longer used"


class Wording:
    def __init__(self, project: Project, file: str, **usual: str) -> None:
        """*usual* fills the same braces in every piece, as the agent's command does `{conductor}`."""
        sources = project.layers(f"session/{file}.md")
        self.pieces, self.problem = compiled(project, f"wording-{file}", sources, _parse)
        self._usual = {"conductor": command_name(), **usual}
        self._lists: dict[str, list[str]] = {}

    def __call__(self, piece: str, **values: str) -> str:
        known = self._usual | values
        return re.sub(r"\{(\w+)\}", lambda field: known.get(field[1], field[0]), self.pieces[piece])

    def words(self, piece: str) -> list[str]:
        """A piece that is a comma-separated list, in lower case."""
        if piece not in self._lists:
            self._lists[piece] = _listed(self.pieces[piece])
        return self._lists[piece]


def command_name() -> str:
    """How an agent's shell starts this Conductor."""
    return os.environ.get("CONDUCTOR_COMMAND", "conductor")


def _listed(text: str) -> list[str]:
    return [word.strip() for word in text.lower().split(",") if word.strip()]


def _parse(sources: Sequence[Path]) -> dict[str, str]:
    pieces: dict[str, str] = {}
    for layer, document in enumerate(read_layers(sources)):
        for section in (section for section in document.sections if section.level > 1):
            title = section.title.lower()
            if layer and title not in pieces and title not in _listed(pieces.get(RETIRED, "")):
                raise FileError(document.path, section.line, "no such piece", suggest(title, pieces))
            pieces[title] = "\n\n".join(block.text for block in section.blocks if block.kind != "comment")
    return pieces
