"""All roles and workflows that a project can use, and which of them stands in for which."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from conductor_md.project.errors import ConductorError, suggest
from conductor_md.project.markdown import canonical
from conductor_md.project.root import Project
from conductor_md.registry.cards import OWN, CardIndex, Entry
from conductor_md.registry.libraries import find_sources
from conductor_md.registry.library_index import Item, LibraryIndex
from conductor_md.registry.model import BUILT_IN, PROJECT, Part, Role, Workflow
from conductor_md.registry.shard import Progress

FAMILIAR_SHARE = 0.45  # of a library's roles have a sure capability when it is about software work
FEW = 20  # up to this many, a role that has no capability is taken to be about something else


class Member(NamedTuple):
    """A role or workflow in the index. `capabilities` maps each to its strength, the main one first.

    `familiarity`, from 0 to 1, is how far capabilities can speak for it. In a library about something
    else entirely, the few that its wording seems to imply are mostly chance.
    """

    id: str
    library: LibraryIndex
    number: int
    item: Item
    cards: list[Entry]
    capabilities: dict[str, float]
    main_capability: str
    familiarity: float

    @property
    def value(self) -> Role | Workflow:
        item = self.item
        shared = (
            *(self.id, item.name, item.description, str(self.library.source.folder / item.file)),
            *(item.hash, item.division, tuple(self.capabilities)),
            *(None if item.tools is None else tuple(item.tools), item.read_only),
        )
        return Workflow(*shared, tuple(item.triggers)) if item.is_workflow else Role(*shared, item.generalist)

    def parts(self) -> list[Part]:
        return self.library.parts(self.item)


class Roster:
    """The roles, or the workflows. A replaced one is not routed to; its short name means its successor."""

    def __init__(self, noun: str, members: list[Member]) -> None:
        self.noun = noun
        self.by_id = {member.id: member for member in reversed(members)}
        members = [member for member in members if self.by_id[member.id] is member]
        self.successors = _successors(members)
        for old, new in self.successors.items():
            self.by_id[new.id] = _inheriting(self.by_id[new.id], self.by_id[old])
        self.successors = {old: self.by_id[new.id] for old, new in self.successors.items()}
        self.active = [self.by_id[member.id] for member in members if member.id not in self.successors]

    def find(self, name: str) -> list[Member]:
        """Whatever *name* may mean: an id, a stem or a display name, in any letter case."""
        key = canonical(name.strip().lstrip("@"))
        return [self.by_id[key]] if key in self.by_id else self._names.get(key, [])

    def get(self, name: str) -> Member:
        found = self.find(name)
        if len(found) != 1:
            raise ConductorError("; ".join(self.complaint(name)))
        return found[0]

    def values(self) -> tuple[Role | Workflow, ...]:
        """The active ones, by id."""
        return tuple(sorted(member.value for member in self.active))

    def replaced_by(self, member: Member) -> list[Member]:
        """Those whose successor *member* is."""
        return [self.by_id[id] for id, new in self.successors.items() if new.id == member.id]

    def complaint(self, name: str) -> tuple[str, str]:
        """The cause and the remedy for a name that means nothing, or several things."""
        if found := self.find(name):
            return f"{name!r} names several {self.noun}s", f"choose from {', '.join(m.id for m in found)}"
        known = self.by_id if "/" in name else {member.item.stem for member in self.by_id.values()}
        remedy = suggest(canonical(name), known) if known else "add a library with `conductor library add`"
        return f"unknown {self.noun} {name[:80]!r}", remedy

    @cached_property
    def _names(self) -> dict[str, list[Member]]:
        names: dict[str, dict[str, Member]] = {}
        for member in reversed(self.by_id.values()):
            standing = self.successors.get(member.id, member)
            for name in (member.item.stem, canonical(member.item.name)):
                names.setdefault(name, {})[standing.id] = standing
        return {name: list(members.values()) for name, members in names.items()}


class Registry:
    def __init__(
        self,
        project: Project,
        folders: Sequence[Path] = (),
        builtin: bool = True,
        progress: Progress | None = None,
    ) -> None:
        sources, problems = find_sources(project, folders, builtin)
        self.cards = CardIndex(project, progress)
        self.libraries = [LibraryIndex(project, source, self.cards, progress) for source in sources]
        self.problems = problems + self.cards.problems + [p for lib in self.libraries for p in lib.problems]
        members = [member for library in self.libraries for member in self._members(library)]
        self.roles = Roster("role", [member for member in members if not member.item.is_workflow])
        self.workflows = Roster("workflow", [member for member in members if member.item.is_workflow])

    def find(self, name: str) -> Member:
        """The role, or else the workflow, with this id, stem or display name."""
        roles, workflows = self.roles, self.workflows
        for roster in (roles, workflows):
            if roster.find(name):
                return roster.get(name)
        members = (*roles.by_id.values(), *workflows.by_id.values())
        known = (member.id if "/" in name else member.item.stem for member in members)
        raise ConductorError(f"unknown role or workflow {name[:80]!r}; {suggest(name, known)}")

    def role(self, name: str) -> Role:
        """The role that *name* means; an unknown or ambiguous name is an error."""
        role = self.roles.get(name).value
        assert isinstance(role, Role)
        return role

    def _members(self, library: LibraryIndex) -> list[Member]:
        name, items, own = library.source.name, library.items, self.cards.decks[OWN]
        deck = self.cards.deck_for(library.source.library.name or name, {item.stem for item in items})
        recognised = sum(1 for item in items if item.inferred_main)
        familiar = min(1.0, (recognised + 1) / (FAMILIAR_SHARE * (len(items) + 1))) ** 2
        members = []
        for number, item in enumerate(items):
            qualified = f"{name}/{item.stem}"
            cards, declared = [], item.capabilities
            for card in (own.get(qualified), own.get(item.stem), deck.get(item.stem)):
                if card and card.is_workflow == item.is_workflow:
                    cards.append(card)
                    declared = declared or card.capabilities
            # A kit card that lists no capability says that none fits.
            if declared or item.stem in deck:
                able = (dict.fromkeys(declared, 1.0), declared[0] if declared else "", 1.0)
            else:
                able = (
                    item.inferred,
                    item.inferred_main,
                    familiar if item.inferred or len(items) > FEW else 0.0,
                )
            members.append(Member(qualified, library, number, item, cards, *able))
        return members


def _successors(members: list[Member]) -> dict[str, Member]:
    """A project's file replaces its namesakes. A library's replaces the built-in one for the same work."""
    own = {m.item.stem: m for m in members if m.library.source.name == PROJECT}
    own |= {canonical(m.item.name): m for m in own.values() if canonical(m.item.name) not in own}
    successors = {}
    outside: dict[str, Member] = {}
    for member in members:
        library, item = member.library.source.name, member.item
        work = item.stem if item.is_workflow else member.main_capability
        namesake = own and library != PROJECT and (own.get(item.stem) or own.get(canonical(item.name)))
        if namesake:
            successors[member.id] = namesake
        elif library == BUILT_IN:
            if work in outside and not item.generalist:
                successors[member.id] = outside[work]
        elif (
            work and member.familiarity > 0.5 and (work not in outside or _fit(member) > _fit(outside[work]))
        ):
            outside[work] = member
    return successors


def _inheriting(new: Member, old: Member) -> Member:
    """*new* with the cards of the role it replaces, and if it is the project's own, its capabilities too."""
    new = new._replace(cards=[*new.cards, *old.cards])
    if new.library.source.name != PROJECT or new.item.capabilities:
        return new
    main = old.main_capability or new.main_capability
    capabilities = old.capabilities | {k: v for k, v in new.capabilities.items() if k not in old.capabilities}
    return new._replace(capabilities=capabilities, main_capability=main, familiarity=1.0)


def _fit(member: Member) -> tuple[bool, float]:
    return member.library.source.name == PROJECT, member.capabilities.get(member.main_capability, 0)
