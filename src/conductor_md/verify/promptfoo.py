"""Running the real promptfoo, with the assertions of governance/assertions.md or a project's own config."""

import glob
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from conductor_md.project.cache import compiled
from conductor_md.project.errors import ConductorError, Problem
from conductor_md.project.files import read_text
from conductor_md.project.markdown import read_layers
from conductor_md.project.paths import inside
from conductor_md.project.root import Project
from conductor_md.project.secrets import Secrets
from conductor_md.project.tables import read_rows
from conductor_md.verify import process
from conductor_md.verify.policy import SCOPE_COLUMNS, Scope, slug
from conductor_md.verify.verdict import Outcome, Result

ASSERTIONS_FILE = "governance/assertions.md"
_OFF = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")
# promptfoo counts these as failed assertions, though nothing was judged.
_BROKEN_GRADER = re.compile(r"Custom function threw|Invalid regex|(?:Python|Ruby) code execution failed")


class Assertion(NamedTuple):
    name: str
    type: str
    value: str
    scope: Scope


def load_assertions(project: Project) -> tuple[list[Assertion], Problem | None]:
    """The kit's assertions and the project's. With a problem, the last valid ones."""
    rows, problem = compiled(project, "assertions", project.layers(ASSERTIONS_FILE), _parse_assertions)
    return [Assertion._make([*row[:-1], Scope(*row[-1])]) for row in rows], problem


def _parse_assertions(sources: Sequence[Path]) -> list[Assertion]:
    found = {}
    for document in read_layers(sources):
        for row in read_rows(document.sections, ["assertion"], ["type", "value", *SCOPE_COLUMNS]):
            name, scope = row.text("assertion"), Scope.of(row)
            assertion = Assertion(name, slug(row.text("type")), row.text("value"), scope)
            if not name or not (assertion.type or scope.profiles == ["none"]):
                raise row.error("an assertion needs a name and a type", "such as not-regex or not-contains")
            if assertion.value.startswith(("file://", "package:")):
                raise row.error("a value here cannot load a file", "name a promptfoo config in checks.md")
            found[slug(name)] = assertion
    return list(found.values())


def config_for(texts: Mapping[str, str], assertions: Sequence[Assertion]) -> dict[str, Any] | None:
    """A config that tries *assertions* on the text of each path; None if none applies."""
    tests = []
    for path, text in texts.items():
        wanted = [
            {"type": a.type, "value": a.value, "metric": a.name} for a in assertions if a.scope.covers(path)
        ]
        if wanted and text.strip():
            # promptfoo renders every text of a config as a template, and loads one that starts with file://.
            name, output = (re.sub(r"\{(?=[{%#])", "{ ", f"\n{part}") for part in (path, text))
            tests.append({"description": name, "providerOutput": output, "assert": wanted})
    return {"prompts": ["added lines"], "providers": ["echo"], "tests": tests} if tests else None


def evaluate(name: str, config: Path | dict[str, Any], root: Path, seconds: float, log: Path) -> Result:
    """A failed assertion is "failed", a grader or config that breaks "error", no promptfoo "missing"."""
    env = process.environment(root) | {f"PROMPTFOO_DISABLE_{feature}": "1" for feature in _OFF}
    # The kit's assertions need no trust, so they must not find a program that came with the clone.
    places = env["PATH"] if isinstance(config, Path) else os.pathsep.join(os.get_exec_path())
    env |= {"PATH": places, "METADATA_SERVER_DETECTION": "none"}
    if not (program := shutil.which(os.environ.get("CONDUCTOR_PROMPTFOO") or "promptfoo", path=places)):
        return Result(name, "missing", "promptfoo is not installed: run `npm install -g promptfoo`")
    # From the project's folder, promptfoo would load .env and promptfooconfig.js unasked.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        file, report = (
            config if isinstance(config, Path) else Path(scratch, "config.json"),
            Path(scratch, "out.json"),
        )
        if not isinstance(config, Path):
            file.write_text(json.dumps(config), encoding="utf-8")
        options = ["-c", str(file), "-o", str(report), "--no-cache", "--no-write", "--no-table"]
        command = [os.path.abspath(program), "eval", *options]
        ended = process.run(command, Path(scratch), env | {"PROMPTFOO_CONFIG_DIR": scratch}, seconds, log)
        outcome: Outcome
        try:
            outcome, summary = _judge(json.loads(report.read_bytes())["results"]["results"])
        except (OSError, ValueError, LookupError, TypeError):
            outcome = "timeout" if ended.code is None else "error"
            summary = ended.why or process.summarise(process.read_log(log))
    return Result(name, outcome, summary, "promptfoo eval", str(log), ended.seconds)


def loaded_files(root: Path, config: str, secrets: Secrets) -> list[Path]:
    """*config* and every file that it names, directly or through another YAML or JSON file."""
    found = [root / config]
    for file in found:
        if (name := inside(root, file)) is None or secrets.is_secret_file(name):
            raise ConductorError(
                f"{config} may not load {file}: it is outside the project, or a secrets file"
            )
        text = read_text(file)
        if file.suffix.lower() in (".yaml", ".yml", ".json", ".jsonl", ".csv"):
            for word in dict.fromkeys(_words(file, text)):
                if word.startswith("file://") and "{{" in word:
                    raise ConductorError(f"{name} loads a file by a template; name the file itself")
                for folder in {file.parent, found[0].parent}:
                    found += [path for path in _named(folder, word) if path not in found]
    return found


def _words(file: Path, text: str) -> Iterator[str]:
    import yaml

    values = [text]
    if file.suffix.lower() not in (".csv", ".jsonl"):
        try:
            values = [event.value for event in yaml.parse(text) if isinstance(event, yaml.ScalarEvent)]
        except yaml.YAMLError as error:
            raise ConductorError(f"{file} is not valid YAML: {' '.join(str(error).split())}") from None
    for value in values:
        yield value
        yield from value.removeprefix("exec:").split() if value.startswith("exec:") else ()
        yield from re.findall(r"file://[^\s\"',]+", value)


def _named(folder: Path, word: str) -> Iterator[Path]:
    """The files that a value such as `file://check.py:function` or `tests/*.yaml#/case` stands for."""
    name = re.sub(r"^(?:file://|python:|golang:|ruby:)|(?<=\w\w)(?::[\w.]+|#.*)$", "", word.strip("\"'"))
    if len(name) < 500 and name.isprintable() and (word.startswith("file://") or re.search(r"\.\w+$", name)):
        for match in sorted(glob.glob(name, root_dir=folder, recursive=True)):
            path = Path(os.path.normpath(folder / match))
            yield from (p for p in (sorted(path.rglob("*")) if path.is_dir() else [path]) if p.is_file())


def _judge(cases: list[dict[str, Any]]) -> tuple[Outcome, str]:
    failures, errors = [], []
    for case in (case for case in cases if not case["success"]):
        title = str(case["testCase"].get("description") or f"test {case['testIdx'] + 1}").strip()
        parts = [p for p in (case.get("gradingResult") or {}).get("componentResults") or [] if not p["pass"]]
        for part in parts:
            reason = str(part.get("reason")).partition("\n")[0]
            if (part.get("metadata") or {}).get("graderError") or _BROKEN_GRADER.match(reason):
                errors.append(f"{title}: {reason}")
            else:
                failures.append(f"{title}: fails {(part.get('assertion') or {}).get('metric') or reason!r}")
        if not parts:
            errors.append(f"{title}: " + str(case.get("error")).partition("\n")[0])
    if failures or errors or not cases:
        summary = process.summarise("\n".join(failures + errors)) or "the config has no tests"
        return "failed" if failures else "error", summary
    return "passed", ""
