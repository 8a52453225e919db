import json
import os
import shutil
import subprocess
import sys

import pytest
from verifying import CHECKS

from conductor_md.verify.policy import load_check_policy
from conductor_md.verify.propose import proposed_checks

RUFF = shutil.which("ruff", path=os.path.dirname(sys.executable))


def commands(repo, files):
    """The proposed commands as they are read back from the table."""
    for name, text in files.items():
        repo.write(name, text if isinstance(text, str) else json.dumps({"scripts": text}))
    repo.write(CHECKS, proposed_checks(repo.root))
    policy = load_check_policy(repo.project)
    assert policy.problem is None
    return [check.command for check in policy.checks if check.command]


@pytest.mark.skipif(not RUFF, reason="needs ruff")
@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": "[tool.ruff]\nfix = true\n"},
        {"ruff.toml": "fix-only = true\n"},
        {".ruff.toml": 'extend = "base.toml"\n', "base.toml": "fix-only = true\n"},
        {"ruff.toml": "", "app/ruff.toml": "fix = true\n"},
        {"app/pyproject.toml": "[tool.ruff]\nfix = true\n"},
        {"Makefile": "lint:\n\truff check --fix --unsafe-fixes app\n\truff format app\n"},
        {"Makefile": "lint:\n\truff check --config own.toml app\n", "own.toml": "fix = true\n"},
    ],
)
def test_the_real_ruff_reports_and_changes_nothing(repo, files):
    (command,) = commands(repo, files | {"app/a.py": "import  os\n"})
    env = os.environ | {"PATH": os.pathsep.join([os.path.dirname(RUFF), *os.get_exec_path()])}
    done = subprocess.run(command, shell=True, env=env, capture_output=True, text=True, check=False)
    assert (done.returncode, "F401" in done.stdout, repo.read("app/a.py")) == (1, True, "import  os\n")


@pytest.mark.parametrize(
    ("scripts", "command"),
    [
        ({"lint": "eslint . --fix --fix-type layout"}, "eslint ."),
        ({"lint": "eslint --fix-dry-run ."}, "npm run lint"),
        ({"lint": "biome check --write --unsafe ."}, "biome check ."),
        ({"lint": "npx @biomejs/biome@1 check --apply ."}, "npx @biomejs/biome@1 check ."),
        (
            {"lint": 'prettier -w "src/**/*.{js,css}" && eslint .'},
            'prettier --check "src/**/*.{js,css}" && eslint .',
        ),
        ({"lint": "vue-cli-service lint"}, "vue-cli-service lint --no-fix"),
        ({"lint": "dprint fmt"}, "dprint check"),
        ({"lint": "eslint --fix . 2>&1 | cat"}, "eslint . 2>&1 | cat"),
        ({"lint": "eslint --fix .", "lint:check": "eslint ."}, "npm run lint:check"),
        ({"lint": "npm run es -- --fix", "es": "eslint ."}, "eslint ."),
        ({"lint": "npm run a && yarn b", "a": "tsc --noEmit", "b": "xo --fix"}, "npm run a && xo"),
        (
            {"lint": "run-p lint:*", "lint:a": "eslint .", "lint:b": "stylelint --fix a"},
            "npm run lint:a && stylelint a",
        ),
        ({"lint": "pnpm run /^lint:/", "lint:a": "eslint --fix ."}, "eslint ."),
        (
            {"lint": 'concurrently -n a,b "npm:es" "prettier --write ."', "es": "xo"},
            "npm run es && prettier --check .",
        ),
        ({"lint": "sh -c 'eslint --fix .'"}, "eslint ."),
        ({"lint": "eslint .", "prelint": "prettier --write ."}, "prettier --check . && eslint ."),
        ({"lint": "eslint .", "postlint": "git add -u"}, "eslint ."),
        ({"lint": "npm run black", "black": "black --check ."}, "npm run lint"),
        ({"lint": "echo use --fix && eslint ."}, "npm run lint"),
        ({"lint": "npm run lint"}, "npm run lint"),
        ({"lint": "lint-staged"}, None),
        ({"typecheck": "lint-staged"}, None),
        ({"lint": "npm --prefix="}, "npm run lint"),
        ({"lint": "node format.js --write"}, None),
        ({"test": "cross-env TZ=UTC jest -u"}, "cross-env TZ=UTC jest --ci"),
        ({"test": "TZ=UTC npm run unit", "unit": "vitest run --update"}, "TZ=UTC vitest run"),
        ({"test": "playwright test --update-snapshots all"}, "playwright test"),
        ({"test": "mocha -u tdd"}, "npm run test"),
        ({"test": "tsc && node --test dist"}, "npm run test"),
        ({"typecheck": "tsc -p ."}, "tsc -p . --noEmit"),
    ],
)
def test_a_script_that_writes_gives_way_to_its_non_fixing_form(repo, scripts, command):
    assert commands(repo, {"package.json": scripts}) == ([command] if command else [])


@pytest.mark.parametrize(
    ("lock", "start"),
    [
        ("package-lock.json", "npx --no-install"),
        ("pnpm-lock.yaml", "pnpm exec"),
        ("yarn.lock", "yarn run"),
        ("bun.lock", "bun run"),
    ],
)
def test_a_packages_tool_is_started_by_its_package_manager(repo, lock, start):
    files = {lock: "", "web/package.json": {"lint": "A=1 eslint --fix . && node check.js"}}
    assert commands(repo, files) == [f"cd web && A=1 {start} eslint . && node check.js"]


def test_a_shell_script_is_followed(repo):
    script = "#!/bin/sh\nset -e\n# --fix\n"
    script += 'eslint --fix . "$@"\nif true; then\n  echo done\nfi\nprettier --write .\n'
    files = {"package.json": {"lint": "./tools/lint"}, "tools/lint": script}
    assert commands(repo, files) == ["eslint . && prettier --check ."]


@pytest.mark.parametrize(
    ("makefile", "command"),
    [
        ("lint:\n\tblack --check .\n\tpip install isort\nformat:\n\tblack .\n", "make lint"),
        (
            "lint: format\n\t@echo hi\n\tflake8\nformat:\n\tpython -m black .\n",
            "python -m black --check . && flake8",
        ),
        (
            "RUN = uv run\nF := --fix\nlint:\n\t$(RUN) ruff check $(F) \\\n\t  src\n",
            "uv run ruff check --no-fix src",
        ),
        (
            "lint: deps\n\t$(MAKE) tidy\ntidy:\n\tisort .\ndeps:\n\tpip install .\n",
            "make deps && isort --check .",
        ),
        (
            "lint:\n\tgo fmt ./...\n\tgolangci-lint run --fix\n",
            'test -z "$(gofmt -l .)" && golangci-lint run',
        ),
        (
            "lint:\n\tcargo +nightly fmt\n\tcargo clippy --fix --allow-dirty\n",
            "cargo +nightly fmt --check && cargo clippy",
        ),
        ("lint:\n\tblack $(shell git ls-files)\n\tflake8\n", "flake8"),
        ("lint:\n\tcd docs && rubocop -A\n\tflake8\n", "(cd docs && rubocop) && flake8"),
        ("include rules.mk\n", "black --check ."),
        ("lint:\n\tblack .\nlint-check:\n\tblack --check .\n", "make lint-check"),
        ("lint:\n\tpre-commit run --all-files\n", None),
        ("test:\n\tpytest --snapshot-update\n", "pytest"),
        ("A = $(A)\nlint: lint\n\t$(A)\n", "make lint"),
    ],
)
def test_a_make_target_that_writes_gives_way_to_its_non_fixing_form(repo, makefile, command):
    files = {"Makefile": makefile, "rules.mk": "lint:\n\tblack .\n"}
    assert commands(repo, files) == ([command] if command else [])
