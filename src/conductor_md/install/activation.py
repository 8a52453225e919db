"""Setting a project up, and taking Conductor out of it."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

from conductor_md.hosts.base import Host
from conductor_md.install import host_files, launcher
from conductor_md.install.changes import Draft
from conductor_md.install.survey import Survey
from conductor_md.project.errors import ConductorError, Problem, suggest
from conductor_md.project.files import read_text, write_atomically
from conductor_md.project.markdown import canonical, parse_document
from conductor_md.project.progress import ticking
from conductor_md.project.root import LAUNCHER, Project
from conductor_md.project.scratch import remove_leftovers, remove_tree, scratch_folder
from conductor_md.project.settings import with_setting
from conductor_md.project.tables import append_row
from conductor_md.registry import sources
from conductor_md.routing import rules
from conductor_md.tasks.chat import Chat
from conductor_md.verify.propose import proposed_checks
from conductor_md.verify.stage import slot_of
from conductor_md.workspace import Workspace

if TYPE_CHECKING:
    from conductor_md.conductor import Conductor

SETTINGS = ".conductor/settings.md"
CACHE = "CONDUCTOR_CACHE_DIR"
CHOICES = ("profile", "domain", "scenario")


class Removal(NamedTuple):
    draft: Draft
    keep_folders: frozenset[str]


def choices_for(workspace: Workspace, kind: str) -> list[str]:
    """The names that a profile, domain or scenario may have."""
    names = list(workspace.rules().tables[kind])
    return names if kind == "profile" else list(dict.fromkeys(["none", *names]))


def checked_choice(workspace: Workspace, kind: str, name: str) -> str:
    if canonical(name) not in choices_for(workspace, kind):
        raise ConductorError(f"unknown {kind} {name!r}; {suggest(name, choices_for(workspace, kind))}")
    return canonical(name)


@contextmanager
def leaving_no_trace(project: Project) -> Iterator[None]:
    """Until the project has a cache of its own, keep what is derived out of the user's."""
    if project.home.is_dir() or CACHE in os.environ:
        yield
        return
    with scratch_folder() as folder:
        os.environ[CACHE] = str(folder)
        try:
            yield
        finally:
            del os.environ[CACHE]


def usual_hosts(project: Project) -> list[Host]:
    return host_files.installed_hosts(project) or host_files.detected_hosts(project)


def plan_setup(workspace: Workspace, hosts: Sequence[Host], choices: dict[str, str]) -> Draft:
    """What setting up would write. Files of the user's own are written by the first run only."""
    project = workspace.project
    if project.root == project.kit.resolve():
        raise ConductorError("this is Conductor's own folder; run this in your project")
    if str(project.root) == os.path.realpath(os.path.expanduser("~")):
        raise ConductorError("the hosts' files in the home folder are global; run this in a project")
    if project.home.is_symlink() or project.home.is_file():
        raise ConductorError(f"{project.home} is a link or a file; make it a real folder")
    draft, is_first = Draft(project.root), not (project.root / host_files.RECORD).exists()
    draft.edit(SETTINGS, lambda text: _with_choices(workspace, text, choices, draft.problems))
    if is_first:
        _add_starters(project, draft)
    host_files.install(draft, project, hosts)
    return draft


def activate(project: Project, draft: Draft) -> None:
    """Write *draft*, and tell the launcher where this Conductor is."""
    remove_leftovers(project, host_files.folders(project))
    draft.apply()
    script = project.root / LAUNCHER
    if script.is_file() and not script.is_symlink() and not os.access(script, os.X_OK):
        script.chmod(script.stat().st_mode | 0o111)
    record = launcher.record_path(project)
    if not record.is_file() or record.read_bytes() != launcher.record_text():
        write_atomically(record, launcher.record_text())


def failures(project: Project, hosts: Sequence[Host], draft: Draft) -> dict[str, str]:
    """Why each host that *draft* has left without its hooks, or else without instructions, is not set up."""
    found = {}
    for host in hosts:
        files = (host_files.instruction_file(project.root, host), host.read_list)
        stuck = [p.path for p in draft.problems if p.severity == "error" and p.path in files]
        found[host.name] = (
            f"{stuck[0]} was left alone" if stuck and not host.hooks else host_files.obstacle(project, host)
        )
    return {name: cause for name, cause in found.items() if cause}


def fetch_library(workspace: Workspace, library: sources.LibraryInfo) -> None:
    """Fetch a library at its pin. The kit's own go to the project, since the kit may be read-only."""
    if library.added:
        sources.sync_library(workspace.project, library.name, workspace.options.progress)
    else:
        sources.add_library(workspace.project, library.name, None, None, workspace.options.progress)


def warm(conductor: "Conductor") -> None:
    """Build the index, the policy caches and the code map now, so that the first prompt is quick."""
    with ticking(conductor.workspace.options.progress, "indexing the project", at_once=False):
        conductor.map()
        conductor.bundle(conductor.route("fix the failing test", strict=False))
        conductor.gate("true", dry_run=True)
        Chat(conductor.workspace.project)


def plan_removal(project: Project) -> Removal:
    draft = Draft(project.root)
    return Removal(draft, host_files.uninstall(draft, project))


def deactivate(project: Project, removal: Removal, *, purge: bool) -> None:
    """Carry out *removal*. With *purge*, `.conductor/` and the submodule's environment go too."""
    remove_leftovers(project, host_files.folders(project))
    removal.draft.apply(removal.keep_folders)
    with suppress(OSError):
        remove_tree(slot_of(project))
    if purge and project.home.is_dir() and not project.home.is_symlink():
        remove_tree(project.home)
    git = None if (project.root / LAUNCHER).exists() else project.common_git_dir  # a kept launcher needs it
    # Other worktrees, and other projects of one repository, share the record.
    if git and not (git / "worktrees").exists() and (project.root / ".git").exists():
        launcher.record_path(project).unlink(missing_ok=True)
        if purge:
            shutil.rmtree(git / "conductor", ignore_errors=True)
        with suppress(OSError):
            (git / "conductor").rmdir()


def _with_choices(
    workspace: Workspace, text: str | None, choices: dict[str, str], notes: list[Problem]
) -> str:
    text = _starter(workspace.project, "settings") if text is None else text
    for kind, name in choices.items():
        if found := re.search(rf"(?mi)^{kind}[ \t]*:.*", text.partition("\n---")[0]):
            if getattr(workspace.settings, kind) != name:
                line = text.count("\n", 0, found.start()) + 1
                remedy = f"to make it {name}, edit that line"
                notes.append(Problem(SETTINGS, line, f"the {kind} is already set", remedy, "warning"))
        elif name != "none":
            text = with_setting(text, kind, name)
    return text


def _add_starters(project: Project, draft: Draft) -> None:
    survey, kit = Survey(project), project.kit
    table = "---\nformat: 1\n---\n" + read_text(kit / rules.FILE)
    for role, globs in survey.path_rules():
        cells = {"paths": ", ".join(f"`{glob}`" for glob in globs), "role": role, "match": "hint"}
        table = append_row(table, parse_document(table, kit / rules.FILE).sections, rules.COLUMNS, cells)
    if not (project.home / "ROUTING.md").exists():
        draft.create(f".conductor/{rules.FILE}", table)
    product = read_text(kit / "business/product.md")
    for heading, fact, source in reversed(survey.facts()):
        product += "" if f"## {heading}\n" in product else f"\n## {heading}\n\n"
        head, title, rest = product.partition(f"## {heading}\n\n")
        gap = "\n" if rest.startswith("<") else ""
        product = f"{head}{title}- {fact} (source: {source})\n{gap}{rest}"
    draft.create(".conductor/business/product.md", product)
    draft.create(".conductor/governance/checks.md", proposed_checks(project.root))
    if kit.resolve().is_relative_to(project.root) and (kit / ".git").exists():
        path = kit.resolve().relative_to(project.root).as_posix()
        steps = _starter(project, "from the submodule").replace("{path}", path)
    else:
        steps = _starter(project, "from the package")
    draft.create(".conductor/README.md", _starter(project, "readme").replace("{steps}", steps.strip()))


def _starter(project: Project, name: str) -> str:
    """The fenced text under the heading *name* in session/starters.md."""
    path = project.kit / "session/starters.md"
    section = next(s for s in parse_document(read_text(path), path).sections if s.title.lower() == name)
    return section.blocks[-1].text.partition("\n")[2].rpartition("\n")[0] + "\n"
