"""A clone chooses where its links lead. Python's audit hook sees whether anything is opened through one."""

import os
import sys

import pytest

from conductor_md import Conductor

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs links")

ROLE = "---\nname: zebra\ndescription: Feeds the zebra.\n---\nzebra\n"
FILES = {
    "settings.md": "---\nprofile: zebra\n---\n",
    **dict.fromkeys(
        ("ROUTING.md", "business/ROUTING.md"), "| Keywords | Role |\n|---|---|\n| feed | zebra |\n"
    ),
    **dict.fromkeys(
        ("registry/taught.md", "registry/cases.md"), "| Task | Role |\n|---|---|\n| feed | zebra |\n"
    ),
    **dict.fromkeys(("roles/a.md", "workflows/a.md", "../.claude/agents/a.md"), ROLE),
    **dict.fromkeys(
        [
            *(
                f"registry/{name}.md"
                for name in ["modes", "stacks", "language", "libraries", "capabilities/a"]
            ),
            *(f"registry/cards/{name}.md" for name in ["a", "no-role", "deep/a"]),
            *(
                f"governance/{name}.md"
                for name in ["profiles", "gates", "checks", "secrets", "commands", "prices", "gatse"]
            ),
            *(f"business/{name}.md" for name in ["product", "CODE_MAP", "domains/a"]),
            *("session/bundle.md", "session/chat.md", "decisions/a.md"),
            *("hosts.json", "tools/a.py", "governance/executors.md"),
        ],
        "## zebra\n\n| zebra | zebra |\n|---|---|\n",
    ),
}
TASK = "feed the API"
COMMANDS = [
    *(["route", TASK], ["bundle", TASK], ["lint"], ["roles"], ["eval"], ["doctor"], ["trust"], ["cards"]),
    *(
        ["start", TASK],
        ["run", "three-man-team", TASK],
        ["status"],
        ["teach", TASK, "--role", "backend"],
        ["run", ".conductor/workflows/a.md", TASK],
    ),
]
_opened = []


def _note(event, arguments):
    if (
        _opened
        and event in ("open", "os.scandir", "os.listdir")
        and isinstance(arguments[0], str | os.PathLike)
    ):
        _opened[0].append(os.path.realpath(arguments[0]))


sys.addaudithook(_note)


@pytest.fixture
def opened():
    _opened.append([])
    yield _opened[0]
    _opened.clear()


@pytest.mark.parametrize("depth", [1, 2, 3, 9], ids=["home", "folders", "inner folders", "files"])
def test_nothing_is_opened_or_listed_through_a_link_that_leaves_the_project(repo, opened, depth):
    outside = repo.root.parent / "outside"
    for name, text in FILES.items():
        parts = os.path.normpath(f".conductor/{name}").split("/")
        repo.write(outside.joinpath(*parts), text)
        link = repo.root.joinpath(*parts[:depth])
        link.parent.mkdir(parents=True, exist_ok=True)
        if not link.is_symlink():
            link.symlink_to(outside.joinpath(*parts[:depth]))
    repo.commit()
    for command in COMMANDS:
        opened.clear()
        done = repo.run(*command)
        assert [path for path in opened if path.startswith(str(outside))] == [], command
        assert "zebra" not in done.out + done.err, command
    paths = [problem.path for problem in Conductor.load().lint()]
    assert opened
    assert len(paths) == len(set(paths))
    assert str(repo.root / ".conductor" / ("settings.md" if depth > 1 else "")) in paths


def test_a_link_inside_the_project_is_followed(repo):
    repo.write("team/settings.md", "---\nprofile: learning\n---\n")
    repo.write("team/registry/taught.md", f"| Task | Role |\n|---|---|\n| {TASK} | mobile |\n")
    repo.project.home.mkdir()
    for name in ("settings.md", "registry"):
        (repo.project.home / name).symlink_to(f"../team/{name}")
    route = Conductor.load().route(TASK)
    assert (route.profile, route.roles[0].id, Conductor.load().lint()) == ("learning", "core/mobile", ())


@pytest.mark.parametrize("target", [".env", ".git/notes.md"])
def test_a_link_to_secrets_or_into_gits_folder_is_not_followed(repo, target):
    (repo.project.home / "session").mkdir(parents=True)
    (repo.project.home / "session/HANDOFF.md").symlink_to(repo.write(target, "zebra"))
    assert "zebra" not in repo.run("handoff", "--template").out
    assert "HANDOFF.md:1: error: the link leads" in repo.run("lint").out


def test_a_route_says_that_linked_settings_do_not_apply(repo):
    repo.project.home.mkdir()
    (repo.project.home / "settings.md").symlink_to(repo.write("../s.md", "---\nprofile: learning\n---\n"))
    route = Conductor.load().route(TASK)
    assert route.profile == "mvp"
    assert "settings.md:1: the link leads outside the project" in " ".join(route.notes)
