import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from verifying import CHECKS

from conductor_md.verify.policy import load_check_policy
from conductor_md.verify.propose import proposals, proposed_checks

CRATE = '[package]\nname = "a"\n'


def node(workspaces=None, **scripts):
    return json.dumps({"workspaces": workspaces, "scripts": scripts})


def due(repo, files):
    """A function from a changed path to the commands that the proposed table runs for it."""
    for name, text in files.items():
        repo.write(name, text)
    repo.write(CHECKS, proposed_checks(repo.root))
    policy = load_check_policy(repo.project)
    assert policy.problem is None
    return lambda path="": [
        c.command for c in policy.checks if c.command and (not path or c.scope.covers(path))
    ]


@pytest.mark.parametrize(
    "script",
    [
        "npm test --workspaces --if-present",
        "npm run test -w web && npm run test -w apps/api",
        "npm --prefix web test",
        "cd web && npm test",
        "pnpm -r test",
        "yarn workspaces foreach -A run test",
        "bun run --filter '*' test",
        "npm run build && npx turbo run test",
        "lerna run test",
        "nx run-many --target=test",
    ],
)
def test_a_root_script_that_only_starts_its_packages_is_not_run_again(repo, script):
    files = {"package.json": node(["web", "apps/*"], test=script, build="vite build")}
    files |= dict.fromkeys(("web/package.json", "apps/api/package.json"), node(test="jest"))
    run = due(repo, files)
    assert run() == ["cd apps/api && npm run test", "cd web && npm run test"]
    assert run("web/a.js") == ["cd web && npm run test"]


def test_the_root_keeps_what_no_package_does(repo):
    root = node(["packages/*"], lint="eslint --fix *.js && npm run lint -ws", test="vitest")
    own = node(lint="eslint --fix .", test="vitest")
    run = due(repo, {"package.json": root, "packages/a/package.json": own, "packages/b/package.json": "{}"})
    assert run("packages/b/x.js") == run("x.js") == ["eslint *.js", "npm run test"]
    assert run("packages/a/x.js") == [
        "cd packages/a && npx --no-install eslint .",
        "cd packages/a && npm run test",
    ]


def test_a_fixing_script_of_another_name_is_found_in_a_workspace(repo):
    files = {
        "package.json": node(["web"], lint="npm run tidy -w web"),
        "web/package.json": node(tidy="xo --fix"),
    }
    assert due(repo, files)() == ["cd web && npx --no-install xo"]


def test_pnpm_names_members_at_any_depth_and_leaves_some_out(repo):
    names = ("a/b/c/d/deep", "examples/kept", "libs/@scope/one", "libs/old", "libs/one/node_modules/x")
    files = {f"{name}/package.json": node(test="jest") for name in names}
    listed = (
        "packages:\n  - 'a/b/c/d/*'\n  - examples/* # ours\n  - libs/**\n  - '!**/old/**'\nother:\n  - x\n"
    )
    run = due(repo, files | {"pnpm-workspace.yaml": listed})
    assert run() == [f"cd {name} && pnpm run test" for name in names[:3]]


def test_a_uv_member_shares_the_lock_and_its_tests_run_once(repo):
    root = '[tool.uv.workspace]\nmembers = ["libs/*"]\n[tool.ruff]\nfix = true\n[tool.pytest.ini_options]\n'
    files = {
        "pyproject.toml": root,
        "uv.lock": "",
        "libs/a/pyproject.toml": "",
        "libs/a/tests/x/test_a.py": "",
    }
    lint, tests = "uv run ruff check --no-fix .", "cd libs/a && uv run python -m pytest -q"
    assert due(repo, files)() == [lint, tests]
    run = due(repo, {"tests/test_all.py": ""})
    assert run("libs/a/a.py") == [lint, tests]
    assert run("main.py") == [lint, 'uv run python -m pytest -q --ignore="libs/a"']


def test_each_go_module_is_checked_from_its_own_folder(repo):
    files = {
        "go.work": "go 1.22\nuse ./cli\nuse (\n\t./a/b/c/d // deep\n)\n",
        "cli/go.mod": "",
        "a/b/c/d/go.mod": "",
    }
    run = due(repo, files)
    assert run("a/b/c/d/x.go") == ["cd a/b/c/d && go vet ./...", "cd a/b/c/d && go test ./..."]
    assert (len(run()), run("README.md")) == (4, [])


@pytest.mark.parametrize(("root", "own"), [("", []), (CRATE, ["cargo check --all-targets", "cargo test"])])
def test_each_member_of_a_cargo_workspace_is_checked_once(repo, root, own):
    files = {"Cargo.toml": f'{root}[workspace]\nmembers = ["crates/*"]\n', "crates/a/Cargo.toml": CRATE}
    run = due(repo, files)
    assert run("crates/a/src/lib.rs") == [
        "cd crates/a && cargo check --all-targets",
        "cd crates/a && cargo test",
    ]
    assert run("src/main.rs") == own


def test_packages_are_found_without_a_workspace_but_not_other_peoples(repo, tmp_path):
    ours = ("apps/my web", "services/pay/api")
    others = ("node_modules/x", "vendor/x", "tests/fixtures/x", ".cache/x", "scratch/x", "sub", "a;b")
    files = {f"{name}/package.json": node(test="jest") for name in (*ours, *others)}
    repo.write("../outside/package.json", node(test="jest"))
    (repo.root / "linked").symlink_to(tmp_path / "outside")
    files |= {
        ".gitignore": "scratch\n",
        "sub/.git": "",
        "package.json": node(["linked", "../outside", "sub"]),
    }
    run = due(repo, files)
    assert run() == ['cd "apps/my web" && npm run test', "cd services/pay/api && npm run test"]
    assert run("apps/my web/a.js") == run()[:1]


def test_a_makefile_that_loops_over_its_packages_is_not_run_again(repo):
    loop = "test:\n\t@for dir in $(wildcard libs/*); do \\\n\t\t$(MAKE) -C $$dir test; \\\n\tdone\n"
    files = {"Makefile": loop, "libs/a/setup.py": "", "libs/a/Makefile": "test:\n\t./run\n"}
    assert due(repo, files)() == ["cd libs/a && make test"]


def test_a_package_in_another_language_does_not_take_the_roots_checks_away(repo):
    run = due(repo, {"pom.xml": "", "web/pom.xml": "", "web/package.json": node(test="jest")})
    assert run("web/A.java") == ["mvn -B -q test", "cd web && npm run test"]


WORDS = "npm run yarn make cd sh -c -C --prefix -w -- --fix -u jest ruff black lint test web .. /"
MARKS = "&& || ; | ( ) ' \" ` \\ $ A=1"


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.lists(st.sampled_from([*WORDS.split(), *MARKS.split(), "\0", "\n", "''"])).map(" ".join),
        min_size=3,
        max_size=3,
    )
)
def test_any_script_gives_a_table_that_loads(repo, texts):
    files = {"package.json": node(lint=texts[0]), "web/package.json": node(test=texts[1])}
    run = due(repo, files | {"Makefile": f"typecheck:\n\t{texts[2]}\n"})
    assert sorted(run()) == sorted(row.command for row in proposals(repo.root))


def test_a_package_is_tested_when_something_that_it_builds_on_changes(repo):
    def package(name, *needs):
        scripts = {"test": "jest", "lint": "eslint ."}
        return json.dumps({"name": name, "scripts": scripts, "dependencies": dict.fromkeys(needs, "*")})

    files = {"package.json": node(["*"]), "package-lock.json": "{}", "core/package.json": package("@a/core")}
    files |= {"ui/package.json": package("ui", "@a/core", "react"), "web/package.json": package("web", "ui")}
    files |= {"api/pyproject.toml": '[project]\nname = "api"\ndependencies = ["ui>=1"]\n[tool.pytest]\n'}
    commands = due(repo, files)
    assert [command for command in commands("ui/a.js") if "pytest" in command] == []

    def folders(path, script):
        return sorted(command.split()[1] for command in commands(path) if command.endswith(script))

    assert folders("core/a.js", "test") == folders("package-lock.json", "test") == ["core", "ui", "web"]
    assert (folders("web/a.js", "test"), folders("core/a.js", "lint")) == (["web"], ["core"])
