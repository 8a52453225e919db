import pytest
from verifying import CHECKS

from conductor_md.verify.policy import load_check_policy
from conductor_md.verify.propose import proposed_checks

NODE = '{"scripts": {"lint": "eslint .", "test": "vitest"}}'


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({}, []),
        (
            {"pyproject.toml": "[tool.ruff]\n[tool.mypy]\n", "tests/test_a.py": "", "uv.lock": ""},
            ["uv run ruff check .", "uv run mypy .", "uv run python -m pytest -q"],
        ),
        ({"manage.py": "", "setup.cfg": "[flake8]", ".venv/a": ""}, ["flake8", "python manage.py test"]),
        (
            {"package.json": NODE, "tsconfig.json": "", "pnpm-lock.yaml": ""},
            ["pnpm run lint", "tsc --noEmit", "pnpm run test"],
        ),
        (
            {"package.json": '{"scripts": {"lint": "eslint --fix", "test": "echo no test specified"}}'},
            ["eslint"],
        ),
        ({"package.json": "[1]", "pyproject.toml": "= broken"}, []),
        ({"go.mod": "", "Makefile": "test:\n\tgo test\n"}, ["go vet ./...", "go test ./..."]),
        ({"Cargo.toml": "", "member/Cargo.toml": ""}, ["cargo check --all-targets", "cargo test"]),
        ({"pom.xml": "", "mvnw": ""}, ["./mvnw -B -q test"]),
        ({"build.gradle.kts": ""}, ["gradle test"]),
        ({"Makefile": "test := 1\nlint:\ncheck: all\n"}, ["make lint", "make check"]),
        ({"web/package.json": NODE}, ["cd web && npm run lint", "cd web && npm run test"]),
    ],
)
def test_proposed_checks_follow_the_manifests_and_load(repo, files, commands):
    for name, text in files.items():
        repo.write(name, text)
    repo.write(CHECKS, proposed_checks(repo.root))
    policy = load_check_policy(repo.project)
    assert policy.problem is None
    assert sorted(check.command for check in policy.checks if check.command) == sorted(commands)
