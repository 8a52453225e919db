"""Who takes over when a role fails."""

from collections.abc import Sequence

from conductor_md.registry.registry import Member, Registry

LONGEST = 3


class Fallbacks:
    """Chains that lead from a specialist towards a generalist. Where a chain ends, the user takes over.

    A role's own `fallback` comes first. Without one, the chain climbs the capability cards: to the
    leading role of its capability, of that capability's family, and of the family's `Fallback`.
    """

    def __init__(self, registry: Registry) -> None:
        self._roles = registry.roles
        self._capabilities = registry.cards.capabilities
        self._generalist = next((role for role in self._roles.active if role.item.generalist), None)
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
                waiting = waiting or self._next(following)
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

    def _next(self, role: Member) -> list[Member]:
        if role.item.generalist or role.item.fallback:
            return list(filter(None, (self.meant(role, name) for name in role.item.fallback)))
        name, climbed = role.main_capability, set()
        if not name:
            name = self._usual_capability(role)
        while name in self._capabilities and name not in climbed:
            climbed.add(name)
            lead = self._leads.get(name)
            if lead and lead.id != role.id:
                return [lead]
            name = self._capabilities[name].family or self._capabilities[name].fallback
        return []

    def _usual_capability(self, role: Member) -> str:
        """For a role with no sure capability: its likeliest one, or the one its division is named for."""
        division = role.item.division
        if role.capabilities or division in self._capabilities:
            return next(iter(role.capabilities), division)
        colleague = self._generalist
        return colleague.main_capability if colleague and colleague.item.division == division else ""
