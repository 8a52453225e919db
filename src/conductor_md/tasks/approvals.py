"""What waits for the user, and their answers: requests, proposals and incidents.

Carrying out an accepted proposal is in `notes`, which the hook before a tool need not import.
"""

from collections.abc import Callable, Sequence
from getpass import getuser
from typing import Any, NamedTuple

from conductor_md.governance.decision import TASK_KEYS, Decision, combined
from conductor_md.governance.task_gates import incident_gate
from conductor_md.project.errors import ConductorError, known_name
from conductor_md.session.events import digest
from conductor_md.session.state import Task
from conductor_md.workspace import Workspace

SEVERITIES = ("P0", "P1", "P2", "P3")
SHOWN_CHARS = 4000
WAIVER = "waived check "


class Waiting(NamedTuple):
    """A "request", "incident", "proposal" or "task" that needs the user, and the command that settles it."""

    id: str
    kind: str
    session: str
    at: str
    subject: str
    reason: str
    command: str


def refer_task(workspace: Workspace, task: Task, found: Sequence[Decision]) -> Decision:
    """Put objections to a whole task to the user; an approval lifts them for that task."""
    return refer(workspace, found, task.text, None, task)


def refer(
    workspace: Workspace,
    found: Sequence[Decision],
    shown: str,
    identity: object,
    task: Task | None,
    *,
    call: str | None = None,
    dry_run: bool = False,
) -> Decision:
    """The user's answer to these objections, or else the request that waits for it.

    *identity* tells one action from another, and is None for a whole task. Stored approvals hold its hash.
    """
    decision = combined(found)
    keys = sorted({each.key for each in found if not each.allowed})
    if task and keys == ["questions:deny"]:  # the agent can lift this itself, by answering
        return decision
    clears = [key for key in keys if task and (identity is None or key in TASK_KEYS)]
    is_about_task = clears == keys  # an approval then lifts the gates for the task, not for one action
    if task and is_about_task:
        identity = task.id, (workspace.task(task.id) if "questions:confirm" in keys else task).answers
    fingerprint = digest(repr((identity, keys)))[:24]
    # Events about a task's gates go to the task's log.
    log = workspace.log.of(task.session) if task and clears else workspace.log

    def earlier() -> tuple[dict[str, Any], Decision | None]:
        request = log.fact("request", (log.fact("action", fingerprint) or {}).get("request", "")) or {}
        return request, _standing_answer(request, decision, task, call, reusable=not is_about_task)

    if dry_run:
        return earlier()[1] or decision
    with log.locked():
        request, answer = earlier()
        if answer is None:
            data = {"id": log.new_id("request"), "task": task and task.id, "action": shown[:SHOWN_CHARS]}
            data |= {"gate": decision.gate, "decision": decision.decision, "reason": decision.reason}
            log.append(
                "approval_requested", {**data, "keys": keys, "clears": clears, "fingerprint": fingerprint}
            )
            return decision._replace(request=data["id"])
        if answer.allowed and "used" not in request:
            log.append("approval_used", {"id": request["id"], "call": call and digest(call)[:24]})
        return answer


def propose(workspace: Workspace, kind: str, summary: str, **change: Any) -> str:
    """Put a change to the user, once, and return its id.

    A "rule" has `keywords` and `role`, "knowledge" has `file` (under .conductor/business/) and
    `text`, and a "grant" has `task` and `paths`.
    """
    id = "p" + digest(repr((kind, sorted(change.items()))))[:7]
    with workspace.log.locked():
        if workspace.log.find("proposal", id) is None:
            workspace.log.append("proposal_made", {"id": id, "kind": kind, "summary": summary, **change})
    return id


def waiting(workspace: Workspace) -> list[Waiting]:
    log = workspace.log
    log.store.heads()
    found = [_waiting(kind, item) for kind in ("incident", "proposal") for item in log.open(kind)]
    found += [_waiting("request", item) for item in log.open("request") if not _is_moot(workspace, item)]
    for task in log.tasks():
        if task.status == "NEEDS_CONTEXT":
            reason, command = f"NEEDS_CONTEXT. {task.summary}", f"conductor resume {task.id}"
            found.append(Waiting(task.id, "task", task.session, task.at, task.text, reason, command))
    return sorted(found, key=lambda item: item.at)


def requests_for(workspace: Workspace, task: Task | None, only: str = "") -> list[str]:
    """The ids that wait for *task*, or without one in this conversation; *only* names one gate."""
    found = [request for request in workspace.log.open("request") if not _is_moot(workspace, request)]
    found = [request for request in found if not only or request["keys"] == [only]]
    if task:
        return [request["id"] for request in found if request["task"] == task.id]
    return [request["id"] for request in found if request["session"] == workspace.log.session]


def approve(workspace: Workspace, id: str | None = None, *, why: str = "", by: str | None = None) -> Waiting:
    return _answer_request(workspace, id, {"approved": True, **signature(by, why)})


def deny(workspace: Workspace, id: str | None = None, *, why: str = "", by: str | None = None) -> Waiting:
    if id and workspace.log.find("proposal", id):
        return answer_proposal(workspace, id, {"accepted": False, **signature(by, why)})
    return _answer_request(workspace, id, {"approved": False, **signature(by, why)})


def answer_proposal(
    workspace: Workspace,
    id: str,
    answer: dict[str, Any],
    carry_out: Callable[[dict[str, Any]], None] | None = None,
) -> Waiting:
    _open_item(workspace, "proposal", id)
    with workspace.log.locked():
        proposal = _open_item(workspace, "proposal", id)
        if carry_out:
            carry_out(proposal)
        workspace.log.of(proposal["session"]).append("proposal_answered", {"id": id, **answer})
    return _waiting("proposal", proposal)


def open_incident(workspace: Workspace, title: str, *, severity: str) -> str:
    severity = known_name("severity", severity, SEVERITIES)
    if not (title := " ".join(title.split())):
        raise ConductorError("an incident needs a title")
    log = workspace.writable_log()
    with log.locked():
        id = log.new_id("incident")
        log.append("incident_opened", {"id": id, "severity": severity, "title": title})
    return id


def resolve_incident(workspace: Workspace, id: str, *, why: str = "", by: str | None = None) -> Waiting:
    incident = _open_item(workspace, "incident", id)
    workspace.log.of(incident["session"]).append("incident_resolved", {"id": id, **signature(by, why)})
    return _waiting("incident", incident)


def unblock(workspace: Workspace, task: Task) -> None:
    """Forget the failures of *task*, and reopen it if they had blocked it."""
    log = workspace.log.of(task.session)
    log.append("failures_cleared", {"task": task.id, "text": task.text})
    if task.status == "BLOCKED":
        log.append("task_resumed", {"task": task.id})


def waive(
    workspace: Workspace, check: str, *, why: str, task: str | None = None, by: str | None = None
) -> Task:
    """Let one task end although *check* fails. It is recorded as an override."""
    name, current = workspace.check_policy.named([check])[0].name, workspace.task(task)
    if not why.strip():
        raise ConductorError(f'a waiver needs a reason, as in "waive {name}: the test server is down"')
    data = {"task": current.id, "text": current.text, "gates": [WAIVER + name], **signature(by, why)}
    workspace.log.of(current.session).append("override_made", data)
    if current.failures:
        unblock(workspace, current)
    return workspace.task(current.id)


def waived_checks(task: Task) -> list[str]:
    return [key.removeprefix(WAIVER) for key in task.cleared if key.startswith(WAIVER)]


def signature(by: str | None, why: str) -> dict[str, str]:
    try:
        return {"by": (by or "").strip() or getuser(), "why": why.strip()}
    except (KeyError, OSError):
        raise ConductorError("this account has no name; say who decides with --by") from None


def _answer_request(workspace: Workspace, id: str | None, answer: dict[str, Any]) -> Waiting:
    if not id:
        ids = [item.id for item in waiting(workspace) if item.kind == "request"]
        if len(ids) != 1:
            raise ConductorError(f"name one of {', '.join(ids)}" if ids else "no request is waiting")
        id = ids[0]
    _open_item(workspace, "request", id, refused_too=answer["approved"])
    with workspace.log.locked():
        request = _open_item(workspace, "request", id, refused_too=answer["approved"])
        data = {"id": id, "task": request["task"], "clears": request["clears"], **answer}
        workspace.log.of(request["session"]).append("approval_answered", data)
        if answer["approved"] and "loop:deny" in request["clears"]:
            unblock(workspace, workspace.task(request["task"]))
    return _waiting("request", request)


def _open_item(workspace: Workspace, kind: str, id: str, *, refused_too: bool = False) -> dict[str, Any]:
    item = workspace.log.find(kind, id)
    if item is None:
        raise ConductorError(f"there is no {kind} {id!r}; `conductor intervene` lists what waits")
    if not item["open"] and not (refused_too and not item["answer"]["approved"]):
        raise ConductorError(f"the {kind} {id} is already settled")
    return item


def _is_moot(workspace: Workspace, request: dict[str, Any]) -> bool:
    """Whether its task or its incident has ended, or its gates were lifted some other way."""
    if request["keys"] == ["incident:deny"] and not incident_gate(workspace.log.open("incident")):
        return True
    task = workspace.log.task(request["task"]) if request["task"] else None
    if task is None:
        return False
    lifted = all({key, key.partition(":")[0]} & set(task.cleared) for key in request["keys"])
    return lifted or task.status not in ("OPEN", "BLOCKED")


def _standing_answer(
    request: dict[str, Any], decision: Decision, task: Task | None, call: str | None, *, reusable: bool
) -> Decision | None:
    """What an earlier request for the same action says now; None if the user must be asked anew."""
    if not request:
        return None
    decision, answer = decision._replace(request=request["id"]), request.get("answer")
    if answer is None or not answer["approved"]:
        if request["task"] != (task and task.id):
            return None
        if answer is None:
            return decision
        return decision._replace(
            decision="deny", reason=f"{answer['by']} refused this. {answer['why']}".strip()
        )
    if reusable and ("used" not in request or (call and request["used"]["call"] == digest(call)[:24])):
        return decision._replace(decision="allow", reason=f"{answer['by']} approved this action, once.")
    return None


def _waiting(kind: str, item: dict[str, Any]) -> Waiting:
    if kind == "request":
        said = item["action"], item["reason"], "approve"
    elif kind == "incident":
        said = item["title"], item["severity"], "incident resolve"
    else:
        said = item["summary"], f"A proposed {item['kind']} change.", "accept"
    return Waiting(
        item["id"], kind, item["session"], item["at"], *said[:2], f"conductor {said[2]} {item['id']}"
    )
