import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import CHECKOUT

pytestmark = pytest.mark.skipif(
    os.environ.get("CONDUCTOR_TEST_INSTALL") != "1", reason="needs a package index: CONDUCTOR_TEST_INSTALL=1"
)
# Taken before a test gets its own home, so that the installers keep their settings and caches.
INSTALLERS = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
KIT = ["CONDUCTOR.md", "business", "governance", "registry", "roles/core", "session", "workflows/core"]
TASK = "add rate limiting to the login API"
UV = [sys.executable, "-m", "uv"]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The last commit, with a file in a submodule's folder as if it had been filled."""
    folder = tmp_path_factory.mktemp("clone")
    run("git", "clone", "-q", CHECKOUT, folder)
    (folder / "roles/agency-agents/role.md").write_text("Not to be shipped.")
    return folder


@pytest.fixture(scope="module")
def wheel(clone):
    """A wheel that is built from the sdist."""
    run(*UV, "build", "--python", sys.executable, cwd=clone, env=INSTALLERS)
    return next(clone.glob("dist/*.whl"))


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_an_installed_package_routes_and_has_the_whole_kit(repo, tmp_path, clone, wheel, installer, source):
    venv, package = tmp_path / "venv", wheel if source == "wheel" else f"git+{clone.as_uri()}"
    scripts = venv / ("Scripts" if os.name == "nt" else "bin")
    run(sys.executable, "-m", "venv", *(["--without-pip"] if installer == "uv" else []), venv)
    pip = [scripts / "python", "-m", "pip", "install", "--no-compile"]
    run(*(pip if installer == "pip" else [*UV, "pip", "install", "--python", venv]), package, env=INSTALLERS)

    assert json.loads(run(scripts / "conductor", "route", "--json", TASK))["roles"][0]["id"] == "core/backend"
    assert "## Role: Backend" in run(scripts / "python", "-m", "conductor_md", "bundle", TASK)
    assert run(scripts / "conductor", "lint") == "No problems.\n"
    assert run(scripts / "conductor", "library", "sync").startswith("Nothing to sync")
    run("git", "-C", tmp_path, "clone", "-q", clone, "library")
    assert "pinned at" in run(scripts / "conductor", "library", "add", tmp_path / "library")

    [kit] = {path.resolve() for path in venv.glob("**/conductor_md/kit")}
    shipped = {path.relative_to(kit) for path in kit.rglob("*") if path.is_file()}
    assert shipped == set(map(Path, run("git", "ls-files", *KIT, cwd=clone).splitlines()))
