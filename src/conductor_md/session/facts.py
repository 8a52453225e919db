"""How each event changes the facts: the tasks, requests, incidents, proposals and spend of its session.

An event about a thing goes to the log that introduced the thing, so each log can be replayed alone.
"""

from contextlib import suppress
from typing import Any

from conductor_md.session.events import Event
from conductor_md.session.index import Index

Fact = dict[str, Any]

_OPENS = {"approval_requested": "request", "incident_opened": "incident", "proposal_made": "proposal"}
_CLOSES = {"incident_resolved": "incident", "proposal_answered": "proposal"}
_TOKENS = ("input", "output", "cache_read", "cache_write")


def derive(index: Index, event: Event) -> None:
    # An event that was edited out of shape is for `log --verify` to report; the log must still open.
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        _session(index, event)
        _item(index, event)
        if event.type == "task_started":
            fresh = {"id": event.data["task"], "session": event.session, "at": event.at, "open": True}
            index.put(event.session, "task", fresh["id"], {**event.data, **fresh})
        elif isinstance(id := event.data.get("task"), str) and event.type != "usage_recorded":
            task = index.fact(event.session, "task", id)
            if task is not None and (changes := _task_changes(task, event)):
                index.put(event.session, "task", id, task | changes)


def _session(index: Index, event: Event) -> None:
    data = event.data
    if not event.type.startswith(("usage_recorded", "session_", "task_")):
        return
    state = index.fact(event.session, "session") or {}
    match event.type:
        case "usage_recorded":
            state["usd"] = state.get("usd", 0) + float(data["usd"])
            state["tokens"] = state.get("tokens", 0) + sum(data.get(kind, 0) for kind in _TOKENS)
            if not data.get("measured") or data.get("price") == "fallback":
                state["estimated"] = True
        case "session_started":
            state |= {"ended": False, "host": data.get("host")}
        case "session_ended":
            state["ended"] = True
        case "task_started" | "task_resumed":
            state["task"] = data["task"]
    index.put(event.session, "session", "", state)


def _item(index: Index, event: Event) -> None:
    data, session = event.data, event.session
    if kind := _OPENS.get(event.type):
        index.put(session, kind, data["id"], {**data, "session": session, "at": event.at, "open": True})
        if kind == "request":
            index.put(session, "action", data["fingerprint"], {"request": data["id"]})
        return
    if kind := _CLOSES.get(event.type):
        changes: Fact = {"open": False}
    elif event.type == "approval_answered":
        kind, changes = "request", {"open": False, "answer": {**data, "at": event.at}}
    elif event.type == "approval_used":
        kind, changes = "request", {"used": {"call": data.get("call"), "at": event.at}}
    else:
        return
    if (item := index.fact(session, kind, data["id"])) is not None:
        index.put(session, kind, data["id"], item | changes)


def _task_changes(task: Fact, event: Event) -> Fact:
    data = event.data
    match event.type:
        case "task_finished":
            cleared = [key for key in task.get("cleared", ()) if not key.startswith("loop")]
            return {"open": False, "status": data["status"], "summary": data["summary"], "cleared": cleared}
        case "task_resumed":
            return {"open": True, "status": "OPEN"}
        case "task_failed":
            return {"failures": data["count"], **_regrant(data)}
        case "handed_off":
            criteria = _joined(task.get("criteria"), data["criteria"])
            return {"handoff": data, "criteria": criteria, **_regrant(data)}
        case "files_written":
            return {"written": _joined(task.get("written"), data["paths"])}
        case "grant_widened":
            return {"grant": task["grant"] | {"extra": _joined(task["grant"].get("extra"), data["paths"])}}
        case "task_changed":
            return {
                key: data[key] for key in ("mode", "mode_chosen", "roles", "settled_by", "grant", "holds")
            }
        case "role_picked":
            return _regrant(data)
        case "questions_answered":
            cleared = [key for key in task.get("cleared", ()) if key != "questions:confirm"]
            return {"answers": data["answers"], "cleared": cleared}
        case "approval_answered" if data["approved"]:
            return {"cleared": _joined(task.get("cleared"), data["clears"])}
        case "override_made":
            return {"cleared": _joined(task.get("cleared"), data["gates"]), **_regrant(data)}
    return {}


def _regrant(data: Fact) -> Fact:
    keys = ("roles", "settled_by", "fallbacks", "mode", "mode_chosen", "profile", "grant")
    return {key: data[key] for key in keys if data.get(key)}


def _joined(old: list[str] | None, new: list[str]) -> list[str]:
    return list(dict.fromkeys([*(old or ()), *new]))
