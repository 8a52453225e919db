"""The earlier decisions and outcomes that bear on a task."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from conductor_md.context.records import Record, record_id
from conductor_md.context.relevance import relevance, subject
from conductor_md.project.paths import matches
from conductor_md.project.words import terms
from conductor_md.session.log import Log

MOST = 5
_MOST_OUTCOMES = 3
_RECENT_TASKS = 500
_CANDIDATES = 30
_LINE_CHARS = 500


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
        old = data.get("supersedes") or []
        retired.update(map(record_id, [old] if isinstance(old, str) else old))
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
    log: Log, records: Sequence[Record], task: str, files: Sequence[str], roles: Collection[str]
) -> list[str]:
    """A line for each of the few memories that share words or files with the task, most relevant first.

    Having the task's role counts in a memory's favour. One that is about other files or for another
    role needs more words in common.
    """
    wanted = subject(task)
    # A stem may end in a letter that the word lacks, as "retri" does.
    starts = sorted({term[:-1] if len(term) > 3 else term for term in wanted})[:40]
    found, retired = decisions(log, records)
    found = [memory for memory in found if memory.id not in retired] + list(_outcomes(log, [*starts, *files]))
    rough = [(_touches(m, files), sum(map(m.text.lower().__contains__, starts)), m.at, m) for m in found]
    # Stemming every memory would be too slow for a prompt.
    near = sorted(rough, key=lambda item: (2 * item[0] + item[1], item[2]), reverse=True)[:_CANDIDATES]
    words = relevance(wanted, [terms(item[3].text[:1000]) if item[1] else () for item in near])
    stems = {role.rpartition("/")[2] for role in roles}
    scored = []
    for (touches, _, at, memory), score in zip(near, words, strict=True):
        same_role = any(role.rpartition("/")[2] in stems for role in memory.roles)
        elsewhere = bool(files and memory.paths and not touches) + bool(
            roles and memory.roles and not same_role
        )
        needed = (0.2 if memory.is_decision else 0.6) + 0.6 * elsewhere
        if touches or score >= needed:
            scored.append((score + 1.5 * touches + 0.3 * same_role + 0.5 * memory.is_decision, at, memory))
    best = [memory for *_, memory in sorted(scored, key=lambda item: item[:2], reverse=True)]
    surplus = [memory for memory in best if not memory.is_decision][_MOST_OUTCOMES:]
    lines = (" ".join(memory.line.split())[:_LINE_CHARS] for memory in best if memory not in surplus)
    return list(dict.fromkeys(lines))[:MOST]


def _touches(memory: Memory, files: Sequence[str]) -> bool:
    if not memory.is_decision:
        return any(file in memory.paths for file in files)
    # Compiling a glob is slow, and its fixed start rules most out.
    fixed = {
        glob: glob.lower().removeprefix("./").split("*")[0].split("{")[0].split("?")[0]
        for glob in memory.paths
    }
    return any(
        start.strip("/") in file.lower() and matches(file, [glob])
        for glob, start in fixed.items()
        for file in files
    )


def _outcomes(log: Log, fragments: Sequence[str]) -> Iterator[Memory]:
    """Recent tasks that ended with something to tell, and whose record holds most of *fragments*."""
    hits = " + ".join(["0", *["(instr(lowered, ?) > 0)"] * len(fragments[:80])])
    rows = log.store.rows(
        f"""SELECT value, {hits} AS hits FROM (
              SELECT value, lower(value) AS lowered, at FROM facts WHERE rowid IN (
                SELECT rowid FROM facts WHERE kind = 'task' AND open = 0 ORDER BY rowid DESC LIMIT ?
              ) LIMIT -1 OFFSET 0  -- keeps SQLite from computing `lowered` once for each fragment
            ) WHERE hits ORDER BY hits DESC, at DESC LIMIT ?""",
        *(json.dumps(fragment.lower())[1:-1] for fragment in fragments[:80]),
        _RECENT_TASKS,
        _CANDIDATES,
    )
    for value, _ in rows:
        task: dict[str, Any] = json.loads(value)
        asked, summary = task.get("text", "")[:160], task.get("summary", "")
        paths = [*task.get("written", ()), *task.get("paths", ())]
        if summary or task.get("written") or task["status"] != "DONE":
            line = f'Task {task["id"]} ({task["at"][:10]}), "{asked}", ended {task["status"]}. {summary}'
            yield Memory(
                task["id"], task["at"], line, f"{asked} {summary}", paths, task.get("roles", ()), False
            )
