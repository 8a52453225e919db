"""The part of `Conductor` that every hook needs: the host's session, and whether it is paused."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Self

from conductor_md.conductor.base import Options
from conductor_md.conductor.spending import Spending
from conductor_md.hosts.dialects import Dialect
from conductor_md.project.root import Project

if TYPE_CHECKING:
    from conductor_md.hosts.chat import Chat

PAUSES_READ = 200


class Hosted(Spending):
    _dialect: Dialect
    _itself: object

    @classmethod
    @contextmanager
    def opened(cls, project: Project, dialect: Dialect, session: str) -> Iterator[Self]:
        """Act, for one event, in the conversation *session* of the host that speaks *dialect*."""
        conductor = cls(project, Options(session=session or None))
        conductor._dialect = dialect
        conductor._itself = conductor  # left to the collector, so that a hook exits without freeing the index
        with conductor._log.store.synced_once():
            yield conductor

    def pause(self, paused: bool = True, *, everywhere: bool, level: str = "") -> None:
        """Turn routing and gates off or on, for this conversation or *everywhere* in this worktree.

        Turned on, it is at *level*, or else at the project's.
        """
        data = {"paused": paused, "everywhere": everywhere}
        self._writable_log().append("pause_changed", data | {"level": level} if level else data)

    def level(self, *, everywhere: bool = False) -> str:
        """How much Conductor does: the user's latest word in this chat or for all, else the project's."""
        session = None if everywhere else self._log.session
        for event in reversed(self._log.across("pause_changed", last=PAUSES_READ)):
            if event.data["everywhere"] or event.session == session:
                return "off" if event.data["paused"] else event.data.get("level", self._settings.level)
        return self._settings.level

    def is_paused(self) -> bool:
        return self.level() == "off"

    @cached_property
    def _chat(self) -> "Chat":
        from conductor_md.hosts.chat import Chat

        return Chat(self._project)

    def _meter(self, transcript: str) -> None:
        if os.path.exists(transcript):
            self.record_usage(self._dialect.name, transcript)
