"""The checks that read the diff and run nothing."""

import ast
import json
import tomllib
import warnings
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

import tree_sitter

from conductor_md.project.secrets import Secrets
from conductor_md.verify.diff import Diff
from conductor_md.verify.git import Change


def broken_files(diff: Diff, changes: Sequence[Change]) -> Iterator[str]:
    """Conflict markers, and files that no longer parse. What was broken before is not the task's fault."""
    for change in changes:
        if not (change.new and change.is_file):
            continue
        data, suffix = diff.content(change.new), PurePosixPath(change.path).suffix.lower()
        if b"<<<<<<< " in data and b"\n>>>>>>> " in data:
            for number, line in diff.added_lines(change).items():
                if line.startswith("<<<<<<< "):
                    yield f"{change.path}:{number}: a merge conflict is not resolved"
        elif (fault := _fault(suffix, data)) and not (
            change.old and change.copied and _fault(suffix, diff.content(change.old))
        ):
            yield f"{change.path}: {' '.join(fault.split())}"


def leaked_secrets(diff: Diff, changes: Sequence[Change], secrets: Secrets) -> Iterator[str]:
    """Where a secret was added; never the secret itself."""
    for change in changes:
        if not change.old and secrets.is_secret_file(change.path):
            yield f"{change.path}: a new secrets file that git does not ignore"
        added = diff.added_lines(change)
        numbers, text = list(added), "\n".join(added.values())
        found: dict[int, str] = {}
        for kind, start, _ in secrets.find(text):
            found.setdefault(numbers[text.count("\n", 0, start)], kind)
            if len(found) > 20:
                break
        yield from (f"{change.path}:{number}: {kind}" for number, kind in sorted(found.items()))


def _fault(suffix: str, data: bytes) -> str:
    try:
        if suffix == ".json" and data.strip():
            json.loads(data)
        elif suffix == ".toml":
            tomllib.loads(data.decode("utf-8-sig"))
        elif suffix in (".yaml", ".yml"):
            return _yaml_fault(data)
        elif suffix == ".py":
            return _python_fault(data)
    except (ValueError, RecursionError) as error:
        return str(error)
    return ""


def _yaml_fault(data: bytes) -> str:
    import yaml

    try:
        list(yaml.parse(data, yaml.SafeLoader))  # events only: no tag is built and no alias expanded
    except yaml.MarkedYAMLError as error:
        is_template = b"{{" in data.replace(b"${{", b"") or b"{%" in data or b"<%" in data
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        return "" if is_template else f"{error.problem} (line {line})"
    except yaml.YAMLError as error:
        return str(error)
    return ""


def _python_fault(data: bytes) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(data)
    except SyntaxError as error:
        import tree_sitter_python

        # The project's Python may be newer than this one, so a second parser has to agree.
        parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_python.language()))
        if isinstance(error, IndentationError) or parser.parse(data).root_node.has_error:
            return f"{error.msg} (line {error.lineno})"
    return ""
