import os
import sys
from pathlib import Path

import pytest
from rolefiles import fill, ids, role

from conductor_md import Conductor

OWN = ".conductor/roles"
BOMB = "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}' if n else 'x'] * 9)}]\n" for n in range(30))


def problems(repo, *options):
    return [(Path(p["path"]).name, p["line"], p["cause"]) for p in repo.run("lint", "--json", *options).json]


def test_the_kit_covers_everyday_work_and_passes_lint(repo):
    conductor = Conductor.load()
    roles = "architect builder reviewer tester debugger refactorer frontend backend database security devops"
    assert all(conductor.find(f"core/{stem}").capabilities for stem in f"{roles} docs product".split())
    assert all(conductor.show(f"core/{stem}") for stem in ("plan", "investigate", "review", "qa", "ship"))
    assert repo.run("lint")[:2] == (0, "No problems.\n")


@pytest.mark.parametrize("folder", [OWN, ".claude/agents"])
def test_a_projects_role_takes_the_place_and_the_tasks_of_its_namesake(repo, folder):
    repo.write(f"{folder}/debugger.md", role("Ours"))
    route = repo.run("route", "--json", "debug the crash with a null pointer exception").json
    assert route["roles"][0]["id"] == "project/debugger"
    assert "core/debugger" not in repo.run("roles").out


def test_conductor_roles_win_over_claude_agents_and_libraries(repo, tmp_path):
    repo.write(f"{OWN}/keeper.md", role("First"))
    repo.write(".claude/agents/keeper.md", role("Second"))
    found = repo.run("roles", "--json", "--no-builtin", "--library", fill(tmp_path / "lib", "keeper")).json
    assert [(one["id"], one["name"]) for one in found] == [("project/keeper", "First")]


@pytest.mark.parametrize(
    ("written", "tools", "read_only"),
    [
        ("Read, Grep", ("Read", "Grep"), True),
        ("[Read, Write]", ("Read", "Write"), False),
        ("Read; Edit", ("Read", "Edit"), False),
        ("Read Bash(git add:*) Write", ("Read", "Bash(git add:*)", "Write"), False),
        ("{read: true, write: false}", ("read",), True),
        ("[]", (), True),
        (None, None, False),
    ],
)
def test_tool_authority_is_read_in_every_form(repo, written, tools, read_only):
    repo.write(f"{OWN}/keeper.md", role("Keeper", **({"tools": written} if written else {})))
    found = Conductor.load().find("keeper")
    assert (found.tools, found.read_only) == (tools, read_only)


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        pytest.param(lambda: bytes(range(256)) * 40, 2, "not UTF-8", id="binary"),
        pytest.param(lambda: b"x" * 50_000_000, 1, "50,000,000 bytes", id="huge"),
        pytest.param(lambda: f"---\n{BOMB}---\n", 3, "aliases", id="alias bomb"),
        pytest.param(lambda: "---\nname: a\n", 1, "never closed", id="unclosed"),
        pytest.param(lambda: "Just prose.", 1, "no name or description", id="no frontmatter"),
        pytest.param(lambda: role("a", generalist="maybe"), 4, "generalist", id="bad value"),
    ],
)
def test_a_broken_file_is_named_and_skipped_and_routing_goes_on(repo, content, line, cause):
    fill(repo.root / OWN, "keeper")
    repo.write(f"{OWN}/bad.md", content())
    assert ids(repo) == ["project/keeper"]
    routed = repo.run("route", "add rate limiting to the login API")
    assert routed.code == 0
    assert f"bad.md:{line}" in routed.out + routed.err
    linted = repo.run("lint", "--json")
    [problem] = linted.json
    assert (linted.code, problem["line"], cause in problem["cause"]) == (1, line, True)
    assert problem["remedy"]


def test_an_unreadable_file_is_named_and_skipped(repo, monkeypatch):
    fill(repo.root / OWN, "keeper", "locked")
    read_text = Path.read_text

    def read(path, *arguments, **options):  # file modes stop neither root nor Windows
        if path.name == "locked.md":
            raise PermissionError(13, "Permission denied")
        return read_text(path, *arguments, **options)

    monkeypatch.setattr(Path, "read_text", read)
    assert problems(repo) == [("locked.md", 1, "cannot read it (Permission denied)")]
    assert ids(repo) == ["project/keeper"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs named pipes and names that are not UTF-8")
def test_a_named_pipe_and_a_garbled_name_are_skipped(repo):
    os.mkfifo(fill(repo.root / OWN, "keeper") / "pipe.md")
    repo.write(os.fsdecode(b".conductor/roles/caf\xe9.md"), role("Cafe"))
    assert sorted(name for name, *_ in problems(repo)) == ["caf?.md", "pipe.md"]
    assert ids(repo) == ["project/keeper"]


def test_documentation_in_a_library_is_no_role_and_no_mistake(repo, tmp_path):
    folder = fill(tmp_path / "lib", "keeper", "node_modules/x", ".hidden/y", "fixtures/z")
    (folder / "CONTRIBUTING.md").write_text("# How to help\n")
    assert (ids(repo, "--library", folder), problems(repo, "--library", folder)) == (["lib/keeper"], [])


def test_two_files_of_one_name_both_load_with_a_warning(repo, tmp_path):
    folder = fill(tmp_path / "lib", "a/keeper", "b/keeper")
    assert ids(repo, "--library", folder) == ["lib/b-keeper", "lib/keeper"]
    code, out, _ = repo.run("lint", "--library", folder)
    assert (code, "warning: another file is also called keeper" in out) == (0, True)


def test_libraries_of_one_name_get_different_ids(repo, tmp_path):
    first, second = fill(tmp_path / "a/core", "x"), fill(tmp_path / "b/core", "x")
    assert ids(repo, "--library", first, "--library", second) == ["core-2-2/x", "core-2/x"]


def test_a_linked_alias_counts_once(repo):
    folder = fill(repo.root / OWN, "bees/keeper")
    (folder / "alias.md").symlink_to("bees/keeper.md")
    (folder / "hive").symlink_to("bees")
    assert (ids(repo), problems(repo)) == (["project/keeper"], [])


@pytest.mark.parametrize("target", ["loop", "..", "../..", "nowhere"])
def test_a_link_that_loops_is_named_and_adds_nothing(repo, target):
    (fill(repo.root / OWN, "keeper") / "loop").symlink_to(target)
    assert (ids(repo), problems(repo)) == (["project/keeper"], [("loop", 1, "the link is broken or loops")])


def test_links_are_followed_inside_the_project_but_not_out_of_it_or_to_secrets(repo, tmp_path):
    (folder := repo.root / OWN).mkdir(parents=True)
    (folder / "team").symlink_to(fill(repo.root / "docs/team", "keeper"))
    (folder / "private.md").symlink_to(fill(tmp_path / "private", "diary") / "diary.md")
    (folder / "env.md").symlink_to(repo.write(".env", role("Secret")))
    (repo.root / ".claude").symlink_to(fill(tmp_path / "other", "agents/spy"))
    assert ids(repo) == ["project/keeper"]
    assert [cause for *_, cause in problems(repo)] == ["the link leads outside, or to a secrets file"] * 3


@pytest.mark.parametrize(
    ("fallback", "chain"),
    [
        ("database", ("core/database", "core/backend", "core/builder")),
        ("database, user", ("core/database",)),
        ("user", ()),
        ("docs, git, sre, mobile", ("core/docs", "core/git", "core/sre")),
    ],
)
def test_a_role_names_its_own_fallbacks(repo, fallback, chain):
    repo.write(f"{OWN}/keeper.md", role("Keeper", fallback=fallback))
    assert Conductor.load().fallbacks("keeper") == chain


def test_fallbacks_that_loop_are_cut_and_reported(repo):
    repo.write(f"{OWN}/a.md", role("a", fallback="b"))
    repo.write(f"{OWN}/b.md", role("b", fallback="a"))
    assert Conductor.load().fallbacks("a") == ("project/b",)
    assert sorted(problems(repo)) == [(f"{n}.md", 4, "the fallbacks lead back to this role") for n in "ab"]


def test_lint_prints_file_line_cause_and_remedy(repo):
    repo.write(f"{OWN}/keeper.md", role("Keeper", fallback="bulder", capabilities="servr"))
    code, out, _ = repo.run("lint")
    assert code == 1
    assert out.replace(os.sep, "/").splitlines() == [
        f"{OWN}/keeper.md:5: warning: unknown capability 'servr'; did you mean 'server'?",
        f"{OWN}/keeper.md:4: error: unknown role 'bulder'; did you mean 'builder'?",
        "errors: 1, warnings: 1",
    ]


def test_show_takes_an_id_a_stem_or_a_display_name(repo):
    repo.write(f"{OWN}/keeper.md", role("Bee Keeper"))
    [shown] = {repo.run("show", name).out for name in ("project/keeper", "@KEEPER", "bee keeper")}
    assert shown.startswith("Bee Keeper (project/keeper)")
    assert shown.endswith("Work as Bee Keeper.\n")


def test_show_suggests_workflows_as_well_as_roles(repo):
    assert "did you mean 'investigate'?" in repo.run("show", "investigat").err
    assert "has steps 1 to" in repo.run("show", "investigate", "--step", "99").err


def test_show_reads_other_files_of_the_library_alone(repo, tmp_path):
    folder = fill(tmp_path / "lib", "keeper", "../outside")
    (folder / "notes.md").write_text("Smoke calms them.")
    show = ("show", "keeper", "--library", folder, "--file")
    assert repo.run(*show, "notes.md").out == "Smoke calms them.\n"
    assert repo.run(*show, "../outside.md")[:2] == (2, "")
