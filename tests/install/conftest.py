import shutil
import sys

import pytest
from hosts.conftest import no_background_work  # noqa: F401


@pytest.fixture
def only_git(tmp_path_factory, monkeypatch):
    """A folder that is the whole PATH, without an agent or a `conductor`."""
    if sys.platform == "win32":
        pytest.skip("git does not run through a link on Windows")
    folder = tmp_path_factory.mktemp("bin")
    for name in ("git", "sh", "grep"):
        (folder / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(folder))
    return folder
