"""Carrying out the short orders that a user types into the chat."""

from conductor_md.governance.decision import GATES
from conductor_md.planning import Planner
from conductor_md.project.errors import ConductorError
from conductor_md.session.state import MODES
from conductor_md.tasks.approvals import approve, deny, requests_for, waive
from conductor_md.tasks.chat import Chat, Order
from conductor_md.tasks.notes import accept
from conductor_md.tasks.roles import override
from conductor_md.workspace import Workspace

IN_CHAT = "in the chat"


def obey(planner: Planner, chat: Chat, order: Order) -> str:
    """What came of *order*. Empty if it was an ordinary message after all, as "approve the PR" is."""
    workspace = planner.workspace
    try:
        if order.verb in ("approve", "deny"):
            return _settle_request(workspace, chat, order)
        if order.verb in ("proceed", "rethink"):
            ids = requests_for(workspace, workspace.log.task(), only="blast-radius:confirm")
            verb = "approve" if order.verb == "proceed" else "deny"
            return _settle_request(workspace, chat, Order(verb, ids[:1], order.why)) if ids else ""
        if order.verb == "override":
            return _override(planner, chat, order)
        if order.verb == "waive":
            return _waive(workspace, chat, order)
        return "" if order.words else _set_level(workspace, chat, order.verb)
    except ConductorError as error:
        return chat("order failed", reason=str(error))


def _set_level(workspace: Workspace, chat: Chat, verb: str) -> str:
    now, usual = workspace.level(), workspace.settings.level
    level = {"pause": "off", "on request": "on-request", "automatic": "automatic"}.get(verb)
    earlier = [
        event.data["level"] for event in workspace.log.events("pause_changed") if "level" in event.data
    ]
    level = level or next(each for each in (now, *earlier[-1:], usual, "automatic") if each != "off")
    if level != now and level == "off":
        workspace.pause(everywhere=False)
    elif level != now:
        if usual != "off" and workspace.level(everywhere=True) == "off":
            workspace.pause(False, everywhere=True)
        if workspace.level() != level:
            workspace.pause(False, everywhere=False, level=level)
    return chat({"off": "paused", "on-request": "only on request"}.get(level, "resumed"))


def _settle_request(workspace: Workspace, chat: Chat, order: Order) -> str:
    if len(order.words) > 1 or not all(map(_is_id, order.words)):
        return ""
    task = workspace.log.task()
    # Another conversation, which the agent could start itself, answers nothing for this one.
    ours = {workspace.log.session, task and task.session}
    ids = order.words or requests_for(workspace, task)
    if not ids:
        return ""
    if len(ids) > 1:
        raise ConductorError(f"several requests wait; name one of {', '.join(ids)}")
    id, why = ids[0], order.why or IN_CHAT
    proposal = workspace.log.find("proposal", id)
    if (item := proposal or workspace.log.find("request", id)) and item["session"] not in ours:
        raise ConductorError(f"{id} belongs to another conversation; answer it in a terminal")
    if order.verb == "deny":
        return chat("denied", id=id, subject=deny(workspace, id, why=order.why).subject[:500])
    settled = accept(workspace, id, why=why) if proposal else approve(workspace, id, why=why)
    return chat("approved", id=id, subject=settled.subject[:500])


def _override(planner: Planner, chat: Chat, order: Order) -> str:
    why = order.why or IN_CHAT
    match order.words:
        case ["role", role]:
            task = override(planner, roles=[role], why=why)
        case ["mode", mode] if mode in MODES:
            task = override(planner, mode=mode, why=why)
        case [*words] if "-".join(words).removesuffix("-gate") in GATES:
            task = override(planner, gates=["-".join(words).removesuffix("-gate")], why=why)
        case _:
            return ""
    return chat("overridden", subject=" ".join(order.words), id=task.id)


def _waive(workspace: Workspace, chat: Chat, order: Order) -> str:
    """ "Waive the fee for members" is a task, so only the name of a check, or nearly, makes it an order."""
    from rapidfuzz import fuzz

    name = "-".join(word for word in order.words if word not in ("the", "check"))
    task = workspace.log.task()
    if not (task and any(fuzz.ratio(name, known) >= 80 for known in workspace.check_policy.names)):
        return ""
    waive(workspace, name, why=order.why)
    return chat("waived", subject=name, id=task.id)


def _is_id(word: str) -> bool:
    return len(word) in (7, 8) and word[0] in "rp" and not word[1:].strip("0123456789abcdef")
