"""Proposing a project's checks from its manifests. Nothing is run or written."""

import json
import re
import shutil
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from conductor_md.project.errors import FileError
from conductor_md.project.files import read_text
from conductor_md.project.paths import inside

_MANIFESTS = ("pyproject.toml", "package.json", "go.mod", "Cargo.toml", "pom.xml")
_INTRO = """---
format: 1
---

# Checks

`conductor verify` runs these from the project's root, once you have accepted them with `conductor trust`.
The usual names are lint, types and tests. In One test, `{}` stands for a test's id.

| Check | Command | One test | Paths |
|---|---|---|---|
"""


class Proposal(NamedTuple):
    check: str
    command: str
    one_test: str = ""
    paths: str = ""


def proposed_checks(root: Path) -> str:
    """The text of `.conductor/governance/checks.md` for the repository at *root*."""
    rows = ([row.check, *(f"`{cell}`" if cell else "" for cell in row[1:])] for row in proposals(root))
    return _INTRO + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def proposals(root: Path) -> list[Proposal]:
    """The checks of the root, and of each folder in it that has a manifest of a kind the root lacks."""
    found = _in_folder(root)
    others = [name for name in _MANIFESTS if not (root / name).exists()]
    for folder in sorted({file.parent for name in others for file in root.glob(f"*/{name}")}):
        name = folder.name
        if re.fullmatch(r"\w[\w-]*", name) and not (folder.is_symlink() or _any(folder, ".git")):
            inner = _in_folder(folder)
            found += [Proposal(row.check, f"cd {name} && {row.command}", "", f"{name}/**") for row in inner]
    return found


def _in_folder(root: Path) -> list[Proposal]:
    """Make comes last: it fills what the languages' own manifests leave open."""
    found = [row for language in (_python, _node, _compiled) for row in language(root)]
    targets = re.findall(r"^([\w-]+)\s*:(?!=)", _text(root, "Makefile"), re.M)
    names = {
        "lint": ("lint",),
        "types": ("typecheck", "type-check", "mypy"),
        "tests": ("test", "tests", "check"),
    }
    for check, choices in names.items():
        if all(row.check != check for row in found):
            found += [Proposal(check, f"make {name}") for name in choices if name in targets][:1]
    return found


def _python(root: Path) -> Iterator[Proposal]:
    tools: Any = {}
    with suppress(ValueError):
        tools = tomllib.loads(_text(root, "pyproject.toml")).get("tool", {})
    names = [
        "pyproject.toml",
        "setup.cfg",
        "setup.py",
        "tox.ini",
        *(p.name for p in root.glob("requirements*.txt")),
    ]
    manifests = "\n".join(_text(root, name) for name in names)

    def uses(tool: str, *files: str) -> bool:
        return (isinstance(tools, dict) and tool in tools) or f"[{tool}]" in manifests or _any(root, *files)

    run = "uv run " if _any(root, "uv.lock") else "poetry run " if _any(root, "poetry.lock") else ""
    if uses("ruff", "ruff.toml", ".ruff.toml"):
        yield Proposal("lint", f"{run}ruff check .")
    elif uses("flake8", ".flake8"):
        yield Proposal("lint", f"{run}flake8")
    if uses("mypy", "mypy.ini", ".mypy.ini"):
        named = re.search(r"^(files|packages)\s*=", manifests + _text(root, "mypy.ini"), re.M)
        yield Proposal("types", f"{run}mypy" + ("" if named else " ."))
    elif uses("pyright", "pyrightconfig.json"):
        yield Proposal("types", f"{run}pyright")
    has_python = run or shutil.which("python") or _any(root, ".venv", "venv")
    python = f"{run}python" if has_python else "python3"
    patterns = ("test_*.py", "*_test.py", "tests/**/test_*.py", "test/**/test_*.py", "*/tests/test_*.py")
    has_pytest = "pytest" in manifests or _any(root, "pytest.ini", "conftest.py")
    if _any(root, "manage.py") and not has_pytest:
        yield Proposal("tests", f"{python} manage.py test", f"{python} manage.py test {{}}")
    elif _any(root, *patterns) or uses("pytest", "pytest.ini"):
        yield Proposal("tests", f"{python} -m pytest -q", f"{python} -m pytest -q {{}}")


def _node(root: Path) -> Iterator[Proposal]:
    try:
        scripts = dict(json.loads(_text(root, "package.json")).get("scripts", {}))
    except (ValueError, TypeError, AttributeError):
        return
    locks = {"pnpm": "pnpm-lock.yaml", "yarn": "yarn.lock", "bun": "bun.lock*"}
    tool = next((name for name, lock in locks.items() if _any(root, lock)), "npm")
    # A check must not rewrite the tree that it checks.
    if "lint" in scripts and not re.search(r"--(fix|write)\b", str(scripts["lint"])):
        yield Proposal("lint", f"{tool} run lint")
    if name := next((n for n in ("typecheck", "type-check", "check-types", "tsc") if n in scripts), None):
        yield Proposal("types", f"{tool} run {name}")
    elif _any(root, "tsconfig.json"):
        yield Proposal("types", "tsc --noEmit")
    if "test" in scripts and "no test specified" not in str(scripts["test"]):
        yield Proposal("tests", f"{tool} run test", f"{tool} run test {'-- ' if tool == 'npm' else ''}{{}}")


def _compiled(root: Path) -> Iterator[Proposal]:
    if _any(root, "go.mod"):
        yield Proposal("lint", "go vet ./...")
        yield Proposal("tests", "go test ./...", "go test ./... -run {}")
    if _any(root, "Cargo.toml"):
        yield Proposal("types", "cargo check --all-targets")
        yield Proposal("tests", "cargo test", "cargo test {}")
    if _any(root, "pom.xml"):
        maven = "./mvnw" if _any(root, "mvnw") else "mvn"
        yield Proposal("tests", f"{maven} -B -q test", f"{maven} -B -q test -Dtest={{}}")
    elif _any(root, "build.gradle", "build.gradle.kts"):
        gradle = "./gradlew" if _any(root, "gradlew") else "gradle"
        yield Proposal("tests", f"{gradle} test", f"{gradle} test --tests {{}}")


def _any(root: Path, *patterns: str) -> bool:
    """Whether the project itself has such a file. A submodule's, such as Conductor's own, do not count."""
    found = (path.relative_to(root) for pattern in patterns for path in root.glob(pattern))
    return any(not (root / path.parts[0] / ".git").exists() for path in found)


def _text(root: Path, name: str) -> str:
    try:
        return read_text(root / name) if inside(root, name) else ""
    except FileError:
        return ""
