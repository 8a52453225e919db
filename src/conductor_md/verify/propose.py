"""Proposing the checks of a project, and of each package in it, from the manifests. Nothing is written."""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from conductor_md.verify.makefile import makefile
from conductor_md.verify.nonfixing import ruff_config, ruff_flags
from conductor_md.verify.packages import MAX_FOLDERS, Folder, find_packages, needed_by
from conductor_md.verify.scripts import Follower, in_folder, installed, manager, scripts_of

_INTRO = """---
format: 1
---

# Checks

`conductor verify` runs these from the project's root, once you have accepted them with `conductor trust`.
The usual names are lint, types and tests. In One test, `{}` stands for a test's id.

"""
# The usual names of a script or target, best first.
_SCRIPTS = {
    "lint": ("lint", "lint:check", "lint:ci", "check:lint", "lint:fix"),
    "types": ("typecheck", "type-check", "check-types", "check:types", "tsc"),
    "tests": ("test", "test:ci", "test:unit"),
}
_TARGETS = {
    "lint": ("lint", "lint-check", "check-lint"),
    "types": ("typecheck", "type-check", "mypy"),
    "tests": ("test", "tests", "check"),
}
_LOCKS = {
    "node": ("package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"),
    "python": ("uv.lock",),
    "rust": ("Cargo.lock",),
}
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
_TAKES_A_TEST = re.compile(r"\b(jest|vitest|mocha|ava|playwright test|bun test|node --test)\b[^&|;()]*$")


class Proposal(NamedTuple):
    check: str
    command: str
    one_test: str = ""
    paths: str = ""
    excepted: tuple[str, ...] = ()


Checked = Callable[[str], list[Folder]]  # the packages below a folder that have their own row for a check


def proposed_checks(root: Path) -> str:
    """The text of `.conductor/governance/checks.md` for the repository at *root*."""
    rows = proposals(root)
    columns = ["Check", "Command", "One test", "Paths", *["Except"] * any(row.excepted for row in rows)]
    lines = [f"| {' | '.join(columns)} |", "|---" * len(columns) + "|"]
    for row in rows:
        cells = [
            row.check,
            *map(_code, row[1:3]),
            *(", ".join(map(_code, globs)) for globs in (row.paths.split(", "), row.excepted)),
        ]
        lines.append(f"| {' | '.join(cells[: len(columns)])} |")
    return _INTRO + "\n".join(lines) + "\n"


def proposals(root: Path) -> list[Proposal]:
    """The checks of the root, then of each package. A change in a package is left to that package's row."""
    packages = find_packages(root)
    needed = needed_by(packages)
    rows: dict[Folder, list[Proposal]] = {}
    done: set[tuple[Folder, str, str]] = set()

    def checked(folder: Folder, kind: str) -> Checked:
        return cache(lambda check: [inner for inner in folder.below if (inner, kind, check) in done])

    for folder in reversed(packages):  # a package before the folders that hold it
        own = rows[folder] = []
        anything = checked(folder, "any")
        found = [
            (kind, row)
            for kind, read in _LANGUAGES.items()
            for row in read(folder, checked(folder, kind), anything)
        ]
        # Make fills what the languages' own manifests leave open.
        wanted = [check for check in _TARGETS if all(row.check != check for _, row in found)]
        for kind, row in (*found, *(("any", row) for row in _make(folder, wanted, anything))):
            done |= {
                (folder, each, row.check) for each in (kind, "any", *(folder.kinds if kind == "any" else ()))
            }
            row = row._replace(
                excepted=tuple(f"{p.name}/**" for p in _outermost(checked(folder, kind)(row.check)))
            )
            if folder.name:
                # A change to what it builds on can break its types and tests, but not its lint.
                inputs = [f"{each.name}/**" for each in needed(folder)] + _locks_above(folder)
                paths = ", ".join([f"{folder.name}/**", *inputs * (row.check != "lint")])
                row = row._replace(command=in_folder(folder.name, row.command), one_test="", paths=paths)
            own.append(row)
    return [row for folder in packages for row in rows[folder]]


def _locks_above(folder: Folder) -> list[str]:
    """The lockfiles of the workspaces that *folder* is a member of."""
    return [
        f"/{above.name}/{name}".replace("//", "/")
        for above in folder.upwards()
        for kind, names in _LOCKS.items()
        for name in names
        if above.has(name) and folder in above.members(kind)
    ]


def _python(folder: Folder, checked: Checked, _anything: Checked) -> Iterator[Proposal]:
    if folder.name and "python" not in folder.kinds:
        return
    needs = (name for name in folder.entries if re.fullmatch(r"requirements.*\.txt", name))
    manifests = "\n".join(map(folder.text, ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", *needs)))

    def uses(tool: str, *files: str) -> bool:
        is_set_up = folder.value("pyproject.toml", "tool", tool) is not None
        return is_set_up or f"[{tool}]" in manifests or folder.has(*files)

    run = _python_runner(folder)
    if ruff_config(folder) is not None:
        yield Proposal("lint", " ".join([f"{run}ruff check", *ruff_flags(folder), "."]))
    elif uses("flake8", ".flake8"):
        yield Proposal("lint", f"{run}flake8")
    if uses("mypy", "mypy.ini", ".mypy.ini"):
        named = re.search(r"^(files|packages)\s*=", manifests + folder.text("mypy.ini"), re.M)
        yield Proposal("types", f"{run}mypy" + ("" if named else " ."))
    elif uses("pyright", "pyrightconfig.json"):
        yield Proposal("types", f"{run}pyright")
    has_python = run or folder.top.has(".venv", "venv") or shutil.which("python")
    python = f"{run}python" if has_python else "python3"
    has_pytest = "pytest" in manifests or folder.has("pytest.ini", "conftest.py")
    if folder.has("manage.py") and not has_pytest:
        yield Proposal("tests", f"{python} manage.py test", f"{python} manage.py test {{}}")
    elif _has_python_tests(folder) or (uses("pytest", "pytest.ini") and not checked("tests")):
        others = "".join(f' --ignore="{folder.path_to(inner)}"' for inner in _outermost(checked("tests")))
        yield Proposal("tests", f"{python} -m pytest -q{others}", f"{python} -m pytest -q {{}}")


def _python_runner(folder: Folder) -> str:
    """What starts a tool in the folder's environment. A member of a uv workspace shares the workspace's."""
    if any(
        above.has("uv.lock")
        for above in folder.upwards()
        if above is folder or folder in above.members("python")
    ):
        return "uv run "
    if folder.has("poetry.lock"):
        return "poetry run "
    own = (f"{name}/bin/" for name in (".venv", "venv") if folder.name and folder.has(name))
    return next((path for path in own if (folder.path / path).is_dir()), "")  # only the root's is on the PATH


def _has_python_tests(folder: Folder) -> bool:
    """Whether it has tests that belong to no package inside it."""
    inner = [each for each in folder.folders() if "python" not in each.kinds]
    places = [each for each in inner if each.path.name in ("tests", "test")]
    places += [each.at("tests") for each in inner if (each.path / "tests").is_dir()]
    for place in islice(places, MAX_FOLDERS):
        if any(map(_TEST_FILE.fullmatch, place.entries)):
            return True
        places += place.folders()
    return any(map(_TEST_FILE.fullmatch, folder.entries))


def _node(folder: Folder, checked: Checked, anything: Checked) -> Iterator[Proposal]:
    if not isinstance(folder.value("package.json"), dict):
        return
    scripts, tool = scripts_of(folder), manager(folder)
    for check, names in _SCRIPTS.items():
        calls = [f"{tool} run {n}" for n in names if n in scripts and "no test specified" not in scripts[n]]
        if command := _best(check, calls, folder, anything):
            one = f"{command} {'-- ' if command in calls and tool == 'npm' else ''}{{}}"
            takes_one = check == "tests" and (command in calls or _TAKES_A_TEST.search(command))
            yield Proposal(check, command, one if takes_one else "")
        # In a workspace, the root's tsconfig.json is the base of the packages' own.
        elif check == "types" and not calls and folder.has("tsconfig.json") and not checked(check):
            yield Proposal(check, f"{installed(folder, 'tsc')} --noEmit")


def _make(folder: Folder, checks: list[str], anything: Checked) -> Iterator[Proposal]:
    for check in checks:
        calls = [f"make {name}" for name in _TARGETS[check] if name in makefile(folder).targets]
        if command := _best(check, calls, folder, anything):
            yield Proposal(check, command)


def _best(check: str, calls: list[str], folder: Folder, checked: Checked) -> str:
    """The first of *calls* that can run as it is, or else what can stand in for the first."""
    covered = cache(lambda check: set(checked(check)))
    forms = [
        Follower(check, lambda inner, check: inner in covered(check)).command(call, folder) for call in calls
    ]
    return next((form for form in forms if form in calls), forms[0] if forms else "")


def _go(folder: Folder, _checked: Checked, _anything: Checked) -> Iterator[Proposal]:
    if folder.has("go.mod"):  # `./...` stops at another module, also in a workspace
        yield Proposal("lint", "go vet ./...")
        yield Proposal("tests", "go test ./...", "go test ./... -run {}")


def _rust(folder: Folder, checked: Checked, _anything: Checked) -> Iterator[Proposal]:
    if not folder.has("Cargo.toml"):
        return
    is_workspace = folder.value("Cargo.toml", "workspace") is not None
    above = next((each for each in folder.upwards() if each is not folder and each.has("Cargo.toml")), None)
    if above and not is_workspace and not any(each.workspaces["rust"] for each in folder.upwards()):
        return  # a part of the crate above it
    if is_workspace and not folder.value("Cargo.toml", "package") and checked("tests"):
        return  # it would only run its members again
    yield Proposal("types", "cargo check --all-targets")
    yield Proposal("tests", "cargo test", "cargo test {}")


def _jvm(folder: Folder, _checked: Checked, _anything: Checked) -> Iterator[Proposal]:
    """A module needs its siblings built, so only the outermost build is a check."""
    if any("jvm" in each.kinds for each in folder.upwards() if each is not folder):
        return
    if folder.has("pom.xml"):
        maven = "./mvnw" if folder.has("mvnw") else "mvn"
        yield Proposal("tests", f"{maven} -B -q test", f"{maven} -B -q test -Dtest={{}}")
    elif "jvm" in folder.kinds:
        gradle = "./gradlew" if folder.has("gradlew") else "gradle"
        yield Proposal("tests", f"{gradle} test", f"{gradle} test --tests {{}}")


_LANGUAGES = {"python": _python, "node": _node, "go": _go, "rust": _rust, "jvm": _jvm}


def _outermost(folders: Iterable[Folder]) -> list[Folder]:
    given = dict.fromkeys(folders)
    return [folder for folder in given if sum(each in given for each in folder.upwards()) == 1]


def _code(text: str) -> str:
    return "`" + text.replace("|", "\\|") + "`" if text else ""
