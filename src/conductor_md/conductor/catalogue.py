"""Looking at roles and workflows, and managing the libraries that they come from."""

from pathlib import Path
from typing import TYPE_CHECKING, cast

from conductor_md.conductor.routing import Routing
from conductor_md.project.errors import ConductorError, suggest
from conductor_md.project.paths import inside

if TYPE_CHECKING:
    from conductor_md.registry.model import Part, Role, Workflow
    from conductor_md.registry.registry import Member
    from conductor_md.registry.sources import LibraryInfo


class Catalogue(Routing):
    def roles(self) -> tuple["Role", ...]:
        """The roles that tasks can be routed to, by id. Those that another has replaced are left out."""
        return cast("tuple[Role, ...]", tuple(sorted(role.value for role in self._registry.roles.active)))

    def workflows(self) -> tuple["Workflow", ...]:
        values = sorted(workflow.value for workflow in self._registry.workflows.active)
        return cast("tuple[Workflow, ...]", tuple(values))

    def find(self, name: str) -> "Role | Workflow":
        """The role, or else the workflow, with this id, stem or display name."""
        return self._member(name).value

    def fallbacks(self, role: str) -> tuple[str, ...]:
        """The ids that take over, in turn, when *role* fails. After the last, the user does."""
        from conductor_md.registry.fallbacks import Fallbacks

        return Fallbacks(self._registry).chain(self._registry.roles.get(role))

    def show(self, name: str, *, step: int | None = None, file: str | None = None) -> str:
        """The instructions of a role or workflow, one *step* of them, or another *file* of its library.

        The text is adapted as it is in a bundle, but never trimmed.
        """
        from conductor_md.bundle.steps import References, steps_of

        member = self._member(name)
        parts = self._library_file(member, file) if file else member.parts()
        steps = steps_of(References(member, self.root).resolve(parts))
        if step is not None and not 1 <= step <= len(steps):
            raise ConductorError(f"{member.id} has steps 1 to {len(steps)}")
        return "\n\n".join(one.text for one in (steps if step is None else [steps[step - 1]])) + "\n"

    def libraries(self) -> tuple["LibraryInfo", ...]:
        """The libraries that the project added, and the kit's submodules."""
        from conductor_md.registry.sources import list_libraries

        return tuple(list_libraries(self._project))

    def add_library(
        self, source: str, *, name: str | None = None, commit: str | None = None
    ) -> "LibraryInfo":
        """Add a known name, git URL or folder to the project, pinned to *commit* or to what it is now."""
        from conductor_md.registry.sources import add_library

        self._forget_roles()
        return add_library(self._project, source, name, commit)

    def sync_library(self, name: str) -> "LibraryInfo":
        """Fetch a library at its pinned commit."""
        from conductor_md.registry.sources import sync_library

        self._forget_roles()
        return sync_library(self._project, name)

    def remove_library(self, name: str) -> None:
        from conductor_md.registry.sources import remove_library

        self._forget_roles()
        remove_library(self._project, name)

    def _member(self, name: str) -> "Member":
        roles, workflows = self._registry.roles, self._registry.workflows
        for roster in (roles, workflows):
            if roster.find(name):
                return roster.get(name)
        members = (*roles.by_id.values(), *workflows.by_id.values())
        known = (member.id if "/" in name else member.item.stem for member in members)
        raise ConductorError(f"unknown role or workflow {name[:80]!r}; {suggest(name, known)}")

    def _library_file(self, member: "Member", file: str) -> list["Part"]:
        from conductor_md.project.markdown import read_document
        from conductor_md.project.secrets import load_secrets
        from conductor_md.registry.entries import adapted_parts

        source = member.library.source
        for base in (source.folder / Path(member.item.file).parent, source.folder, self.root):
            name = inside(source.folder, base / file) or ""
            readable = name.endswith(".md") and not load_secrets(self._project).is_secret_file(name)
            if readable and (base / file).is_file():
                return adapted_parts(read_document(base / file).sections, source.library)
        raise ConductorError(f"{source.name} has no Markdown file {file}")

    def _forget_roles(self) -> None:
        for name in ("_registry", "_routers", "_kept_tables", "_meaning"):
            self.__dict__.pop(name, None)
