"""From a forecast to the role that a chat may put in force."""

from collections.abc import Collection

from conductor_md.registry.fallbacks import Fallbacks
from conductor_md.registry.model import PROJECT
from conductor_md.registry.registry import Member, Registry
from conductor_md.routing.forecast import (
    GENERAL,
    RIVAL_FITS,
    ROLE_FITS,
    ROLE_FITS_ANOTHER_STACK,
    Forecast,
    Forecaster,
)
from conductor_md.routing.judging import Judgement


class Specialists:
    def __init__(
        self, registry: Registry, fallbacks: Fallbacks, forecaster: Forecaster, absent: Collection[str]
    ) -> None:
        """*absent* are the capabilities for stacks that the project does not have."""
        self._roles, self._fallbacks, self._forecaster = registry.roles.active, fallbacks, forecaster
        self._specialties, self._absent = forecaster.specialties, absent

    def sure(self, forecast: Forecast, judgement: Judgement, present: Collection[str]) -> int | None:
        """The number of the specialist that is sure to fit. *present* are the ids of the roles in force."""
        wanted = forecast.specialist(next((self.specialty(r) for r in self._roles if r.id in present), ""))
        if wanted in self._absent and forecast.fits < ROLE_FITS_ANOTHER_STACK:
            wanted = ""
        for part in judgement.parts[:1]:
            first = self._roles[part.role]
            agrees = bool(wanted) and self.specialty(first) == wanted
            # The forecast knows each specialty's leading role. For any other, the ranking must vouch.
            among = crowd(first, self._specialties.names, self._fallbacks)
            is_other = (among > 1 or _is_own(first)) and not first.item.generalist
            fits = self._forecaster.ranking_fits(judgement, among) if is_other else 0
            if fits >= ROLE_FITS or (agrees and _is_own(first)):
                return part.role
            if fits >= RIVAL_FITS and not agrees:
                return None
        able = [n for n, role in enumerate(self._roles) if wanted and self.specialty(role) == wanted]
        lead = self._fallbacks.nearest(wanted)
        return max(able, key=lambda n: (self._roles[n] is lead, judgement.scores.total[n]), default=None)

    def specialty(self, role: Member) -> str:
        return self._specialties.of(role.main_capability) if role.familiarity > 0.5 else ""

    def leaders(self) -> list[Member]:
        """The project's own roles, then the leading role of each specialty."""
        leads = (self._fallbacks.nearest(name) for name in self._specialties.names if name != GENERAL)
        found = [
            *filter(_is_own, self._roles),
            *(lead for lead in leads if lead and not lead.item.generalist),
        ]
        return list({role.id: role for role in found}.values())


def crowd(role: Member, specialties: Collection[str], fallbacks: Fallbacks) -> int:
    """Among how many roles *role* had to stand out: one if it leads a specialty, else all of its library."""
    leads = role.main_capability in specialties and fallbacks.nearest(role.main_capability) is role
    return 1 if leads else len(role.library.items)


def _is_own(role: Member) -> bool:
    return role.library.source.name == PROJECT
