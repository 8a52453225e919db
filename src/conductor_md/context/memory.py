"""The earlier decisions and outcomes that bear on a task."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from conductor_md.context.codemap.kinds import fits
from conductor_md.context.records import Record
from conductor_md.context.relevance import relevance, subject
from conductor_md.project.words import terms
from conductor_md.session.log import Log

MOST = 5
_MOST_OUTCOMES = 3
_RECENT_TASKS = 200
_CANDIDATES = 20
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
    return any(fits(f"/{file.lower()}", glob) for glob in memory.paths for file in files)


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
