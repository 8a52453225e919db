"""Design notes and decision records: Markdown in .conductor/decisions/, committed for the team."""

import json
import re
import time
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from conductor_md.context.safe import read_all
from conductor_md.project.errors import ConductorError, Problem
from conductor_md.project.paths import inside
from conductor_md.project.root import Project

KINDS = ("decision", "design")
MAX_CHARS = 100_000
_FOLDER = "decisions"
_RETIRED = ("superseded", "deprecated", "rejected")
_SUMMARY_CHARS = 400


class Record(NamedTuple):
    """`id` is the file's stem. `retired` is true when its own `status` takes it out of force."""

    id: str
    kind: str
    title: str
    summary: str
    date: str
    paths: Sequence[str]
    roles: Sequence[str]
    supersedes: Sequence[str]
    retired: bool

    @property
    def file(self) -> str:
        return f".conductor/{_FOLDER}/{self.id}.md"


def load_records(project: Project) -> tuple[list[Record], list[Problem]]:
    paths = [path for path in sorted((project.home / _FOLDER).glob("*.md")) if path.stem.lower() != "readme"]
    values, problems = read_all(project, "records", paths, _parse) if paths else ({}, [])
    return [Record(*value) for value in values.values()], problems


def write_record(project: Project, title: str, body: str, meta: dict[str, object]) -> Path:
    """Write a new record, never over an old one."""
    folder, date = project.home / _FOLDER, time.strftime("%Y-%m-%d")
    if inside(project.root, folder) is None:
        raise ConductorError(f"{folder} leads out of the project; make it a real folder")
    fields = {"format": 1, "date": date} | {key: value for key, value in meta.items() if value}
    front = "".join(
        f"{key}: {json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value}\n"
        for key, value in fields.items()
    )
    slug = "-".join(re.findall(r"[^\W_]+", title.lower()))[:50].rstrip("-") or "note"
    folder.mkdir(parents=True, exist_ok=True)
    paths = (folder / f"{date}-{slug}{f'-{number}' if number > 1 else ''}.md" for number in count(1))
    path = next(path for path in paths if not path.exists() and not path.is_symlink())
    with path.open("x", encoding="utf-8", errors="replace", newline="\n") as file:
        file.write(f"---\n{front}---\n\n# {title}\n\n{body}\n")
    return path


def _parse(text: str, path: Path) -> Record:
    from conductor_md.project.markdown import parse_document, split_list

    document = parse_document(text, path)
    document.check_format()
    meta, sections = document.meta, document.sections
    title = next((section.title for section in sections if section.level == 1), path.stem)
    prose = [(s.title.lower(), b.text) for s in sections for b in s.blocks if b.kind == "text"]
    # In the usual form of a decision record, the context comes before what was decided.
    decided = [text for heading, text in prose if heading.startswith(("decision", "summary", "决定", "决策"))]
    summary = " ".join(" ".join(decided or [text for _, text in prose]).split())
    status = str(meta.get("status") or next((text for heading, text in prose if heading == "status"), ""))
    return Record(
        id=path.stem,
        kind="design" if str(meta.get("kind")).lower() == "design" else "decision",
        title=title,
        summary=summary[:_SUMMARY_CHARS] + ("…" if summary[_SUMMARY_CHARS:] else ""),
        date=str(meta.get("date", ""))[:10],
        paths=split_list(meta.get("paths")),
        roles=split_list(meta.get("roles")),
        supersedes=[record_id(name) for name in split_list(meta.get("supersedes"))],
        retired=status.lower().lstrip("*_ ").startswith(_RETIRED),
    )


def record_id(name: str) -> str:
    """The id in *name*, which may be a record's path."""
    return name.replace("\\", "/").rpartition("/")[2].removesuffix(".md")
