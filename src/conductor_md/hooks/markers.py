"""Small files by which one hook process tells the next what it saw. They are no part of the record."""

import os
from contextlib import suppress
from pathlib import Path

from conductor_md.hosts.payloads import Call
from conductor_md.project.cache import short_key
from conductor_md.project.root import Project


class Markers:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._folder = project.home / "state" / "hooks"

    def mark_fired(self, host: str, event: str, session: str) -> None:
        self._write(f"{host}-{event}", session)

    def fired(self, host: str, event: str) -> tuple[float, str] | None:
        """When the hook last ran to its end, and in which session."""
        with suppress(OSError):
            path = self._folder / f"{host}-{event}"
            return path.stat().st_mtime, path.read_bytes().decode(errors="replace")
        return None

    def mark_asked(self, call: Call, request: str) -> None:
        """The host is putting *call* to the user, so if it runs, *request* was approved."""
        self._write(self._asked(call).name, request)

    def was_asked(self, call: Call) -> bool:
        return os.path.exists(self._asked(call))

    def take_asked(self, call: Call) -> str | None:
        with suppress(OSError):
            request = self._asked(call).read_bytes().decode(errors="replace")
            self._project.local_dir("state")  # refuses a folder that came with a clone
            self._asked(call).unlink()
            return request
        return None

    def _asked(self, call: Call) -> Path:
        return self._folder / f"asked-{short_key(call.session, call.id or (call.command, call.writes))}"

    def _write(self, name: str, text: str) -> None:
        with suppress(OSError):
            self._project.local_dir("state")
            self._folder.mkdir(exist_ok=True)
            # Truncating to nothing first would make some file systems flush.
            with open(os.open(self._folder / name, os.O_WRONLY | os.O_CREAT, 0o644), "wb") as file:
                file.write(text.encode(errors="replace"))
                file.truncate()
