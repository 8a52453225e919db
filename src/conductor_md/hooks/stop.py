"""The hook at the end of a turn: record the spend and the outcome, and send a false claim back."""

from typing import Any

from conductor_md.context.codemap import refresh
from conductor_md.hosts.base import Dialect, Reply
from conductor_md.hosts.payloads import Call
from conductor_md.project.cache import short_key
from conductor_md.session.state import Task
from conductor_md.tasks.chat import Chat
from conductor_md.tasks.finish import Outcome, end_turn
from conductor_md.tasks.status import Claim, claim_in_chat, summary_of
from conductor_md.usage.meter import meter
from conductor_md.workspace import Workspace

TURNS_READ = 50
MESSAGE_CHARS = 2000


def on_stop(workspace: Workspace, dialect: Dialect, call: Call) -> Reply:
    log = workspace.log
    meter(log, dialect.name, call.transcript)
    marks = log.events("prompt_received", "turn_ended", last=1)
    if not marks or workspace.is_paused():
        return Reply()
    [prompt] = log.events("prompt_received", last=1)
    [last_work] = log.events("prompt_received", "usage_recorded", "files_written", last=1)
    # Gemini forgets that a stop is a retry once a tool has run in between.
    has_stopped = marks[0].type == "turn_ended"
    if has_stopped and not call.retry and last_work.seq < marks[0].seq:
        return Reply()
    task, once = log.task(), f"{last_work.seq} {call.retry and short_key(call.said)}"
    claim, summary, outcome = claim_in_chat(call.said), summary_of(call.said), None
    data: dict[str, Any] = {"task": None, "status": None, "reasons": []}
    if task and prompt.data["task"] == task.id:
        outcome = end_turn(workspace, task, claim, summary, once)
        data = {"task": outcome.task, "status": outcome.status, "reasons": outcome.reasons}
    if not log.append("turn_ended", {**data, "summary": summary}, once=once):
        return Reply()
    refresh.refresh_detached(workspace.project)
    return (
        _reply(workspace, task, claim, outcome, is_retry=has_stopped or call.retry)
        if task and outcome
        else Reply()
    )


def _reply(
    workspace: Workspace, task: Task, claim: Claim | None, outcome: Outcome, *, is_retry: bool
) -> Reply:
    chat = Chat(workspace.project)
    facts = {"id": outcome.request or "", "reason": "; ".join(outcome.reasons)[:MESSAGE_CHARS]}
    if claim and (claim.status, outcome.status) == ("DONE", "DONE_WITH_CONCERNS"):
        told = [event.data["reasons"] for event in workspace.log.events("turn_ended", last=TURNS_READ)[:-1]]
        warning = chat("unconfirmed", status=outcome.status, **facts)
        return Reply() if list(outcome.reasons) in told else Reply(warning=warning)
    if outcome.status not in ("FAILED", "BLOCKED"):
        return Reply()
    # Without a status nothing was finished, so there is no claim to send back.
    if claim and outcome.status == "FAILED" and not is_retry:
        is_handed_on = outcome.role and outcome.role not in task.roles[:1]
        return Reply(
            objection=chat("not done" if is_handed_on else "not done yet", role=outcome.role or "", **facts)
        )
    return Reply(warning=chat("blocked" if outcome.request else "checks failed", **facts))
