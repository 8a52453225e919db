"""Everything under .conductor/ that can run, and the red-team configs, for the user to accept."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from conductor_md.project.errors import ConductorError
from conductor_md.project.files import read_text
from conductor_md.project.paths import inside
from conductor_md.project.root import Project
from conductor_md.project.secrets import load_secrets
from conductor_md.project.trust import distrust, is_trusted, trust
from conductor_md.verify import redteam
from conductor_md.verify.policy import FILE, CheckPolicy
from conductor_md.verify.promptfoo import ASSERTIONS_FILE, loads


class Runnable(NamedTuple):
    """A command, or a whole file. `text` is exactly what gets accepted; one with a `problem` cannot be."""

    kind: str
    source: str
    text: str
    trusted: bool
    problem: str = ""


def runnables(project: Project, policy: CheckPolicy) -> list[Runnable]:
    found = []
    for check in policy.checks:
        source = f".conductor/{FILE}:{check.scope.line}"
        for command in filter(None, (check.command, check.one_test)):
            found.append(Runnable(f"{check.name} check", source, command, is_trusted(project, command)))
        if check.config:
            found += config_files(project, check.config)
    found += [redteam_config(project, config) for config in redteam.configs(project)]
    files = [("Python tool", path) for top in project.own("tools") for path in sorted(top.glob("*.py"))]
    files += [("executor commands", project.home / "governance/executors.md")]
    files += [("promptfoo assertions", project.home / ASSERTIONS_FILE)]
    return found + [whole_file(project, kind, path) for kind, path in files if path.exists()]


def accept(project: Project, shown: Iterable[Runnable], *, revoke: bool = False) -> None:
    for item in shown:
        if not item.problem:
            (distrust if revoke else trust)(project, item.text)


def config_files(project: Project, config: str) -> list[Runnable]:
    """A promptfoo config and what it loads."""
    loaded = loads(project.root, [config], load_secrets(project))
    if loaded.problem:
        return [Runnable("promptfoo file", config, "", False, loaded.problem)]
    return [whole_file(project, "promptfoo file", path) for path in loaded.files]


def redteam_config(project: Project, config: str) -> Runnable:
    """A red-team config with its generated attacks. The files that they load may change afterwards."""
    kind, names = "red-team config", redteam.files(project.root, config)
    files = [whole_file(project, kind, project.root / name) for name in names]
    problems = [loads(project.root, names, load_secrets(project)).problem, *(file.problem for file in files)]
    if problem := next(filter(None, problems), ""):
        return Runnable(kind, config, "", False, problem)
    # With the names, since the same text in another folder would run other files.
    text = "\n".join(f"# {name}\n{file.text}" for name, file in zip(names, files, strict=True))
    return Runnable(kind, config, text, is_trusted(project, text))


def whole_file(project: Project, kind: str, path: Path) -> Runnable:
    try:
        if (name := inside(project.root, path)) is None or load_secrets(project).is_secret_file(name):
            raise ConductorError(f"{path} leads outside the project, or to a secrets file")
        read_text(path)  # refuses what is too large, or no text, to be shown
        content = path.read_bytes()
    except ConductorError as error:
        return Runnable(kind, path.name, "", False, str(error))
    return Runnable(kind, name, content.decode(), is_trusted(project, content))
