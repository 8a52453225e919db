"""Which of the project's checks an agent's command runs, such that its exit code is theirs."""

import os
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from tree_sitter import Node

from conductor_md.governance.shell.grammar import UnreadableError, parse
from conductor_md.governance.shell.syntax import Script
from conductor_md.project.cache import Compiled, compiled
from conductor_md.project.markdown import read_layers
from conductor_md.project.root import Project
from conductor_md.project.tables import read_rows
from conductor_md.verify.policy import Check

FILE = "governance/evidence.md"
MAX_CHARACTERS = 2000
_OWN_PROGRAMS = ("venv/bin", "venv/Scripts", "node_modules/.bin")


class Credit(NamedTuple):
    """The row `name` with `command` is run `whole`, or else in part or in some other way."""

    name: str
    command: str
    whole: bool


class Step(NamedTuple):
    """One program's run, without its wrappers and the words that change nothing."""

    folder: str
    words: tuple[str, ...]


def load_spellings(project: Project) -> Compiled:
    return compiled(project, "evidence", project.layers(FILE), _parse)


def credits(project: Project, checks: Sequence[Check], command: str, cwd: Path) -> list[Credit]:
    rows = [check for check in checks if check.command]
    if not rows or len(command) > MAX_CHARACTERS:
        return []
    reader = _Reader(load_spellings(project).value)
    root, here = str(project.root), os.path.realpath(cwd)
    ran, found, explained = reader.steps(command, here), [], set()
    for row in rows:
        wanted = reader.steps(row.command, root)
        if (command.strip(), here) == (row.command, root) or (wanted and set(wanted) <= set(ran)):
            found.append(Credit(row.name, row.command, True))
            explained |= set(ran if command.strip() == row.command else wanted)
        elif parts := {step for step in ran for whole in wanted if _is_variant(step, whole)}:
            found.append(Credit(row.name, row.command, False))
            explained |= parts
    # Anything else in the command, such as `git stash`, may have shown the checks other files.
    return found if explained >= set(ran) else []


def _is_variant(step: Step, whole: Step) -> bool:
    name = tuple(
        takewhile(lambda word: not word.startswith("-") and not word.endswith(("/", ".")), whole.words)
    )
    return step.words[: len(name)] == name and Path(step.folder).is_relative_to(whole.folder)


class _Reader:
    def __init__(self, rows: Sequence[dict[str, Any]]) -> None:
        self._rows = rows

    def steps(self, command: str, folder: str) -> list[Step]:
        """The steps that must all succeed for *command* to succeed; none if that cannot be told."""
        try:
            root = parse(command)
            if root.has_error or any(child.type == "&" for child in root.children):
                return []
            steps: list[Step] = []
            options: list[str] = []
            for statement in (child for child in root.named_children if child.type != "comment"):
                if steps:  # its exit code takes the place of theirs
                    return []
                for words in _chain(statement, options):
                    if words[0] == "cd" and len(words) == 2:
                        folder = os.path.realpath(os.path.join(folder, words[1]))
                    elif len(words) == 3 and _starts(words, ["set", "-*o", "pipefail"]):
                        options.append("pipefail")
                    elif plain := self._plain(words):
                        steps.append(Step(folder, plain))
        except (UnreadableError, RecursionError):
            return []
        return steps

    def _plain(self, words: Sequence[str]) -> tuple[str, ...]:
        while words:
            # A program from the project's own environment is the one that a check finds first.
            folder, _, program = words[0].rpartition("/")
            words = [program if folder.endswith(_OWN_PROGRAMS) else words[0], *words[1:]]
            row = next((row for row in self._rows if row["same as"] and _starts(words, row["command"])), None)
            if row is None:
                break
            rest = words[len(row["command"]) :]
            words = {"the rest": rest, "nothing": []}.get(row["same as"], [*row["same as"].split(), *rest])
            if row["same as"] not in ("the rest", "nothing"):
                break
        idle = [flag for row in self._rows if _starts(words, row["command"]) for flag in row["flags"]]
        return tuple(w for n, w in enumerate(words) if not (n and any(_fits(w, flag) for flag in idle)))


def _chain(node: Node, options: Sequence[str]) -> Iterator[list[str]]:
    """The words of each command of a chain. The caller adds to the shell's *options* as they are set."""
    parts = [child for child in node.named_children if child.type != "comment"]
    if node.type == "list" and all(child.is_named or child.type == "&&" for child in node.children):
        for part in parts:
            yield from _chain(part, options)
    elif (
        node.type == "redirected_statement"
        and not any(p.children_by_field_name("destination")[1:] for p in parts[1:])
    ) or (node.type == "subshell" and len(parts) == 1 and node.parent and node.parent.type == "program"):
        yield from _chain(parts[0], options)
    elif node.type == "pipeline" and ("pipefail" in options or "&&" in _text(parts[0])):
        for part in parts:  # after a redirection, the grammar takes a whole chain for the pipe's first part
            yield from _chain(part, options)
            if "pipefail" not in options:
                raise UnreadableError
    elif node.type == "command" and len(commands := Script(_text(node)).commands) == 1 and commands[0].words:
        yield [*(_text(part) for part in parts if part.type == "variable_assignment"), *commands[0].words]
    else:
        raise UnreadableError


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _starts(words: Sequence[str], pattern: Sequence[str]) -> bool:
    return len(words) >= len(pattern) and all(map(_fits, words, pattern))


def _fits(word: str, pattern: str) -> bool:
    """Letter case counts: `-v` and `-V` are different flags. No regular expression, as a hook waits."""
    choices = (choice.partition("*") for choice in pattern.split("/"))
    return any(
        word.startswith(head) and word.endswith(tail) if star else word == head
        for head, star, tail in choices
    )


def _parse(sources: Sequence[Path]) -> list[dict[str, Any]]:
    return [
        {"command": command.split(), "same as": row.text("same as").lower(), "flags": row.items("flags")}
        for document in read_layers(sources)
        for row in read_rows(document.sections, ["command"], ["same as", "flags"])
        for command in row.items("command")
    ]
