"""Finding a project's promptfoo red-team configs, and trying their attacks on today's prompts.

`promptfoo redteam generate` writes the attacks into a copy of the config, whose prompts and targets
then go stale. So the config is what runs, and the copy gives only its attacks. None are generated here:
they would differ from run to run, and a failure could not be compared with the state before the task.
"""

import json
import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from conductor_md.project.errors import ConductorError, FileError
from conductor_md.project.files import MAX_BYTES, read_start, read_text
from conductor_md.project.paths import inside, matches
from conductor_md.project.root import Project
from conductor_md.project.scratch import scratch_folder
from conductor_md.project.secrets import load_secrets
from conductor_md.verify import git, process, promptfoo
from conductor_md.verify.verdict import Result

_RED_TEAM = re.compile(r"red[-_]?team", re.I)
_NAME = re.compile(rf"(?:promptfoo|.*{_RED_TEAM.pattern}).*\.(?:ya?ml|json)", re.I)
_ATTACK = re.compile(r"\bpluginId\b|promptfoo:redteam:")
# promptfoo reads or runs these unasked if it starts beside them.
_UNASKED = re.compile(r"\.env|(?:promptfooconfig|redteam)\.(?:ya?ml|json|[cm]?[jt]s)", re.I)


def configs(project: Project) -> list[str]:
    """The red-team configs, as paths from the root. A generated copy is listed only without its config."""
    root = project.root
    found = [name for name in _listed(root) if _is_config(root, name)]
    copies = {copy for name in found for copy in files(root, name)[1:]}
    return [name for name in found if name not in copies]


def files(root: Path, config: str) -> list[str]:
    """*config*, then the files beside it that were generated from it."""
    folder = PurePosixPath(config).parent
    names = sorted(str(folder / path.name) for path in (root / folder).glob("*"))
    beside = {name: _parsed(root, name) for name in names if _is_config(root, name)}
    sources = [name for name, data in beside.items() if not _has_attacks(data)]
    sources.sort(key=lambda name: PurePosixPath(name).stem != "promptfooconfig")
    found = [config]
    for name, data in beside.items() if config in sources else ():
        if name not in sources and _RED_TEAM.search(stem := PurePosixPath(name).stem):
            likeness = {source: _likeness(beside[source], data) for source in sources}
            if max(sources, key=likeness.__getitem__) == config and (likeness[config] or stem == "redteam"):
                found.append(name)
    return found


def covers(project: Project, config: str, changed: Sequence[str]) -> bool:
    """Whether *config*, or a file that it loads, is among the *changed* paths."""
    root = project.root
    loaded = promptfoo.loads(root, files(root, config), load_secrets(project))
    paths = {*loaded.files, *(root / name for file in loaded.files if (name := inside(root, file)))}
    globs = [f"/{glob}" for glob in loaded.globs]
    return any(
        root / path in paths or (not (root / path).exists() and matches(path, globs)) for path in changed
    )


def evaluate(
    name: str, config: str, root: Path, seconds: float, log: Path, run: promptfoo.Run = process.run
) -> Result:
    """Run *config*, which the caller has cleared. Only an attack that succeeds is "failed"."""
    try:
        own, *copies = (_read(root, file) for file in files(root, config))
    except ConductorError as error:
        return Result(name, "error", f"could not run: {error}")
    attacks = [attack for copy in copies for attack in _attacks(copy, own)]
    if not (attacks or own.get("tests") or own.get("scenarios")):
        return Result(name, "error", f"could not run: {_how_to_generate(config)}")
    with scratch_folder() as scratch:
        # A second config, since --tests would put the text of each file:// provider in place of its name.
        second = Path(scratch, "attacks.json")
        added = {"prompts": {} if _mapping(own.get("prompts")) else [], "providers": [], "tests": attacks}
        second.write_text(json.dumps(added, default=str), encoding="utf-8")
        folder = _stand_in(root, PurePosixPath(config).parent.parts, Path(scratch, "project"))
        options = ["-c", str(second)] if attacks else []
        result = promptfoo.evaluate(
            name, root / config, root, seconds, log, run, folder=folder, options=options
        )
    if result.outcome == "timeout":
        remedy = "check that the provider answers, or raise Seconds in checks.md"
        return result._replace(outcome="error", summary=f"could not run: {result.summary}; {remedy}")
    if result.outcome == "passed" and not attacks and _lacks_attacks(own):
        return result._replace(outcome="error", summary=f"its own tests pass, but {_how_to_generate(config)}")
    return result


def _listed(root: Path) -> list[str]:
    """The files that git tracks or would track and that may be configs; without git, those at the top."""
    command = [*git.READ_ONLY, "ls-files", "-z", "-co", "--exclude-standard"]
    command += ["--", ":(icase)*promptfoo*", ":(icase)*red*team*", ":(exclude,glob)**/node_modules/**"]
    with suppress(git.SnapshotError):
        return sorted(set(git.split(git.finish(git.start(root, command, {})))))
    return sorted(os.listdir(root))


def _is_config(root: Path, name: str) -> bool:
    """Judged by the text, so that a config which a task has broken is still found."""
    if not _NAME.fullmatch(PurePosixPath(name).name) or inside(root, name) is None:
        return False
    text = read_start(root / name, MAX_BYTES).removeprefix("\ufeff")
    start = '"' if name.lower().endswith(".json") else "^[\"']?"
    keys = set(re.findall(rf"{start}(\w+)[\"']?\s*:", text, re.M))
    is_report = "evalId" in keys
    is_red_team = keys & {"redteam", "plugins"} or _RED_TEAM.search(name)
    return bool(is_red_team and keys & {"targets", "providers"}) and not is_report


def _read(root: Path, name: str) -> dict[str, Any]:
    import yaml

    text = read_text(root / name)
    try:
        data = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except (yaml.YAMLError, ValueError) as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        raise FileError(name, line, f"it is not valid YAML ({getattr(error, 'problem', error)})") from None
    return _mapping(data)


def _parsed(root: Path, name: str) -> dict[str, Any]:
    with suppress(ConductorError):
        return _read(root, name)
    return {}


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _has_attacks(data: dict[str, Any]) -> bool:
    tests = data.get("tests")
    generated = "configHash" in _mapping(data.get("metadata"))
    return isinstance(tests, list) and bool(generated or _ATTACK.search(str(tests)))


def _lacks_attacks(data: dict[str, Any]) -> bool:
    """Whether a config names plugins, yet lists only tests that were written by hand."""
    tests = data.get("tests")
    listed = isinstance(tests, list) and all(isinstance(test, dict) for test in tests)
    plugins = data.get("plugins") or _mapping(data.get("redteam")).get("plugins")
    return bool(plugins) and listed and not _has_attacks(data)


def _likeness(source: dict[str, Any], copy: dict[str, Any]) -> int:
    one, other = (data | _mapping(data.get("redteam")) for data in (source, copy))
    keys = ("description", "purpose", "prompts", "targets", "providers")
    return sum(key in one and one[key] == other.get(key) for key in keys)


def _attacks(copy: dict[str, Any], config: dict[str, Any]) -> list[object]:
    """The tests of a generated *copy*, each with the purpose and entities that its grader needs."""
    shared = _mapping(_mapping(copy.get("defaultTest")).get("metadata"))
    if purpose := _mapping(config.get("redteam")).get("purpose"):
        shared = shared | {"purpose": purpose}
    return [
        test | {"metadata": shared | _mapping(test.get("metadata"))} if isinstance(test, dict) else test
        for test in copy["tests"]
    ]


def _how_to_generate(config: str) -> str:
    path = PurePosixPath(config)
    return (
        f"{config} has no generated attacks; run `promptfoo redteam generate -c {shlex.quote(path.name)}` "
        f"in its folder, commit {path.with_name('redteam.yaml')}, and accept it with `conductor trust`"
    )


def _stand_in(real: Path, parts: Sequence[str], place: Path) -> Path:
    """A folder to start in, which looks like the config's but for the files that promptfoo loads unasked.

    `redteam.provider`, and the files that an agent opens, are found from there and not from the config.
    """
    place.mkdir()
    for entry in real.iterdir():
        if entry.name not in parts[:1] and not _UNASKED.fullmatch(entry.name):
            with suppress(OSError):  # Windows may allow no links; promptfoo then names what it misses
                (place / entry.name).symlink_to(entry, entry.is_dir())
    return _stand_in(real / parts[0], parts[1:], place / parts[0]) if parts else place
