"""Running the real promptfoo, with the assertions of governance/assertions.md or a project's own config."""

import glob
import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from conductor_md.project.cache import compiled
from conductor_md.project.errors import ConductorError, Problem
from conductor_md.project.files import read_text
from conductor_md.project.markdown import read_layers
from conductor_md.project.paths import inside
from conductor_md.project.root import Project
from conductor_md.project.scratch import scratch_folder
from conductor_md.project.secrets import Secrets
from conductor_md.project.tables import read_rows
from conductor_md.verify import process
from conductor_md.verify.git import user_environment
from conductor_md.verify.policy import SCOPE_COLUMNS, Scope, slug
from conductor_md.verify.verdict import Outcome, Result

ASSERTIONS_FILE = "governance/assertions.md"
_OFF = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")
_OPTIONS = ("--no-cache", "--no-write", "--no-table", "--no-share", "--no-progress-bar")
# These would hide from the report why a test did not pass.
_HIDING = ("PROMPTFOO_STRIP_", "PROMPTFOO_SHORT_CIRCUIT_")
_ASSERTION_FAILED = 1  # a `failureReason`; 2 is an error
# promptfoo counts these as failed assertions and sets no `graderError`, though nothing was judged.
_BROKEN_GRADER = re.compile(
    r"Custom function threw|Invalid regex|(?:Python|Ruby) code execution failed|Scoring function error"
    r"|Webhook error|Model grader produced a malformed|Error parsing output|Invalid select-best"
    r"|Search rubric evaluation failed|Could not perform remote|Unknown error fetching"
    r"|No (?:output|embedding)$|(?:\w+ )?API (?:key is not set|(?:call |response )?error\b)"
)
# For these, a grader's own error is the reason. A real verdict opens with known words.
_VERDICTS = {"model-graded-closedqa": ("The submission ",), "similar": ("Similarity ", "Distance ")}
_NOISE = re.compile(r"\s+at |\W*$|\(node:|\(Use `node|Node\.js |Cache is|There were some|\w+ log: ")
# What promptfoo's words mean, and what to do.
_CAUSES = (
    (r"e-?mail verification|work email", "promptfoo wants an e-mail verification", "run it once yourself"),
    (
        r"api.?key|Missing \w+_(?:KEY|TOKEN)|\b401\b",
        "a key is missing or refused",
        "export it in the environment, since .env is not read",
    ),
    (
        r"requires remote",
        "it needs promptfoo's hosted service",
        "choose a plugin or strategy that is local",
    ),
    (
        r"exceeded max duration|\baborted\b",
        "time ran out",
        "check the provider, or raise Seconds in checks.md",
    ),
)
_NO_ANSWER = ("a provider gave no answer", "check that it is running and can be reached")
_NO_GRADE = ("the grader is broken", "mend it, or name another in the config")
_NO_START = ("promptfoo stopped", "mend the config or the installation")

Run = Callable[[Sequence[str], Path, dict[str, str], float, Path], process.Ended]
Case = dict[str, Any]


class Loads(NamedTuple):
    """What a config loads, itself first. `globs` are the names as written, from the root, so they also
    fit a file that is gone. With a `problem` it may not run."""

    files: list[Path]
    globs: list[str]
    problem: str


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


def evaluate(
    name: str,
    config: Path | dict[str, Any],
    root: Path,
    seconds: float,
    log: Path,
    run: Run = process.run,
    *,
    folder: Path | None = None,
    options: Sequence[str] = (),
) -> Result:
    """A failed assertion is "failed", a key, provider, grader or config that breaks "error", no promptfoo
    "missing". The *log* of a failed run ends with a line `FAILED name - cause` for each failure.

    promptfoo loads .env and promptfooconfig.js unasked from the *folder* that it starts in, which by
    default is an empty one.
    """
    env = _environment(root, trusted=isinstance(config, Path))
    if not (program := shutil.which(os.environ.get("CONDUCTOR_PROMPTFOO") or "promptfoo", path=env["PATH"])):
        return Result(name, "missing", "promptfoo is not installed: run `npm install -g promptfoo`")
    with scratch_folder() as scratch:
        report = Path(scratch, "out.json")
        if isinstance(config, Path):
            file, source = config, Path(os.path.relpath(config, root)).as_posix()
        else:
            file, source = Path(scratch, "config.json"), ASSERTIONS_FILE
            file.write_text(json.dumps(config), encoding="utf-8")
        command = [os.path.abspath(program), "eval", "-c", str(file), "-o", str(report), *_OPTIONS, *options]
        # So that promptfoo stops first, and reports the failures that it has found by then.
        env |= {"PROMPTFOO_CONFIG_DIR": str(scratch), "PROMPTFOO_MAX_EVAL_TIME_MS": str(int(seconds * 850))}
        ended = run(command, folder or scratch, env, seconds, log)
        outcome: Outcome
        # The exit code is 100 for a failure and for an error alike, and the user can change it.
        try:
            outcome, summary, ending = _judge(
                json.loads(report.read_bytes())["results"]["results"], source, root
            )
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            outcome, ending = "timeout" if ended.code is None else "error", []
            words = _last_words(process.read_log(log)) or f"exit code {ended.code}"
            summary = ended.why or f"could not run: {_explain(words, _NO_START)}"
    if ending:
        with log.open("a", encoding="utf-8", errors="replace") as output:
            output.write("\n".join(["", *ending, ""]))
    return Result(name, outcome, summary, "promptfoo eval", str(log), ended.seconds)


def _environment(root: Path, *, trusted: bool) -> dict[str, str]:
    env = {name: value for name, value in process.environment(root).items() if not name.startswith(_HIDING)}
    # promptfoo skips its e-mail verification in CI, so only the user may say that this is CI.
    env["CI"] = user_environment().get("CI", "")
    # The kit's assertions need no trust, so they must not find a program that came with the clone.
    if not trusted:
        env["PATH"] = os.pathsep.join(os.get_exec_path())
    return env | {f"PROMPTFOO_DISABLE_{name}": "1" for name in _OFF} | {"METADATA_SERVER_DETECTION": "none"}


def loads(root: Path, configs: Sequence[str], secrets: Secrets) -> Loads:
    """The *configs* of one folder and every file that they name, directly or through another data file."""
    found = [root / config for config in configs]
    globs: list[str] = []
    problems = []
    for file in found:
        if (name := inside(root, file)) is None or secrets.is_secret_file(name):
            problems.append(f"{configs[0]} may not load {file}: it is outside the project, or a secrets file")
            continue
        try:
            words = dict.fromkeys(_words(file))
        except ConductorError as error:
            problems.append(str(error))
            continue
        for word in words:
            if word.startswith("file://") and "{{" in word:
                problems.append(f"{name} loads a file by a template; name the file itself")
            elif pattern := _pattern(word):
                for folder in dict.fromkeys([file.parent, found[0].parent]):
                    globs += filter(None, [inside(root, folder / pattern)])
                    found += [path for path in _named(folder, pattern) if path not in found]
    return Loads(found, globs, problems[0] if problems else "")


def _words(file: Path) -> Iterator[str]:
    """The values in a data file that may name another file."""
    import yaml

    if file.suffix.lower() not in (".yaml", ".yml", ".json", ".jsonl", ".csv"):
        return
    text = read_text(file)
    values = [text]
    if file.suffix.lower() not in (".csv", ".jsonl"):
        try:
            values = [event.value for event in yaml.parse(text) if isinstance(event, yaml.ScalarEvent)]
        except yaml.YAMLError as error:
            if not re.search(r"\{[{%]", text):  # a prompt need only be valid once it is filled in
                raise ConductorError(f"{file} is not valid YAML: {' '.join(str(error).split())}") from None
    for value in values:
        yield value
        yield from value.removeprefix("exec:").split() if value.startswith("exec:") else ()
        # In the middle of a plain value, such as an attack, file:// loads nothing.
        if value is text or "{{" in value:
            yield from re.findall(r"file://[^\s\"',]+", value)


def _pattern(word: str) -> str:
    """The path or glob in a value such as `file://check.py:function` or `tests/*.yaml#/case`, if any."""
    name = re.sub(r"^(?:file://|python:|golang:|ruby:)|(?<=\w\w)(?::[\w.]+|#.*)$", "", word.strip("\"'"))
    is_path = word.startswith("file://") or re.search(r"\.\w+$", name)
    return name if is_path and len(name) < 500 and name.isprintable() else ""


def _named(folder: Path, pattern: str) -> Iterator[Path]:
    for match in sorted(glob.glob(pattern, root_dir=folder, recursive=True)):
        path = Path(os.path.normpath(folder / match))
        yield from (p for p in (sorted(path.rglob("*")) if path.is_dir() else [path]) if p.is_file())


def _judge(cases: list[Case], source: str, root: Path) -> tuple[Outcome, str, list[str]]:
    """The outcome of a report's tests, its summary, and the lines that end the log."""
    failures, lines = [], []
    errors: Counter[str] = Counter()
    names: Counter[str] = Counter()
    unreached = _unreached(cases)
    # The report lists tests as they finished.
    for case in sorted(cases, key=lambda case: (case["testIdx"], case["promptIdx"])):
        title, path = _title(case, root)
        error = unreached.get(case["promptIdx"], "")
        for label, reason, outcome in _findings(case):
            name = re.sub(r"\s+", "_", "::".join(filter(None, [source, *path, label])))
            names[name] += 1
            reason = reason.strip().partition("\n")[0][:300]
            if outcome == "failed":
                failures.append(
                    f"{title}: fails {label!r}" + (f": {reason}" if source != ASSERTIONS_FILE else "")
                )
                lines.append(f"FAILED {name}{f'#{names[name]}' if names[name] > 1 else ''} - {reason}")
            elif outcome == "error":
                answered = (case.get("response") or {}).get("output") is not None
                error = _explain(reason, _NO_GRADE if answered else _NO_ANSWER)
        errors.update([error] if error else [])
    unjudged = [f"{count} of {len(cases)} tests could not run: {why}" for why, count in errors.items()]
    summary = "\n".join([*unjudged[:3], *filter(None, [process.summarise("\n".join(failures))])])
    if failures:
        interrupted = [f"Interrupted: {errors.total()} tests could not be judged"] if errors else []
        return "failed", summary, lines + interrupted
    return ("passed", "", []) if cases and not errors else ("error", summary or "the config has no tests", [])


def _title(case: Case, root: Path) -> tuple[str, list[str]]:
    """A test's name for people, and the parts of one that an edit to the prompt leaves as it is."""
    test = case["testCase"]
    about, inputs = test.get("metadata") or {}, json.dumps(test.get("vars") or {}, sort_keys=True)
    plugin = "/".join(str(about[key]) for key in ("pluginId", "strategyId") if about.get(key))
    # A label is the prompt's text, after its path if it has one.
    label = str((case.get("prompt") or {}).get("label")).partition(": ")[0]
    prompt = Path(label).relative_to(root).as_posix() if Path(label).is_relative_to(root) else ""
    description = str(test.get("description") or "").strip()
    digest = sha256(inputs.replace(json.dumps(str(root))[1:-1], "").encode()).hexdigest()[:8]
    title = " ".join(filter(None, [prompt, plugin, description or f"test {case['testIdx'] + 1}"]))
    return title, [plugin, prompt, description or digest]


def _findings(case: Case) -> Iterator[tuple[str, str, Outcome]]:
    """The name, reason and outcome of each assertion of a test, or else of the test as a whole."""
    grading = case.get("gradingResult") or {}
    explained = False
    for part, counts in _assertions(grading.get("componentResults") or [], not case["success"]):
        assertion, marks = part.get("assertion") or {}, part.get("metadata") or {}
        kind, reason = str(assertion.get("type") or "assert-set"), str(part.get("reason"))
        outcome: Outcome = "error" if marks.get("gradingIncomplete") else "passed"
        if counts:
            broken = _BROKEN_GRADER.match(reason) or not reason.startswith(_VERDICTS.get(kind, ""))
            outcome, explained = "error" if marks.get("graderError") or broken else "failed", True
        yield str(assertion.get("metric") or kind), reason, outcome
    if not case["success"] and not explained:
        reason = str(case.get("error"))
        scored = (
            case.get("failureReason") == _ASSERTION_FAILED and grading and not _BROKEN_GRADER.match(reason)
        )
        yield "threshold", reason, "failed" if scored else "error"
    elif not grading:  # a red team takes no output at all for a refusal
        yield "", "No output", "error"


def _assertions(parts: list[Case], counts: bool) -> Iterator[tuple[Case, bool]]:
    """Each assertion, and whether it is why the test failed. A set is followed by copies of its members."""
    index = 0
    while index < len(parts):
        part = parts[index]
        members, failed = part.get("componentResults") or [], counts and not part["pass"]
        yield from _assertions(members, failed)
        yield part, failed and all(member["pass"] for member in members)
        index += 1 + len(members)


def _unreached(cases: list[Case]) -> dict[int, str]:
    """The prompts that read the same whatever the attack, as after their variable was renamed."""
    sent: dict[int, list[tuple[str, str]]] = {}
    for case in cases:
        about, inputs = (case["testCase"].get(key) or {} for key in ("metadata", "vars"))
        # With `__prompt`, the target takes several inputs and reads them itself.
        if case["success"] and about.get("pluginId") and "__prompt" not in inputs:
            sent.setdefault(case["promptIdx"], []).append((str(inputs), case["prompt"]["raw"]))
    why = "the attacks do not reach the prompt; use their variable in it, or generate them again"
    return {
        index: why
        for index, pairs in sent.items()
        if len({attack for attack, _ in pairs}) > 1 and len({text for _, text in pairs}) == 1
    }


def _last_words(output: str) -> str:
    """Why promptfoo wrote no report, on one line."""
    if crash := re.search(r"^\w*(?:Error|Exception): .+", output, re.M):
        return crash[0][:300]
    said = "\n".join(line for line in output.splitlines() if not _NOISE.match(line))
    return " ".join(process.summarise(said, keep=4).split())


def _explain(words: str, otherwise: tuple[str, str]) -> str:
    known = ((cause, remedy) for pattern, cause, remedy in _CAUSES if re.search(pattern, words, re.I))
    cause, remedy = next(known, otherwise)
    return f'{cause}; {remedy}. promptfoo says: "{words}"'
