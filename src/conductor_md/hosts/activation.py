"""Setting a project up, and taking Conductor out of it."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory
from typing import NamedTuple

from conductor_md.conductor.api import Conductor
from conductor_md.hosts import install, launcher
from conductor_md.hosts.guest import Draft
from conductor_md.hosts.survey import Survey
from conductor_md.hosts.table import Host
from conductor_md.project.errors import ConductorError, Problem, suggest
from conductor_md.project.files import read_text, write_atomically
from conductor_md.project.markdown import parse_document
from conductor_md.project.settings import with_setting
from conductor_md.project.tables import append_row

SETTINGS = ".conductor/settings.md"
CACHE = "CONDUCTOR_CACHE_DIR"
CHOICES = ("profile", "domain", "scenario")


class Removal(NamedTuple):
    draft: Draft
    keep_folders: frozenset[str]


class Activation(Conductor):
    def options(self, kind: str) -> list[str]:
        """The names that a profile, domain or scenario may have."""
        names = list(self._rules().tables[kind])
        return names if kind == "profile" else list(dict.fromkeys(["none", *names]))

    def option(self, kind: str, name: str) -> str:
        from conductor_md.project.markdown import canonical

        if canonical(name) not in self.options(kind):
            raise ConductorError(f"unknown {kind} {name!r}; {suggest(name, self.options(kind))}")
        return canonical(name)

    @contextmanager
    def leaving_no_trace(self) -> Iterator[None]:
        """Until the project has a cache of its own, keep what is derived out of the user's."""
        if self._project.home.is_dir() or CACHE in os.environ:
            yield
            return
        with TemporaryDirectory() as folder:
            os.environ[CACHE] = folder
            try:
                yield
            finally:
                del os.environ[CACHE]

    def usual_hosts(self) -> list[Host]:
        return install.installed_hosts(self._project) or install.detected_hosts(self._project)

    def plan(self, hosts: Sequence[Host], choices: dict[str, str]) -> Draft:
        """What setting up would write. Files of the user's own are written by the first run only."""
        if self.root == self._project.kit.resolve():
            raise ConductorError("this is Conductor's own folder; run this in your project")
        if str(self.root) == os.path.realpath(os.path.expanduser("~")):
            raise ConductorError("the hosts' files in the home folder are global; run this in a project")
        if self._project.home.is_symlink() or self._project.home.is_file():
            raise ConductorError(f"{self._project.home} is a link or a file; make it a real folder")
        draft, is_first = Draft(self.root), not (self.root / install.RECORD).exists()
        draft.edit(SETTINGS, lambda text: self._with_choices(text, choices, draft.problems))
        if is_first:
            self._add_starters(draft)
        install.install(draft, self._project, hosts)
        return draft

    def activate(self, draft: Draft) -> None:
        """Write *draft*, and tell the launcher where this Conductor is."""
        draft.apply()
        script = self.root / launcher.LAUNCHER
        if script.is_file() and not script.is_symlink() and not os.access(script, os.X_OK):
            script.chmod(script.stat().st_mode | 0o111)
        record = launcher.record_path(self._project)
        if not record.is_file() or record.read_bytes() != launcher.record_text():
            write_atomically(record, launcher.record_text())

    def fetch(self, name: str) -> None:
        """Fetch a library at its pin. The kit's own go to the project, since the kit may be read-only."""
        is_added = any(library.name == name and library.added for library in self.libraries())
        (self.sync_library if is_added else self.add_library)(name)

    def warm(self) -> None:
        """Build the index, the policy caches and the code map now, so that the first prompt is quick."""
        from conductor_md.hosts.chat import Chat

        self.map()
        self.bundle(self.route("fix the failing test", strict=False))
        self.gate("true", dry_run=True)
        Chat(self._project)

    def plan_removal(self) -> Removal:
        draft = Draft(self.root)
        return Removal(draft, install.uninstall(draft, self._project))

    def deactivate(self, removal: Removal, *, purge: bool) -> None:
        """Carry out *removal*. With *purge*, `.conductor/` and the submodule's environment go too."""
        from conductor_md.registry.sources import remove_tree

        removal.draft.apply(removal.keep_folders)
        if purge and self._project.home.is_dir() and not self._project.home.is_symlink():
            remove_tree(self._project.home)
        git = launcher.common_git_dir(self._project)
        # Other worktrees, and other projects of one repository, share the record.
        if git and not (git / "worktrees").exists() and (self.root / ".git").exists():
            launcher.record_path(self._project).unlink(missing_ok=True)
            if purge:
                shutil.rmtree(git / "conductor", ignore_errors=True)
            with suppress(OSError):
                (git / "conductor").rmdir()

    def _with_choices(self, text: str | None, choices: dict[str, str], notes: list[Problem]) -> str:
        text = self._starter("settings") if text is None else text
        for kind, name in choices.items():
            if found := re.search(rf"(?mi)^{kind}[ \t]*:.*", text):
                if getattr(self._settings, kind) != name:
                    line = text.count("\n", 0, found.start()) + 1
                    remedy = f"to make it {name}, edit that line"
                    notes.append(Problem(SETTINGS, line, f"the {kind} is already set", remedy, "warning"))
            elif name != "none":
                text = with_setting(text, kind, name)
        return text

    def _add_starters(self, draft: Draft) -> None:
        from conductor_md.routing import rules
        from conductor_md.verify.propose import proposed_checks

        survey, kit = Survey(self._project), self._project.kit
        table = "---\nformat: 1\n---\n" + read_text(kit / rules.FILE)
        for role, globs in survey.path_rules():
            cells = {"paths": ", ".join(f"`{glob}`" for glob in globs), "role": role, "match": "hint"}
            table = append_row(table, parse_document(table, kit / rules.FILE).sections, rules.COLUMNS, cells)
        if not (self._project.home / "ROUTING.md").exists():
            draft.create(f".conductor/{rules.FILE}", table)
        product = read_text(kit / "business/product.md")
        for heading, fact, source in reversed(survey.facts()):
            product += "" if f"## {heading}\n" in product else f"\n## {heading}\n\n"
            head, title, rest = product.partition(f"## {heading}\n\n")
            gap = "\n" if rest.startswith("<") else ""
            product = f"{head}{title}- {fact} (source: {source})\n{gap}{rest}"
        draft.create(".conductor/business/product.md", product)
        draft.create(".conductor/governance/checks.md", proposed_checks(self.root))
        if kit.resolve().is_relative_to(self.root) and (kit / ".git").exists():
            path = kit.resolve().relative_to(self.root).as_posix()
            steps = self._starter("from the submodule").replace("{path}", path)
        else:
            steps = self._starter("from the package")
        draft.create(".conductor/README.md", self._starter("readme").replace("{steps}", steps.strip()))

    def _starter(self, name: str) -> str:
        """The fenced text under the heading *name* in session/starters.md."""
        path = self._project.kit / "session/starters.md"
        section = next(s for s in parse_document(read_text(path), path).sections if s.title.lower() == name)
        return section.blocks[-1].text.partition("\n")[2].rpartition("\n")[0] + "\n"
