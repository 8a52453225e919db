"""What the sessions have cost."""

import os
from typing import TYPE_CHECKING

from conductor_md.conductor.recording import Recording
from conductor_md.project.errors import ConductorError, Problem

if TYPE_CHECKING:
    from conductor_md.session.state import Spend
    from conductor_md.usage.totals import Cost


class Spending(Recording):
    def record_usage(self, host: str, transcript: str | os.PathLike[str]) -> "Spend":
        """Count what is new in a host's usage log, and return the session's spend so far.

        "claude", "codex", "gemini" and "copilot" keep such a log. For another host, or a
        *transcript* that does not exist yet, nothing is counted.
        """
        from conductor_md.usage.meter import meter

        meter(self._project, self._log, host, transcript)
        return self._log.spend()

    def cost(self, *, since: str | None = None) -> "Cost":
        """Spend by day, role and model: of the session named in `load`, or else of all, archived ones too.

        *since* is the first day that counts, as YYYY-MM-DD in UTC.
        """
        from datetime import date

        from conductor_md.usage.totals import add_up

        try:
            first = date.fromisoformat(since).isoformat() if since else ""
        except ValueError:
            raise ConductorError(f"{since!r} is not a day; write it as YYYY-MM-DD") from None
        if self._options.session:
            self._require_session()
            return add_up(self._log.events("usage_recorded"), first)
        self._log.store.heads()  # takes in logs that changed behind the index
        return add_up(self._log.across("usage_recorded"), first)

    def _price_problem(self) -> Problem | None:
        from conductor_md.usage.prices import Prices

        return Prices(self._project).problem
