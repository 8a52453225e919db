import ast
import subprocess
import sys

import pytest
from support import CHECKOUT

import conductor_md

PACKAGE = CHECKOUT / "src/conductor_md"
# A package may import those in its row, and whatever they may.
MAY_IMPORT = {
    "project": [],
    "registry": ["project"],
    "session": ["project"],
    "routing": ["registry", "session"],
    "usage": ["session"],
    "governance": ["session", "registry"],
    "verify": ["governance"],
    "context": ["session"],
    "bundle": ["routing", "usage", "verify", "context"],
    "conductor": ["bundle"],
    "runner": ["conductor"],
    "hosts": ["runner"],
    "cli": ["hosts"],
}
SCRIPTS = {"launch_conductor.py"}  # copied into projects, where it starts the command line
HEAVY = {
    *("anthropic", "frontmatter", "genai_prices", "git", "jsonschema", "mcp", "mistune", "numpy"),
    *("rapidfuzz", "tree_sitter", "yaml", "dataclasses", "logging", "subprocess", "tempfile"),
}


def allowed(package):
    return {package}.union(*map(allowed, MAY_IMPORT[package]))


def imports(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{file}:{node.lineno} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_every_package_is_in_the_table():
    assert {file.parent.name for file in PACKAGE.glob("*/__init__.py")} == set(MAY_IMPORT)


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_go_one_way(package):
    wrong = [
        f"{file.name} imports {name}"
        for file in (PACKAGE / package).rglob("*.py")
        for name in imports(file)
        if name.startswith("conductor_md.")
        and name.split(".")[1] not in {*allowed(package), "__version__"}
        and file.name not in SCRIPTS
    ]
    assert wrong == []


def test_the_public_names_are_few_and_all_resolve():
    names = "Bundle Choice Conductor ConductorError Decision Problem Role Route Workflow"
    assert [getattr(conductor_md, name).__name__ for name in conductor_md.__all__] == names.split()


def test_a_warm_route_imports_no_heavy_library(repo):
    script = "import sys; from conductor_md.cli import main; main(); print(*sys.modules, file=sys.stderr)"
    command = [sys.executable, "-c", script, "route", "add rate limiting to the login API"]
    _, warm = (subprocess.run(command, capture_output=True, text=True, check=True) for _ in range(2))
    assert "backend" in warm.stdout
    assert HEAVY & set(warm.stderr.split()) == set()
