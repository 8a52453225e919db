"""Who takes over when a role fails."""

from collections.abc import Sequence

from conductor_md.registry.registry import Member, Registry

LONGEST = 3
LIKELY = 0.55  # a capability that was inferred less surely leads nowhere
USER = "user"  # as a role's `fallback`
GENERALIST = "generalist"  # as a capability's `Fallback`


class Fallbacks:
    """Chains that lead from a specialist towards a generalist. Where a chain ends, the user takes over.

    A role's own `fallback` comes first. Without one, the chain climbs the capability cards: to the
    leading role of its capability, of that capability's family, and of the family's `Fallback`.
    """

    def __init__(self, registry: Registry) -> None:
        self._roles = registry.roles
        self._capabilities = registry.cards.capabilities
        declared = [role for role in self._roles.active if role.item.generalist]
        standing_in = (role for role in self._roles.active if any(card.generalist for card in role.cards))
        self._generalist = declared[0] if declared else next(standing_in, None)
        self._leads: dict[str, Member] = {}
        for role in self._roles.active:
            main = role.main_capability
            lead = self._leads.get(main)
            if main and (lead is None or role.capabilities[main] > lead.capabilities[main]):
                self._leads[main] = role

    def chain(self, role: Member, preferred: Sequence[Member] = ()) -> tuple[str, ...]:
        chain = [role]
        waiting = [*preferred] or self._next(role)
        while waiting and len(chain) <= LONGEST:
            following = waiting.pop(0)
            if all(following.id != earlier.id for earlier in chain):
                chain.append(following)
                waiting = waiting or ([] if any(map(_names_user, chain)) else self._next(following))
        return tuple(member.id for member in chain[1:])

    def meant(self, role: Member, name: str) -> Member | None:
        """The role that *role*'s own file means by *name*: a neighbour in its library before a namesake."""
        found = self._roles.find(f"{role.library.source.name}/{name}") or self._roles.find(name)
        return self._roles.successors.get(found[0].id, found[0]) if len(found) == 1 else None

    def loops(self, role: Member) -> bool:
        """Whether the fallbacks that files declare lead from *role* back to it."""
        reached, waiting = set(), [role]
        while waiting:
            current = waiting.pop()
            for following in filter(None, (self.meant(current, name) for name in current.item.fallback)):
                if following.id not in reached:
                    reached.add(following.id)
                    waiting.append(following)
        return role.id in reached

    def nearest(self, capability: str, besides: Member | None = None) -> Member | None:
        """The first leading role on the way from *capability* to the generalist."""
        climbed = set()
        while capability in self._capabilities and capability not in climbed:
            climbed.add(capability)
            lead = self._leads.get(capability)
            if lead and lead is not besides:
                return lead
            capability = self._capabilities[capability].family or self._capabilities[capability].fallback
        return self._generalist if capability == GENERALIST else None

    def _next(self, role: Member) -> list[Member]:
        if role.item.generalist or role.item.fallback or role is self._generalist:
            return list(filter(None, (self.meant(role, name) for name in role.item.fallback)))
        following = self.nearest(role.main_capability or self._usual_capability(role), role)
        return [following] if following else []

    def _usual_capability(self, role: Member) -> str:
        """For a role with no sure capability: its likeliest one, or the one its division is named for."""
        division = role.item.division
        likely = [name for name, strength in role.capabilities.items() if strength >= LIKELY]
        if likely or division in self._capabilities:
            return likely[0] if likely else division
        return GENERALIST if self._generalist and self._generalist.item.division == division else ""


def _names_user(role: Member) -> bool:
    """A list of fallbacks that names the user is complete as written."""
    return USER in map(str.lower, role.item.fallback)
