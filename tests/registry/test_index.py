import subprocess
import sys

import pytest
from rolefiles import fill, role

from conductor_md import Conductor


@pytest.fixture
def hive(repo, tmp_path):
    return fill(tmp_path / "hive", "a", "b", "c")


def load(folder):
    """Each role's name by id, and what was said about indexing the library."""
    said = []
    roles = Conductor.load(libraries=[folder], builtin=False, progress=said.append).roles()
    return {one.id: one.name for one in roles}, [line for line in said if folder.name in line]


def test_only_what_changed_is_parsed_again(hive):
    names = {"hive/a": "a", "hive/b": "b", "hive/c": "c"}
    assert load(hive) == (names, ["indexing hive: 3/3 files"])
    assert load(hive) == (names, [])
    (hive / "b.md").write_text(role("B"))
    assert load(hive) == ({**names, "hive/b": "B"}, ["indexing hive: 1/1 files"])
    (hive / "b.md").unlink()
    assert load(hive) == ({"hive/a": "a", "hive/c": "c"}, [])
    assert load(fill(hive, "deep/b")) == (names, ["indexing hive: 1/1 files"])


def test_a_large_library_shows_progress(hive):
    _, said = load(fill(hive, *map(str, range(200))))
    assert said == [f"indexing hive: {done}/203 files" for done in (100, 200, 203)]


DAMAGE = {
    "truncated": lambda file: file.write_bytes(file.read_bytes()[: file.stat().st_size // 2]),
    "garbage": lambda file: file.write_bytes(b"\xff" * file.stat().st_size),
    "deleted": lambda file: file.unlink(),
}


@pytest.mark.parametrize("suffix", ["db", "seal"])
@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_index_is_rebuilt_and_kept(hive, shared_cache, suffix, damage):
    others = set(shared_cache.iterdir())
    first = load(hive)
    [file] = set(shared_cache.glob(f"library-*.{suffix}")) - others
    damage(file)
    assert load(hive) == first
    assert load(hive) == (first[0], [])


def test_a_cache_that_cannot_be_written_only_costs_time(repo, hive, monkeypatch):
    expected, _ = load(hive)
    monkeypatch.setenv("CONDUCTOR_CACHE_DIR", str(repo.write("a-file", "") / "cache"))
    assert load(hive)[0] == expected


def test_processes_that_build_at_once_agree_and_leave_a_sound_index(repo, hive):
    repo.run("roles")
    command = [sys.executable, "-m", "conductor_md", "roles", "--json", "--library", hive]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(5)]
    [answer] = {process.communicate()[0] for process in processes}
    assert [process.returncode for process in processes] == [0] * 5
    assert b"hive/c" in answer
    names, _ = load(hive)
    assert load(hive) == (names, [])


def test_an_open_index_outlives_its_replacement(hive):
    earlier = Conductor.load(libraries=[hive], builtin=False)
    earlier.roles()
    (hive / "a.md").write_text(role("Anew"))
    assert load(hive)[0]["hive/a"] == "Anew"
    assert "Work as a." in earlier.show("hive/a")
