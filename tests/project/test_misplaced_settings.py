import pytest
from support import CHECKOUT

from conductor_md import Conductor

SETTINGS = ".conductor/settings.md"
RELEASED = (CHECKOUT / "tests/upgrade/releases/0.1.0/project/dot-conductor/settings.md.stored").read_text()
SAID = "is set below the frontmatter"


@pytest.mark.parametrize(
    "typed",
    [
        "profile: production-strict",
        "Profile: Production Strict",
        "- **level:** `on request`",
        "budget = advisory  # for now",
        "semantic：on",
        "| level | off |",
        "domain: no-such-domain",
    ],
)
def test_a_setting_below_the_frontmatter_is_reported_and_the_others_still_apply(repo, typed):
    repo.write(SETTINGS, f"{RELEASED}{typed}\n")
    for _ in ("parsed", "cached"):
        rules = Conductor.load().workspace.rules()
        assert (rules.profile, rules.domain, rules.budget_enforced) == ("learning", "e-commerce", True)
        assert [(p.line, SAID in p.cause) for p in rules.problems] == [(RELEASED.count("\n") + 1, True)]


@pytest.mark.parametrize(
    "prose",
    [
        "",
        "Profile: we chose this one because the team is new.",
        "profile: learning",
        "Owner: Kim",
        "Budget:\n\nAsk Kim.",
        "```yaml\nprofile: mvp\n```",
        "<!--\nprofile: mvp\n-->",
        "For example:\n\n    profile: mvp",
        "Write `profile: mvp` above to go faster.",
        "| Profile | Budget |\n|---|---|\n| level | How much Conductor does |",
    ],
)
def test_prose_and_examples_are_no_settings(repo, prose):
    repo.write(SETTINGS, f"{RELEASED}\n{prose}\n")
    assert Conductor.load().workspace.policy_problems() == []


def test_it_shows_wherever_policy_problems_do_until_it_is_moved(repo):
    assert repo.run("init", "--yes", "--host", "claude").code == 0
    assert repo.run("lint").code == 0
    text = repo.read(SETTINGS)
    repo.write(SETTINGS, text + "profile: learning\n")
    said = f"settings.md:{len(text.splitlines()) + 1}:"
    for command in (
        ["lint"],
        ["doctor"],
        ["route", "add an endpoint"],
        ["start", "add an endpoint"],
        ["status"],
    ):
        done = repo.run(*command)
        assert said in done.out + done.err, command
    assert said in Conductor.load().gate("ls").reason
    assert repo.run("lint").code == 1
    repo.write(SETTINGS, text.replace("format: 1", "format: 1\nprofile: learning"))
    assert repo.run("lint").code == 0


@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [
        (
            "governance/checks.md",
            "---\nformat: 1\n---\n# Checks\n\nkeep-days: 3\nignore:\n  - dist\n",
            [6, 7],
        ),
        ("governance/checks.md", "max-file-mb: 9\nignore: [dist, build]\n", [1, 2]),
        ("governance/executors.md", "---\nformat: 1\n---\nunattended: codex\n", [4]),
        (
            "roles/a.md",
            "---\nname: a\ndescription: Keeps bees.\n---\ntools: Read, Grep\n# A\nTools: smoker\n",
            [5],
        ),
        ("workflows/a.md", "---\nname: a\ndescription: Harvests.\n---\nextends: three-man-team\n", [5]),
        ("business/bees.md", "capabilities: backend\n\n# Bees\n", [1]),
        ("decisions/a.md", "---\nformat: 1\n---\npaths: src/**\n# Use pages\n", [4]),
    ],
)
def test_lint_finds_them_in_the_other_files_that_have_settings(repo, name, text, lines):
    path = repo.write(f".conductor/{name}", text)
    found = [(p.path, p.line) for p in Conductor.load().lint() if SAID in p.cause]
    assert found == [(str(path), line) for line in lines]


def test_copies_of_the_kits_own_policy_are_not_reported(repo):
    for path in (repo.project.kit / "governance").glob("*.md"):
        repo.write(f".conductor/governance/{path.name}", path.read_bytes())
    assert [problem for problem in Conductor.load().lint() if SAID in problem.cause] == []
