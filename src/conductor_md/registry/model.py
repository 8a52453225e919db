"""What the registry holds."""

from typing import NamedTuple

BUILT_IN = "core"
PROJECT = "project"


class Role(NamedTuple):
    """A role and its fingerprint: `hash`, `division`, `capabilities` and `tools`.

    `tools` is None when the file sets no limit; an empty tuple allows no tool.
    """

    id: str
    name: str
    description: str
    path: str
    hash: str
    division: str
    capabilities: tuple[str, ...]
    tools: tuple[str, ...] | None
    read_only: bool
    generalist: bool


class Workflow(NamedTuple):
    id: str
    name: str
    description: str
    path: str
    hash: str
    division: str
    capabilities: tuple[str, ...]
    tools: tuple[str, ...] | None
    read_only: bool
    triggers: tuple[str, ...]


class Part(NamedTuple):
    """One Markdown section of a role or workflow: its blocks are paragraphs and whole fences."""

    title: str
    level: int
    blocks: tuple[str, ...]

    @property
    def text(self) -> str:
        heading = [f"{'#' * self.level} {self.title}"] if self.level else []
        return "\n\n".join([*heading, *self.blocks])
