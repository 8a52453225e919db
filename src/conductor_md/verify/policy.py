"""The checks and the checkpoint limits of governance/checks.md."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from conductor_md.project.cache import compiled
from conductor_md.project.errors import ConductorError, Problem, suggest
from conductor_md.project.markdown import Document, canonical, read_layers, split_list
from conductor_md.project.paths import matches
from conductor_md.project.root import Project
from conductor_md.project.tables import Row, read_rows

FILE = "governance/checks.md"
BUILT_IN = ("structure", "secrets", "promptfoo", "redteam")
# The stop hook has 600 seconds, and may need to run a failing check twice.
MAX_STOP_SECONDS = 240
COSTS = ("cheap", "medium", "slow")
SCOPE_COLUMNS = ("profiles", "domains", "paths", "except")


class Scope(NamedTuple):
    """Where a row applies. An empty list sets no limit."""

    profiles: Sequence[str]
    domains: Sequence[str]
    paths: Sequence[str]
    excepted: Sequence[str]
    file: str
    line: int

    @classmethod
    def of(cls, row: Row) -> "Scope":
        profiles, domains, paths, excepted = map(row.items, SCOPE_COLUMNS)
        return cls([*map(slug, profiles)], [*map(slug, domains)], paths, excepted, str(row.path), row.line)

    def holds_in(self, profile: str, domain: str) -> bool:
        return profile in (self.profiles or [profile]) and domain in (self.domains or [domain])

    def covers(self, path: str) -> bool:
        return (not self.paths or matches(path, self.paths)) and not matches(path, self.excepted)


class Check(NamedTuple):
    """One row. `one_test` is a command with `{}` for a test's id; `config` is a promptfoo file."""

    name: str
    command: str
    one_test: str
    config: str
    cost: str
    seconds: float
    scope: Scope


class CheckPolicy(NamedTuple):
    """`checks` are in running order. With a `problem`, this is the last valid policy."""

    checks: tuple[Check, ...]
    max_bytes: float
    max_copy_bytes: float
    keep_days: float
    stop_seconds: float
    ignore: Sequence[str]
    problem: Problem | None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(check.name for check in self.checks))

    def named(self, names: Sequence[str]) -> tuple[Check, ...]:
        """The rows of these checks; an unknown name is an error."""
        for name in names:
            if slug(name) not in self.names:
                raise ConductorError(f"unknown check {name!r}; {suggest(name, self.names)}")
        return tuple(check for check in self.checks if check.name in map(slug, names))


def load_check_policy(project: Project) -> CheckPolicy:
    value, problem = compiled(project, "checks", project.layers(FILE), _parse)
    checks = tuple(Check._make([*row[:-1], Scope(*row[-1])]) for row in value["checks"])
    sizes = value["max-file-mb"] * 1e6, value["max-copy-mb"] * 1e6
    return CheckPolicy(checks, *sizes, value["keep-days"], value["stop-seconds"], value["ignore"], problem)


def slug(name: str) -> str:
    return canonical(name.strip("*"))


def _parse(sources: Sequence[Path]) -> dict[str, Any]:
    value: dict[str, Any] = {"ignore": []}
    checks: dict[str, list[Check]] = {}
    columns = ("command", "one test", "config", "cost", "seconds", *SCOPE_COLUMNS)
    for document in read_layers(sources):
        _read_limits(document, value)
        inherited = {name: rows[0] for name, rows in checks.items()}
        layer: dict[str, list[Check]] = {}
        for row in read_rows(document.sections, ["check"], columns):
            check = _check(row, inherited)
            layer.setdefault(check.name, []).append(check)
        checks |= layer
    rows = [check for group in checks.values() for check in group]
    return value | {"checks": sorted(rows, key=lambda check: COSTS.index(check.cost))}


def _read_limits(document: Document, value: dict[str, Any]) -> None:
    numbers = ("max-file-mb", "max-copy-mb", "keep-days", "stop-seconds")
    for key, text in document.meta.items():
        if key == "ignore":
            value[key] += split_list(text)
        elif key in numbers:
            if not (number := _positive(str(text))):
                raise document.error(key, f"{key} cannot be {text!r}", "give a number above 0")
            if key == "stop-seconds" and number > MAX_STOP_SECONDS:
                raise document.error(
                    key, f"a host would end the hook; {key} is at most {MAX_STOP_SECONDS}", ""
                )
            value[key] = number
        elif key != "format":
            raise document.error(key, f"unknown key {key!r}", suggest(key, [*numbers, "ignore"]))


def _check(row: Row, inherited: dict[str, Check]) -> Check:
    name, command, one_test, config = (
        slug(row.text("check")),
        *map(row.text, ("command", "one test", "config")),
    )
    scope = Scope.of(row)
    if not name:
        raise row.error("this check has no name", "fill in the Check column")
    if inherited and name not in inherited and not (command or config):
        raise row.error(f"the check {name!r} has no command", f"give it one, or {suggest(name, inherited)}")
    if command and config:
        raise row.error("this row has a command and a promptfoo config", "give each a row")
    if one_test and "{}" not in one_test:
        raise row.error("the One test command has no {}", "put {} where the test's id goes")
    # A check of the project's own invention is taken to be like its tests.
    like = inherited.get("promptfoo" if config else name) or inherited.get("tests")
    cost = slug(row.text("cost")) or (like.cost if like else "")
    if cost not in COSTS:
        raise row.error(f"the cost cannot be {cost!r}", suggest(cost, COSTS))
    text = row.text("seconds")
    if text and not _positive(text):
        raise row.error(f"{text!r} is no time limit", "give a number of seconds above 0")
    seconds = _positive(text) or (like.seconds if like else 0)
    if command and not seconds:
        seconds = inherited["tests"].seconds
    return Check(name, command, one_test, config, cost, seconds, scope)


def _positive(text: str) -> float:
    """The number in *text*, or 0."""
    try:
        return number if 0 < (number := float(text)) < 1e9 else 0
    except ValueError:
        return 0
