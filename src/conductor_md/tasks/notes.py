"""What a task leaves for later ones: decisions, notes, and proposed knowledge and routing rules."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from conductor_md.context import memory
from conductor_md.context.knowledge import Knowledge
from conductor_md.governance.policy import Rules
from conductor_md.governance.sensitivity import subject_terms
from conductor_md.planning import Planner
from conductor_md.project.errors import ConductorError, suggest
from conductor_md.project.files import read_text, write_atomically
from conductor_md.project.markdown import read_document
from conductor_md.project.paths import inside
from conductor_md.project.root import Project
from conductor_md.project.secrets import load_secrets
from conductor_md.project.words import is_chinese, token_terms, tokens
from conductor_md.routing.rules import add_rule
from conductor_md.tasks.approvals import Waiting, answer_proposal, propose, signature
from conductor_md.workspace import Workspace

MAX_KEYWORDS = 3


def decide(
    workspace: Workspace,
    text: str,
    *,
    why: str = "",
    paths: Iterable[str] = (),
    supersedes: Iterable[str] = (),
) -> str:
    if not text.strip():
        raise ConductorError("the decision is empty; say what was decided")
    old = _superseded(workspace, supersedes)
    log = workspace.writable_log()
    task, id = log.task(), log.new_id("decision")
    data = {"id": id, "text": text.strip(), "why": why.strip(), "paths": list(paths), "supersedes": old}
    role = task.roles[0] if task and task.roles else None
    log.append("decision_recorded", {**data, "task": task and task.id, "role": role})
    return id


def note(
    planner: Planner,
    title: str,
    body: str,
    *,
    kind: str,
    paths: Iterable[str] = (),
    roles: Iterable[str] = (),
    supersedes: Iterable[str] = (),
) -> Path:
    workspace = planner.workspace
    workspace.require_setup()
    if kind not in memory.KINDS:
        raise ConductorError(f"unknown kind {kind!r}; {suggest(kind, memory.KINDS)}")
    title, body = " ".join(title.split()), body.replace("\r\n", "\n").strip()
    if not (0 < len(title) <= 200 and 0 < len(body) <= memory.MAX_CHARS):
        limits = f"a title of 1 to 200 characters and a body of 1 to {memory.MAX_CHARS:,}"
        raise ConductorError(f"a note needs {limits}")
    old = _superseded(workspace, supersedes)
    ids = [planner.registry.role(role).id for role in roles]
    meta: dict[str, object] = {"kind": kind, "paths": list(paths), "roles": ids, "supersedes": old}
    redact = load_secrets(workspace.project).redact
    return memory.write_record(workspace.project, redact(title), redact(body), meta)


def propose_knowledge(workspace: Workspace, text: str, *, file: str, section: str) -> str:
    workspace.require_setup()
    text, section = " ".join(text.split()), " ".join(section.split())
    if not (0 < len(text) <= 2000 and 0 < len(section) <= 100):
        raise ConductorError("a proposal needs a text of 1 to 2,000 characters and a section of 1 to 100")
    files = {Path(name).stem: name for name in Knowledge(workspace.project).names}
    name = Path(file.lower()).stem
    if name not in files:
        raise ConductorError(f"there is no knowledge file {file!r}; {suggest(name, files)}")
    summary = f"add to business/{files[name]}: {text}"
    return propose(workspace, "knowledge", summary, file=files[name], text=f"## {section}\n\n- {text}")


def propose_rule(workspace: Workspace, role: str) -> None:
    """Propose a routing rule, once the user has sent enough like tasks to *role*."""
    events = workspace.log.across("override_made", last=200)
    tasks = {e.data["task"]: e.data["text"] for e in events if e.data.get("roles", [])[:1] == [role]}
    if keywords := _shared_keywords(workspace.rules(), list(tasks.values())):
        propose(workspace, "rule", f"route {', '.join(keywords)} to {role}", keywords=keywords, role=role)


def accept(workspace: Workspace, id: str, *, why: str = "", by: str | None = None) -> Waiting:
    answer = {"accepted": True, **signature(by, why)}
    return answer_proposal(workspace, id, answer, partial(_carry_out, workspace))


def _carry_out(workspace: Workspace, proposal: dict[str, Any]) -> None:
    if proposal["kind"] == "rule":
        add_rule(workspace.project, keywords=proposal["keywords"], role=proposal["role"])
    elif proposal["kind"] == "knowledge":
        _add_knowledge(workspace.project, proposal["file"], proposal["text"])
    else:
        task = workspace.task(proposal["task"])
        workspace.log.of(task.session).append("grant_widened", {"task": task.id, "paths": proposal["paths"]})


def _superseded(workspace: Workspace, names: Iterable[str]) -> list[str]:
    if ids := list(map(memory.record_id, names)):
        known = [
            each.id for each in memory.decisions(workspace.log, memory.load_records(workspace.project)[0])[0]
        ]
        for id in ids:
            if id not in known:
                raise ConductorError(f"there is no decision {id!r} to supersede; {suggest(id, known)}")
    return ids


def _shared_keywords(rules: Rules, tasks: Sequence[str]) -> list[str]:
    """The words of the last task that enough of *tasks* share to suggest a rule."""
    counts = Counter(term for task in tasks for term in subject_terms(rules, task))
    verbs = subject_terms(rules, " ".join(rules.words("changes")))
    shared = {term for term, count in counts.items() if count >= rules.limit("overrides")} - verbs
    words: list[str] = []
    for token in tokens(tasks[-1].lower()):
        terms = [term for term in token_terms(token) if term in shared and len(term) > 1]
        words += terms if is_chinese(token) or not terms else [token]
    return sorted(sorted(set(words), key=lambda word: (-len(word), word))[:MAX_KEYWORDS])


def _add_knowledge(project: Project, file: str, text: str) -> None:
    """Add *text*, a heading and what goes under it, to a Markdown file under .conductor/business/."""
    path = project.home / "business" / file
    if not (inside(project.root, path) or "").startswith(".conductor/business/") or path.suffix != ".md":
        raise ConductorError(f"{file} is not a Markdown file under .conductor/business/")
    lines = read_text(path).splitlines() if path.exists() else []
    heading, _, rest = text.strip().partition("\n")
    titles = [line.strip().casefold() for line in lines]
    end, added = len(lines), text.strip()
    if rest and heading.casefold() in titles:
        start = titles.index(heading.casefold()) + 1
        sections = read_document(path).sections
        end = next((s.line - 1 for s in sections if s.level and s.line > start), end)
        added = rest.strip()
    while end and not titles[end - 1]:
        end -= 1
    gap = [""] if end and not (titles[end - 1][:2] == added[:2] == "- ") else []
    lines[end:end] = [*gap, *added.split("\n"), *([""] if any(titles[end : end + 1]) else [])]
    ending = "\r\n" if path.exists() and b"\r\n" in path.read_bytes() else "\n"
    write_atomically(path, "".join(line + ending for line in lines).encode())
