"""Earlier decisions and outcomes, and which of them bear on a task.

They come from the logs, and from the records that a team commits in .conductor/decisions/.
"""

import json
import re
import time
from collections.abc import Collection, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from conductor_md.context.knowledge import read_all
from conductor_md.project.errors import ConductorError, Problem
from conductor_md.project.markdown import parse_document, split_list
from conductor_md.project.paths import inside, matches
from conductor_md.project.root import Project
from conductor_md.project.words import relevance, subject, terms
from conductor_md.session.log import Log

MOST = 5
_MOST_OUTCOMES = 3
_RECENT_TASKS = 200
_CANDIDATES = 20
_LINE_CHARS = 500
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


class Memory(NamedTuple):
    """`line` is what an agent is told; `text` is what a task is compared with."""

    id: str
    at: str
    line: str
    text: str
    paths: Sequence[str]
    roles: Sequence[str]
    is_decision: bool = True


def decisions(log: Log, records: Sequence[Record]) -> tuple[list[Memory], set[str]]:
    """Every decision, from the logs and the records, and the ids of those that are out of force."""
    found = []
    retired = {id for record in records for id in record.supersedes} | {r.id for r in records if r.retired}
    for event in log.across("decision_recorded"):
        data = event.data
        retired.update(data["supersedes"])
        text = data["text"] + (f" Why: {data['why']}" if data.get("why") else "")
        line = f"Decision {data['id']} ({event.at[:10]}): {text}"
        roles = [data["role"]] if data.get("role") else []
        found.append(Memory(data["id"], event.at, line, text, data.get("paths") or (), roles))
    for record in records:
        line = f"{record.kind.title()} {record.file}: {record.title}. {record.summary}"
        text = f"{record.title} {record.summary}"
        found.append(Memory(record.id, record.date, line, text, record.paths, record.roles))
    return found, retired


def recall(
    log: Log,
    records: Sequence[Record],
    task: str,
    files: Sequence[str],
    roles: Collection[str],
    seen: str = "",
) -> list[str]:
    """A line for each of the few memories that share words or files with the task, most relevant first.

    The outcomes of the session *seen* are left out.
    """
    wanted = subject(task)
    # Stemming every memory would be too slow for a prompt, so fragments pick the candidates.
    # A stem may end in a letter that the word lacks, as "retri" does.
    fragments = sorted({term[:-1] if len(term) > 3 else term for term in wanted})[:40]
    found, retired = decisions(log, records)
    found = [memory for memory in found if memory.id not in retired]
    found += _outcomes(log, [*fragments, *files[:10]], seen)
    touching = {memory.id for memory in found if _touches(memory, files)}

    def promise(memory: Memory) -> tuple[int, bool, str]:
        hits = sum(map(memory.text.lower().__contains__, fragments))
        return hits + 2 * (memory.id in touching), memory.is_decision, memory.at

    near = [memory for memory in sorted(found, key=promise, reverse=True)[:_CANDIDATES] if promise(memory)[0]]
    words = relevance(wanted, [terms(memory.text[:1000]) for memory in near])
    scores = [
        _score(m, shared, m.id in touching, files, roles) for m, shared in zip(near, words, strict=True)
    ]
    best = [near[at] for at in sorted(range(len(near)), key=lambda at: -scores[at]) if scores[at]]
    surplus = [memory for memory in best if not memory.is_decision][_MOST_OUTCOMES:]
    lines = (" ".join(memory.line.split())[:_LINE_CHARS] for memory in best if memory not in surplus)
    return list(dict.fromkeys(lines))[:MOST]


def _score(
    memory: Memory, words: float, touches: bool, files: Sequence[str], roles: Collection[str]
) -> float:
    """0 for a memory that stays out. One about other files, or for another role, must share more words."""
    same_role = bool(
        {role.rpartition("/")[2] for role in roles} & {r.rpartition("/")[2] for r in memory.roles}
    )
    elsewhere = bool(files and memory.paths) + bool(roles and memory.roles and not same_role)
    if not touches and words < (0.5 if memory.is_decision else 0.75) + 0.55 * elsewhere:
        return 0
    return words + 1.5 * touches + 0.3 * same_role + 0.5 * memory.is_decision


def _touches(memory: Memory, files: Sequence[str]) -> bool:
    if not memory.is_decision:
        return any(file in memory.paths for file in files)
    return any(matches(file, memory.paths) for file in files)


def _outcomes(log: Log, fragments: Sequence[str], seen: str) -> Iterator[Memory]:
    """Recent tasks that ended with something to tell: those whose records hold most of *fragments*."""
    hits = " + ".join(["0", *["(instr(lowered, ?) > 0)"] * len(fragments)])
    # LIMIT in the inner query also keeps SQLite from working out `lowered` once for each fragment.
    rows = log.store.rows(
        f"""SELECT value, data, {hits} AS hits FROM (
              SELECT value, data, events.at,
                lower(json_extract(value, '$.text') || json_extract(data, '$.summary') || data) AS lowered
              FROM events CROSS JOIN facts
              ON facts.session = events.session AND kind = 'task' AND key = json_extract(data, '$.task')
              WHERE type = 'task_finished' AND NOT +open AND +events.session != ?
              ORDER BY events.at DESC LIMIT ?
            ) WHERE hits ORDER BY hits DESC, at DESC LIMIT ?""",
        *(fragment.lower() for fragment in fragments),
        seen,
        _RECENT_TASKS,
        _CANDIDATES,
    )
    for value, data, _ in rows:
        task, ended = json.loads(value), json.loads(data)
        changed = ended.get("files", [])
        id, at, asked, summary = task["id"], task["at"], task["text"][:160], task.get("summary", "")
        if changed or (not ended.get("left") and (summary or task["status"] != "DONE")):
            how = f"changed {', '.join(changed[:3])}" if ended.get("left") else f"ended {task['status']}"
            line = f'Task {id} ({at[:10]}), "{asked}", {how}. {summary}'
            yield Memory(id, at, line, f"{asked} {summary}", changed, task.get("roles", ()), False)


def load_records(project: Project) -> tuple[list[Record], list[Problem]]:
    folder = project.home / _FOLDER
    listed = (
        [folder] if project.bad_link(folder) else sorted(folder.glob("*.md"))
    )  # refused whole, not listed
    paths = [path for path in listed if path.stem.lower() != "readme"]
    values, problems = read_all(project, "records", paths, _parse_record) if paths else ({}, [])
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


def _parse_record(text: str, path: Path) -> Record:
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
