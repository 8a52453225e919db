import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings
from support import CHECKOUT, Sandbox

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch, shared_cache):
    """Give each test its own home and git identity. The kit's index is shared, for speed."""
    monkeypatch.setenv("HF_HOME", os.environ.get("HF_HOME") or str(Path.home() / ".cache/huggingface"))
    home = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "CLAUDE", "CODEX_", "COPILOT_", "GEMINI_", "GIT_", "XDG_")):
            monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("CONDUCTOR_CACHE_DIR", str(shared_cache))
    (home / ".gitconfig").write_text(
        "[user]\nname = tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n"
        '[protocol "file"]\nallow = always\n'
    )
    return home


@pytest.fixture
def repo(tmp_path, monkeypatch, capsys):
    """An empty git repository as the working directory."""
    root = tmp_path.resolve() / "project"
    root.mkdir()
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    monkeypatch.chdir(root)
    return Sandbox(root, capsys, monkeypatch)


@pytest.fixture(scope="session")
def library():
    """Find a real library in $CONDUCTOR_LIBRARIES or its submodule; skip the test without it."""

    def find(name):
        places = [CHECKOUT / "roles" / name, CHECKOUT / "workflows" / name]
        if folder := os.environ.get("CONDUCTOR_LIBRARIES"):
            places.insert(0, Path(folder) / name)
        for place in places:
            if place.is_dir() and any(place.iterdir()):
                return place
        pytest.skip(f"{name} is not here: run `conductor library sync` or set CONDUCTOR_LIBRARIES")

    return find
