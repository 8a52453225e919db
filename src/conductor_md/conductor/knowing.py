"""What the project already knows: knowledge, memory and the code map."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from conductor_md.conductor.mapping import Mapping
from conductor_md.conductor.recording import Recording
from conductor_md.project.errors import ConductorError, Problem, suggest

if TYPE_CHECKING:
    from conductor_md.context.knowledge import Knowledge, Note


class Context(NamedTuple):
    """`notes` come most relevant first. `missing` names the wanted files that are absent or refused."""

    notes: tuple["Note", ...]
    missing: tuple[str, ...]


class Knowing(Recording, Mapping):
    def propose(self, text: str, *, file: str = "insights", section: str = "Notes") -> str:
        """Propose *text* for the knowledge *file* in business/; returns the id for the user to accept."""
        self._require_setup()
        text, section = " ".join(text.split()), " ".join(section.split())
        if not (0 < len(text) <= 2000 and 0 < len(section) <= 100):
            raise ConductorError("a proposal needs a text of 1 to 2,000 characters and a section of 1 to 100")
        files = {Path(name).stem: name for name in self._knowledge.names}
        name = Path(file.lower()).stem
        if name not in files:
            raise ConductorError(f"there is no knowledge file {file!r}; {suggest(name, files)}")
        summary = f"add to business/{files[name]}: {text}"
        return self._propose("knowledge", summary, file=files[name], text=f"## {section}\n\n- {text}")

    def note(
        self,
        title: str,
        body: str,
        *,
        kind: str = "decision",
        paths: Iterable[str] = (),
        roles: Iterable[str] = (),
        supersedes: Iterable[str] = (),
    ) -> Path:
        """Write a "decision" record or "design" note to .conductor/decisions/, and return its path.

        Memory offers it to later tasks that share its words, *paths* (globs) or *roles*, and stops
        offering the records and logged decisions that it *supersedes*.
        """
        from conductor_md.context import memory as records
        from conductor_md.context.memory import decisions
        from conductor_md.project.secrets import load_secrets

        self._require_setup()
        if kind not in records.KINDS:
            raise ConductorError(f"unknown kind {kind!r}; {suggest(kind, records.KINDS)}")
        title, body = " ".join(title.split()), body.replace("\r\n", "\n").strip()
        if not (0 < len(title) <= 200 and 0 < len(body) <= records.MAX_CHARS):
            limits = f"a title of 1 to 200 characters and a body of 1 to {records.MAX_CHARS:,}"
            raise ConductorError(f"a note needs {limits}")
        old = list(map(records.record_id, supersedes))
        known = [memory.id for memory in decisions(self._log, records.load_records(self._project)[0])[0]]
        for id in old:
            if id not in known:
                raise ConductorError(f"there is no decision {id!r} to supersede; {suggest(id, known)}")
        ids = [self._registry.role(role).id for role in roles]
        meta: dict[str, object] = {"kind": kind, "paths": list(paths), "roles": ids, "supersedes": old}
        redact = load_secrets(self._project).redact
        return records.write_record(self._project, redact(title), redact(body), meta)

    def _context(
        self,
        task: str,
        *,
        mode: str,
        roles: Sequence[str],
        capabilities: Sequence[str],
        files: Sequence[str],
        wanted: Sequence[str],
        in_chat: bool = False,
    ) -> Context:
        """What a bundle should carry. *roles* are ids; *files* are those named or likely.

        An agent *in_chat* has seen how that chat's own tasks ended.
        """
        from conductor_md.context.knowledge import Note

        knowledge = self._knowledge
        asked = {name: knowledge.required(name) for name in wanted}
        loaded = {knowledge.locate(name) for name in wanted}
        notes = [note for note in asked.values() if isinstance(note, Note)]
        if self._project.home.is_dir():
            recalled = self._recall(task, files, roles, self._log.session if in_chat else "")
            notes.append(Note("Earlier decisions and outcomes", _bullets(recalled)))
            notes.append(Note("Likely files", _bullets(self._describe_files(task, files) if files else ())))
            notes.append(Note("Lines that share the task's words", _bullets(self._leads(task))))
        notes += knowledge.passages(task, loaded, everything=mode == "plan")
        notes += knowledge.checklists(task, capabilities, loaded) if mode != "ask" else ()
        missing = (name for name, note in asked.items() if isinstance(note, Problem))
        return Context(tuple(note for note in notes if note.text), tuple(missing))

    def _context_problems(self, wanted: Iterable[str]) -> list[Problem]:
        """For `lint`: *wanted* holds every context path in ROUTING.md."""
        from conductor_md.context.codemap.files import load_kinds
        from conductor_md.context.memory import load_records

        had = sorted({name for role in self._registry.roles.active for name in role.capabilities})
        problems = [*self._knowledge.problems(wanted, had), *load_records(self._project)[1]]
        return [*problems, *filter(None, [load_kinds(self._project).problem])]

    @cached_property
    def _knowledge(self) -> "Knowledge":
        from conductor_md.context.knowledge import Knowledge

        return Knowledge(self._project)

    def _recall(self, task: str, files: Sequence[str], roles: Sequence[str], seen: str = "") -> list[str]:
        from conductor_md.context.memory import load_records, recall

        return recall(self._log, load_records(self._project)[0], task, files, roles, seen)

    def _require_setup(self) -> None:
        if not self._project.home.is_dir():
            raise ConductorError(f"{self.root} is not set up; run `conductor init` first")


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
