import configparser
import shutil
import subprocess
import sys

import pytest
from rolefiles import fill, git, ids, publish
from support import CHECKOUT

from conductor_md.project.root import Project
from conductor_md.registry.libraries import load_libraries

LIST = ".conductor/registry/libraries.md"
CLONE = ".conductor/libraries/hive"
needs_checkout = pytest.mark.skipif(not (CHECKOUT / ".git").exists(), reason="needs a git checkout")


@pytest.fixture
def origin(tmp_path):
    publish(tmp_path / "hive", "keeper")
    return tmp_path / "hive"


def known(repo):
    return {library.name: library for library in load_libraries(Project(repo.root))[0]}


def redirect(url, folder):
    git(folder, "config", "--global", f"url.{folder.as_uri()}.insteadOf", url)


def files(repo):
    return {path: path.read_bytes() for path in repo.root.rglob("*.md")}


def test_a_library_stays_at_its_pin_in_every_clone(repo, origin):
    pin = git(origin, "rev-parse", "HEAD")
    assert f"pinned at {pin[:12]}): 1 roles" in repo.run("library", "add", origin.as_uri()).out
    publish(origin, "later")
    repo.commit()
    assert repo.git("ls-files") == LIST
    repo.git("clean", "-ffdx")
    assert "run `conductor library sync`" in repo.run("roles").err
    assert repo.run("library", "sync", "hive").code == 0
    assert ids(repo) == ["hive/keeper"]
    listed = repo.run("library", "list", "--json").json[-1]
    assert (listed["name"], listed["commit"], listed["checked_out"]) == ("hive", pin, pin)


def test_adding_again_moves_the_pin_and_changes_nothing_else(repo, origin):
    git(origin, "tag", "v1")
    first, second = git(origin, "rev-parse", "HEAD"), publish(origin, "later")
    repo.run("library", "add", origin, "--commit", "v1")
    text = "\ufeff" + f"{repo.read(LIST)}- Skip: old\n\nOurs.\n\n## more\n\n- Folder: x\n".replace(
        "\n", "\r\n"
    )
    path = repo.write(LIST, text)
    assert ids(repo) == ["hive/keeper"]
    repo.run("library", "add", origin)
    assert ids(repo) == ["hive/keeper", "hive/later"]
    assert path.read_bytes().decode() == text.replace(first, second)
    assert repo.run("library", "remove", "hive").code == 0
    assert (ids(repo), (repo.root / CLONE).exists()) == ([], False)
    assert "## more" in repo.read(LIST)


def test_a_known_name_is_fetched_from_its_listed_source(repo, origin):
    redirect(known(repo)["voltagent"].source, origin)
    assert f"has no commit {known(repo)['voltagent'].commit}" in repo.run("library", "add", "voltagent").err
    assert repo.run("library", "add", "VoltAgent", "--commit", "main").code == 0
    assert ids(repo) == ["voltagent/keeper"]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["{url}-gone"], "cannot fetch"),
        (["{url}", "--commit", "v9"], "has no commit v9"),
        (["{url}", "--commit=--all"], "has no commit"),
        (["{url}", "--name", "../up"], "cannot name a library"),
        (["{url}", "--name", "core"], "cannot name a library"),
        (["{url}-2", "--name", "hive"], "another library is called hive"),
        (["file://me:hunter22@/x.git"], "holds a password"),
        (["file://ghp_" + "a1" * 18 + "@/x.git"], "holds a password"),
        (["agency-agnets"], "did you mean 'agency-agents'?"),
    ],
)
def test_a_failed_add_changes_nothing_and_says_why(repo, origin, arguments, reason):
    repo.run("library", "add", origin.as_uri())
    before = files(repo)
    code, _, err = repo.run("library", "add", *(word.format(url=origin.as_uri()) for word in arguments))
    assert (code, files(repo)) == (2, before)
    assert reason in err


def test_a_failed_first_fetch_leaves_no_folder(repo, tmp_path):
    assert repo.run("library", "add", (tmp_path / "gone").as_uri()).code == 2
    assert not repo.project.home.exists()


def test_variables_in_a_source_are_not_expanded(repo, origin, monkeypatch):
    monkeypatch.setenv("PLACE", "hive")
    assert "cannot fetch" in repo.run("library", "add", f"{origin.parent.as_uri()}/$PLACE", "--name", "x").err


CHANGES = {
    "an edit": lambda clone: (clone / "keeper.md").write_text("mine"),
    "a new file": lambda clone: fill(clone, "mine"),
    "a commit": lambda clone: publish(clone, "mine"),
    "a stash": lambda clone: git(fill(clone, "mine"), "stash", "-u"),
    "no repository": lambda clone: (clone / ".git").rename(clone / "was-git"),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_local_changes_are_never_lost(repo, origin, change):
    repo.run("library", "add", origin)
    publish(origin, "later")
    change(repo.root / CLONE)
    before = files(repo)
    assert repo.run("library", "add", origin).code == repo.run("library", "remove", "hive").code == 2
    assert files(repo) == before


def test_a_plain_folder_is_read_in_place_and_survives_removal(repo, tmp_path):
    folder = fill(tmp_path / "Our Roles", "keeper")
    assert "read in place" in repo.run("library", "add", folder).out
    assert "- Folder: ../Our Roles\n" in repo.read(LIST)
    assert ids(repo) == ["our-roles/keeper"]
    repo.run("library", "remove", "our-roles")
    assert (ids(repo), (folder / "keeper.md").exists()) == ([], True)


def test_an_outside_folder_in_a_cloned_list_is_not_read_until_added(repo, tmp_path):
    fill(tmp_path / "private", "diary")
    repo.write(LIST, "## private\n\n- Folder: ../private\n")
    repo.run("library", "sync", "private")
    assert ids(repo) == []
    assert "conductor library add ../private --name private" in repo.run("roles").err
    repo.run("library", "add", "../private", "--name", "private")
    assert ids(repo) == ["private/diary"]


def test_a_second_copy_of_a_known_library_is_named(repo):
    for name in ("one", "two"):
        repo.run("library", "add", fill(repo.root / name, "engineering/engineering-backend-architect"))
    assert "the library two is left out, as it is the same as one" in repo.run("roles").err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("## a\n- Fodler: x\n", ":2: unknown field 'Fodler'; did you mean 'folder'?"),
        ("## a\n- Source: x\n", ":1: a needs a Folder, or a Source and a Commit"),
        ("## a\n- Source: x\n- Commit: main\n", ":1: the Commit of a is not a full commit hash"),
        ("## ../a\n- Folder: x\n", ":1: '../a' cannot name a library"),
        ("## a\n- Folder: x\n## A\n- Folder: y\n", ":3: a is also listed on line 1"),
    ],
)
def test_a_broken_list_is_reported_and_never_rewritten(repo, origin, text, message):
    repo.write(LIST, text)
    code, _, err = repo.run("roles")
    assert (code, message in err) == (0, True)
    assert (repo.run("library", "add", origin).code, repo.read(LIST)) == (2, text)


@needs_checkout
def test_the_submodules_agree_with_the_list_of_libraries(repo):
    (modules := configparser.ConfigParser()).read(CHECKOUT / ".gitmodules")
    listed = [library for library in known(repo).values() if library.submodule]
    assert [dict(modules[name]) for name in modules.sections()] == [
        {"path": library.submodule, "url": library.source, "update": "none"} for library in listed
    ]
    assert [line for line in git(CHECKOUT, "ls-files", "-s").splitlines() if line.startswith("160000")] == [
        f"160000 {library.commit} 0\t{library.submodule}" for library in listed
    ]


@needs_checkout
def test_sync_fills_the_submodules_of_a_clone(repo, tmp_path, monkeypatch):
    git(tmp_path, "clone", "-q", str(CHECKOUT), str(clone := tmp_path / "clone"))
    shutil.copytree(CHECKOUT / "src", clone / "src", dirs_exist_ok=True)
    listing, pins = clone / "registry/libraries.md", {}
    for name in ("agency-agents", "gstack"):
        library, pin = known(repo)[name], publish(tmp_path / name, "probe/SKILL")
        publish(tmp_path / name, "later")
        redirect(library.source, tmp_path / name)
        listing.write_text(listing.read_text().replace(library.commit, pin))
        git(clone, "update-index", "--cacheinfo", f"160000,{pin},{library.submodule}")
        pins[library.submodule] = pin
    git(clone, "add", "-A")
    git(clone, "commit", "-qm", "pin the stand-ins")
    monkeypatch.setenv("PYTHONPATH", str(clone / "src"))
    for _ in range(2):
        subprocess.run([sys.executable, "-m", "conductor_md", "library", "sync"], cwd=clone, check=True)
    status = [line.split()[:2] for line in git(clone, "submodule", "status").splitlines()]
    assert status == [[pin, path] for path, pin in pins.items()]
    assert git(clone, "status", "--porcelain") == ""
    assert (clone / "workflows/gstack/probe/SKILL.md").is_file()
