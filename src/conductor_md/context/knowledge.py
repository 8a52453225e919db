"""What the project knows: the Markdown in business/, and the files that a route asks for."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from conductor_md.project.cache import compiled, short_key
from conductor_md.project.errors import FileError, Problem, suggest
from conductor_md.project.files import read_text
from conductor_md.project.markdown import parse_document, split_list
from conductor_md.project.paths import inside
from conductor_md.project.root import Project
from conductor_md.project.secrets import Secrets, load_secrets
from conductor_md.project.words import relevance, subject, terms

FOLDER = "business"
_PASSAGES = 6
_BEARS, _BEARS_IF_GENERAL, _BEARS_IF_COPIED = 0.7, 1.4, 2.1  # about one, two and three shared words


class Note(NamedTuple):
    """A piece of a bundle. One that is `required` was asked for by a routing rule."""

    title: str
    text: str
    required: bool = False


class Page(NamedTuple):
    """A file less its comments and empty sections.

    Each passage is a paragraph or bullet: its heading, its text and its terms.
    """

    text: str
    capabilities: list[str] | None
    passages: list[tuple[str, str, list[str]]]


class Knowledge:
    """The files in business/ by name, such as `domains/api.md`.

    A project's file adds to the kit's of that name, or replaces it if it has `capabilities` of its own.
    """

    def __init__(self, project: Project) -> None:
        self._project = project
        kit, folder = _names(project.kit / FOLDER), project.home / FOLDER
        own = {FOLDER: folder} if project.bad_link(folder) else _names(folder)  # refused whole, not listed
        self._topics = [name for name in kit if "/" not in name]
        self._paths = kit | own
        self._own = own
        values, self._problems = read_all(project, "knowledge", [*kit.values(), *own.values()], _parse)
        self._pages: dict[str, Page] = {}
        for name, path in [*kit.items(), *own.items()]:
            if value := values.get(str(path)):
                page = Page(*value)
                if page.capabilities is None and name in self._pages:
                    text, capabilities, passages = self._pages[name]
                    page = Page(f"{page.text}\n\n{text}".strip(), capabilities, page.passages + passages)
                self._pages[name] = page

    @property
    def names(self) -> list[str]:
        return list(self._paths)

    def locate(self, name: str) -> Path | None:
        """The file that a routing rule means by *name*."""
        project, name = self._project, name.replace("\\", "/")
        tops = (project.home, project.root, project.kit, project.home / FOLDER, project.kit / FOLDER)
        return next((top / name for top in tops if is_relative(name) and os.path.isfile(top / name)), None)

    def required(self, name: str) -> Note | Problem:
        """The file *name*, or why it cannot be had. The text of an unfilled template is empty."""
        if (path := self.locate(name)) is None:
            return Problem(name, 1, "the project has no such context file", "create it, or mend ROUTING.md")
        known = next((key for key, own in self._paths.items() if own == path), "")
        if known in self._pages and not self._problems:
            return Note(name, self._pages[known].text, required=True)
        values, problems = read_all(self._project, f"context-{short_key(path)}", [path], _text)
        return problems[0] if problems else Note(name, values[str(path)], required=True)

    def checklists(
        self, task: str, capabilities: Iterable[str], loaded: Collection[Path | None]
    ) -> list[Note]:
        """The files whose frontmatter names one of *capabilities*, in their order.

        The project's own are whole. The kit's know nothing of it, so they give only what bears on *task*.
        """
        names = dict.fromkeys(
            name
            for capability in capabilities
            for name, page in self._pages.items()
            if capability in (page.capabilities or ()) and self._paths[name] not in loaded
        )
        notes = []
        for name in names:
            text, _, passages = self._pages[name]
            if name not in self._own:
                scores = relevance(subject(task), [passage[2] for passage in passages])
                text = _join(
                    p[:2] for p, score in zip(passages, scores, strict=True) if score >= _BEARS_IF_GENERAL
                )
            notes.append(Note(f"{FOLDER}/{name}", text))
        return [note for note in notes if note.text]

    def passages(self, task: str, loaded: Collection[Path | None], *, everything: bool) -> list[Note]:
        """What the topic files say about *task*, a note a file; with *everything*, then the rest."""
        names = [name for name in self._topics if name in self._pages and self._paths[name] not in loaded]
        found = [(name, *passage) for name in names for passage in self._pages[name].passages]
        scores = relevance(subject(task), [passage[3] for passage in found]) if found else []
        # What `init` copied from the repository the agent can read there, so it must bear on more.
        copied = [passage[2].endswith(")") and " (source: " in passage[2] for passage in found]
        best = [
            at for at, score in enumerate(scores) if score >= (_BEARS_IF_COPIED if copied[at] else _BEARS)
        ]
        best = sorted(best, key=lambda at: -scores[at])[:_PASSAGES]
        rest = [at for at in range(len(found)) if everything and at not in best and not copied[at]]
        notes = []
        for chosen, suffix in ((best, ""), (rest, ", background")):
            for name in dict.fromkeys(found[at][0] for at in chosen):
                passages = [found[at][1:3] for at in sorted(chosen) if found[at][0] == name]
                notes.append(Note(f"{FOLDER}/{name}{suffix}", _join(passages)))
        return notes

    def problems(self, wanted: Iterable[str], capabilities: Collection[str]) -> Iterator[Problem]:
        """Files that cannot be read, *wanted* ones that cannot be had, and those that nothing loads.

        *capabilities* are those that some role has.
        """
        yield from self._problems
        loaded = set()
        for name in wanted:
            loaded.add(self.locate(name))
            if isinstance(problem := self.required(name), Problem) and problem not in self._problems:
                yield problem
        for name, path in self._own.items():
            page = self._pages.get(name)
            if not page or name in self._topics or path in loaded:
                continue
            if not (listed := page.capabilities):
                remedy = "name it under Context in ROUTING.md, or give it `capabilities:` in its frontmatter"
                yield Problem(str(path), 1, "nothing loads this file", remedy, "warning")
            elif not any(each in capabilities for each in listed):
                cause = f"nothing loads this file, since no role has the capability {listed[0]!r}"
                yield Problem(str(path), 1, cause, suggest(listed[0], capabilities), "warning")


def _names(folder: Path) -> dict[str, Path]:
    """The knowledge files below *folder*. Those named in capitals, such as ROUTING.md, are policy."""
    names = {}
    for parent, _, files in os.walk(folder):
        for file in files:
            if file.lower().endswith(".md") and not file[:-3].isupper() and file.lower() != "routing.md":
                path = os.path.join(parent, file)
                names[path[len(str(folder)) + 1 :].replace(os.sep, "/").lower()] = Path(path)
    return dict(sorted(names.items()))


def _text(text: str, path: Path) -> str:
    return _parse(text, path).text


def _parse(text: str, path: Path) -> Page:
    if path.suffix.lower() not in (".md", ".markdown"):
        fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
        return Page(f"{fence}\n{text.strip()}\n{fence}" if text.strip() else "", None, [])
    document = parse_document(text, path)
    if path.parent.name in (FOLDER, "domains"):  # elsewhere `format:` may be another tool's key
        document.check_format()
    passages = [
        (section.title if section.level > 1 else "", part.strip("\n"))
        for section in document.sections
        for block in section.blocks
        if block.kind != "comment"
        for part in (re.split(r"\n(?=[-*+] )", block.text) if block.kind == "text" else [block.text])
        if part.strip()
    ]
    listed = document.meta.get("capabilities")
    capabilities = None if listed is None else [name.lower() for name in split_list(listed)]
    indexed = [(title, part, sorted(set(terms(part.partition(" (source: ")[0])))) for title, part in passages]
    return Page(_join(passages), capabilities, indexed)


def _join(passages: Iterable[tuple[str, str]]) -> str:
    """Headings become bold lines, so that they cannot pass for the bundle's own."""
    text, last_title, last_start = "", "", ""
    for title, part in passages:
        if title != last_title:
            text, last_start = f"{text}\n\n**{title}**" if title else text, ""
        text += ("\n" if part[:2] == last_start in ("- ", "* ", "+ ") else "\n\n") + part
        last_title, last_start = title, part[:2]
    return text.strip()


def read_all(
    project: Project, name: str, paths: Sequence[Path], parse: Callable[[str, Path], Any]
) -> tuple[dict[str, Any], list[Problem]]:
    """`parse(text, path)` for each path, cached under *name*, and a problem for each that was refused.

    A path that leaves the project or the kit, or is a secrets file, is not read.
    Secrets in the text are redacted.
    """

    def build(_sources: Sequence[Path]) -> tuple[dict[str, Any], list[Problem]]:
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


def _check(project: Project, secrets: Secrets, path: Path) -> None:
    tops = [top for top in (project.root, project.kit) if path.is_relative_to(top)]
    targets = [target for top in tops if (target := inside(top, path)) is not None]
    if not targets or ".git" in targets[0].lower().split("/"):
        raise FileError(path, 1, "this path leads out of the project", "put a copy inside it")
    if any(map(secrets.is_secret_file, [path.name, *targets])):
        raise FileError(path, 1, "this is a secrets file, which is never read", "name another file")
