"""What every part of `Conductor` shares."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from conductor_md.project.root import Project
from conductor_md.project.settings import Settings, load_settings

if TYPE_CHECKING:
    from conductor_md.registry.registry import Registry


class Options(NamedTuple):
    libraries: tuple[Path, ...] = ()
    builtin: bool = True
    semantic: bool = False
    session: str | None = None
    progress: Callable[[str], None] | None = None


class Base:
    def __init__(self, project: Project, options: Options) -> None:
        self._project = project
        self._options = options

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str] = ".",
        *,
        libraries: Iterable[str | os.PathLike[str]] = (),
        builtin: bool = True,
        semantic: bool = False,
        session: str | None = None,
        progress: Callable[[str], None] | None = None,
    ) -> Self:
        """Open the project that holds *path*; it need not be set up.

        Roles and settings are read when first needed and then kept, so load again to see edits to
        them. *session* names the session to act in; the default is the latest. *progress* is told
        about slow work, such as building an index.
        """
        folders = tuple(Path(os.path.realpath(folder)) for folder in libraries)
        return cls(Project.find(path), Options(folders, builtin, semantic, session, progress))

    @property
    def root(self) -> Path:
        """The project's root folder."""
        return self._project.root

    @cached_property
    def _settings(self) -> Settings:
        return load_settings(self._project)

    @property
    def _semantic(self) -> bool:
        return self._options.semantic or self._settings.semantic

    @cached_property
    def _registry(self) -> "Registry":
        from conductor_md.registry.registry import Registry

        options = self._options
        return Registry(self._project, options.libraries, options.builtin, options.progress)
