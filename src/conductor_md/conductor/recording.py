"""Sessions and their logs."""

import os
import time
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from conductor_md.conductor.base import Base
from conductor_md.project.errors import ConductorError, Problem, suggest

if TYPE_CHECKING:
    from conductor_md.session.events import Event
    from conductor_md.session.log import Log
    from conductor_md.session.state import Task


class Session(NamedTuple):
    """`state` is "open", "ended" or "archived"."""

    id: str
    state: str
    host: str | None
    started: str
    active: str
    events: int
    spent_usd: float
    measured: bool


class Recording(Base):
    @cached_property
    def _log(self) -> "Log":
        from conductor_md.session.log import Log

        return Log(self._project, self._named_session)

    @property
    def _named_session(self) -> str | None:
        return self._options.session or os.environ.get("CONDUCTOR_SESSION")

    def start_session(self, *, host: str | None = None) -> str:
        """Begin a new session and act in it. A session that was named in `load` is begun or reopened."""
        from conductor_md.session.log import Log, new_session

        if not self._named_session:
            self._log = Log(self._project, new_session(), store=self._log.store)
        with self._log.locked():
            if self._log.state().get("ended") is not False:
                self._log.append("session_started", {"host": host})
        return self._log.session

    def end_session(self) -> str:
        """End the session. Its open tasks can be resumed in another."""
        self._require_session()
        with self._log.locked():
            if not self._log.state().get("ended"):
                self._log.append("session_ended", {})
        return self._log.session

    def sessions(self) -> list[Session]:
        """Every session; the one used last comes last."""
        found = []
        for head in self._log.store.heads():
            log = self._log.of(head.session)
            facts, spend = log.state(), log.spend()
            state = "archived" if head.archived else "ended" if facts.get("ended") else "open"
            times = (head.started, head.active)
            found.append(Session(head.session, state, facts.get("host"), *times, head.seq, *spend[::2]))
        return found

    def archive_sessions(self, *, days: float = 30) -> list[str]:
        """Move the logs that were last used over *days* ago to `archive/`. What they hold still counts."""
        from conductor_md.session.events import timestamp

        if not 0 <= days <= 10_000:
            raise ConductorError(f"days cannot be {days}; give a number from 0 to 10000")
        store, before = self._log.store, timestamp(time.time() - days * 86_400)
        old = [head.session for head in store.heads() if not head.archived and head.active <= before]
        for session in old:
            store.move(session, archived=True)
        return old

    def events(self, *types: str, last: int | None = None) -> list["Event"]:
        """The session's events of *types* (default: all), oldest first; or only the *last* few."""
        known = [path.stem for path in (self._project.kit / "session/schemas").glob("*_*.json")]
        for type in types:
            if type not in known:
                raise ConductorError(f"unknown event type {type!r}; {suggest(type, known)}")
        return self._log.events(*types, last=last)

    def verify_log(self) -> list[Problem]:
        """What breaks the hash chain of the named session, or by default of any session."""
        from conductor_md.session.events import chain_problems

        store = self._log.store
        heads = [
            head for head in store.heads() if not self._options.session or head.session == self._log.session
        ]
        return [p for head in heads for p in chain_problems(store.path(head.session, head.archived))]

    def _require_session(self) -> None:
        store, name = self._log.store, self._options.session
        if not store.head(self._log.session).seq:
            known = [head.session for head in store.heads()]
            if name and known:
                raise ConductorError(f"there is no session {name!r}; {suggest(name, known)}")
            raise ConductorError("there is no session yet; begin one with `conductor session start`")

    def _writable_log(self) -> "Log":
        """The log for new work: that of a new session if the latest has ended, or there is none."""
        state = self._log.state()
        if state.get("ended") or not self._log.store.head(self._log.session).seq:
            self.start_session()
        return self._log

    def _task(self, id: str | None = None) -> "Task":
        """The task *id*, or the current one."""
        if (task := self._log.task(id)) is not None:
            return task
        if id:
            raise ConductorError(f"there is no task {id!r}; `conductor status` lists them")
        raise ConductorError("no task is open; begin one with `conductor start`, or `conductor resume` one")

    def _propose(self, kind: str, summary: str, **change: Any) -> str:
        """Put a change to the user, once, and return its id.

        A "rule" has `keywords` and `role`, "knowledge" has `file` (under .conductor/business/) and
        `text`, and a "grant" has `task` and `paths`.
        """
        from conductor_md.session.events import digest

        id = "p" + digest(repr((kind, sorted(change.items()))))[:7]
        with self._log.locked():
            if self._log.find("proposal", id) is None:
                self._log.append("proposal_made", {"id": id, "kind": kind, "summary": summary, **change})
        return id
