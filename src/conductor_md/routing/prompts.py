"""The templates in session/prompts.md."""

import re

from conductor_md.project.markdown import read_document
from conductor_md.project.root import Project


def fill_template(project: Project, title: str, **values: str) -> str:
    """The fenced text under *title*, the project's if it has one, with its braces filled in."""
    sections = (s for path in project.layers("session/prompts.md") for s in read_document(path).sections)
    fences = [b.text for s in sections if s.title.lower() == title for b in s.blocks if b.kind == "fence"]
    text = "\n".join(fences[-1].split("\n")[1:-1])
    return re.sub(r"\{(\w+)\}", lambda field: values.get(field[1], field[0]), text) + "\n"
