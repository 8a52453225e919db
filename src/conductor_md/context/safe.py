"""Reading a file for a prompt. A cloned repository chooses the paths, so none is taken on trust."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from conductor_md.project.cache import compiled
from conductor_md.project.errors import FileError, Problem
from conductor_md.project.files import read_text
from conductor_md.project.paths import inside
from conductor_md.project.root import Project

if TYPE_CHECKING:
    from conductor_md.project.secrets import Secrets


def read_all(
    project: Project, name: str, paths: Sequence[Path], parse: Callable[[str, Path], Any]
) -> tuple[dict[str, Any], list[Problem]]:
    """`parse(text, path)` for each path, cached under *name*, and a problem for each that was refused.

    A path that leaves the project or the kit, or is a secrets file, is not read.
    Secrets in the text are redacted.
    """

    def build(_sources: Sequence[Path]) -> tuple[dict[str, Any], list[Problem]]:
        from conductor_md.project.secrets import load_secrets

        secrets, values, problems = load_secrets(project), {}, []
        for path in paths:
            try:
                _check(project, secrets, path)
                values[str(path)] = parse(secrets.redact(read_text(path)), path)
            except FileError as error:
                problems.append(error.problem)
        return values, problems

    sources = [*paths, *project.layers("governance/secrets.md"), Path(parse.__code__.co_filename)]
    values, problems = compiled(project, name, sources, build).value
    return values, [Problem(*problem) for problem in problems]


def is_relative(name: str) -> bool:
    """Ask before looking for a file: on Windows, merely looking for //host/file contacts the host."""
    return not name.startswith(("/", "\\")) and name[1:2] != ":"


def _check(project: Project, secrets: "Secrets", path: Path) -> None:
    tops = [top for top in (project.root, project.kit) if path.is_relative_to(top)]
    targets = [target for top in tops if (target := inside(top, path)) is not None]
    if not targets:
        raise FileError(path, 1, "this path leads out of the project", "put a copy inside it")
    if any(map(secrets.is_secret_file, [path.name, *targets])):
        raise FileError(path, 1, "this is a secrets file, which is never read", "name another file")
