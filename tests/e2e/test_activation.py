"""The steps of docs/how-to/install-and-remove.md, to the letter. They install from the package index."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from e2e.harness import Client
from support import CHECKOUT

TASK = "Add a REST endpoint that lists invoices"
# Read before each test is given its own home: the installer needs the user's index settings and cache.
INSTALLER = {"HOME": os.environ.get("HOME", "")}


def steps(heading):
    text = (CHECKOUT / "docs/how-to/install-and-remove.md").read_text(encoding="utf-8")
    return text.partition(f"## {heading}")[2].partition("```sh\n")[2].partition("```")[0].splitlines()


def git(folder, *arguments):
    subprocess.run(["git", *map(str, arguments)], cwd=folder, check=True, capture_output=True)


def at_a_terminal(command, folder, env):
    """Run *command* as a user who accepts the defaults, agrees to the files and fetches no library."""
    import pty

    user, terminal = pty.openpty()
    os.write(user, b"\n\n\n\ny\nn\n" + b"\x04" * 3)  # any further question meets the end of input
    done = subprocess.run(command, shell=True, cwd=folder, env=env, stdin=terminal, capture_output=True)
    for descriptor in (user, terminal):
        os.close(descriptor)
    assert done.returncode == 0, done


@pytest.fixture
def upstream(tmp_path):
    """This work tree as a repository, whose own submodules are empty."""
    folder = tmp_path / "upstream"
    listed = subprocess.check_output(["git", "ls-files", "-z", "-co", "--exclude-standard"], cwd=CHECKOUT)
    for name in os.fsdecode(listed).split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    for arguments in (["init"], ["add", "-A"], ["commit", "-m", "release"]):
        git(folder, *arguments)
    return folder


@pytest.mark.parametrize("path", ["conductor", "my tools/conductor md"])
def test_the_submodule_steps_work_also_from_a_sub_folder_and_a_second_worktree(request, tmp_path, path):
    project, second = tmp_path / "my app", tmp_path / "second tree"
    claude = Client("claude", tmp_path / "claude", project)
    (project / "src").mkdir(parents=True)
    (project / "src/app.py").write_text("")
    (project / "CLAUDE.md").write_text("# Mine\n")
    git(project, "init")
    programs = os.pathsep.join([os.path.dirname(os.path.realpath(sys.executable)), "/usr/bin", "/bin"])
    env = os.environ | INSTALLER | {"URL": str(request.getfixturevalue("upstream")), "PATH": programs}
    env["GIT_CONFIG_GLOBAL"] = os.path.expanduser("~/.gitconfig")
    add, activate, doctor = steps("As a submodule")
    if path == "conductor":
        for command in (add, activate, doctor):
            at_a_terminal(command, project, env)
    else:
        at_a_terminal(add.replace("conductor", f'"{path}"'), project, env)
        at_a_terminal(activate.replace("conductor/", f'"../{path}"/'), project / "src", env)
    git(project, "add", "-A")
    git(project, "commit", "-m", "Use Conductor")
    assert not subprocess.check_output(["git", "status", "--short"], cwd=project)
    git(project, "worktree", "add", "--detach", second)

    for claude.project in (project, second):
        actions = ("cd src", "touch marker", "rm -r ../src", "../.conductor/conductor status --json > status")
        run = claude.say(TASK, *map(claude.shell, actions))
        assert "## Role: " in run.sent(0)
        assert (claude.project / "src/marker").exists()
        status = json.loads((claude.project / "src/status").read_text())
        assert [item["subject"] for item in status["waiting"]] == ["rm -r ../src"]


def test_the_package_steps_work(request, repo, tmp_path):
    claude, tools = Client("claude", tmp_path / "claude", repo.root), tmp_path / "pipx"
    env = os.environ | INSTALLER | {"URL": request.getfixturevalue("upstream").as_uri()}
    env |= dict.fromkeys(("PIPX_HOME", "PIPX_MAN_DIR", "XDG_STATE_HOME"), str(tools / "home"))
    env |= {"PIPX_BIN_DIR": str(tools / "bin"), "PATH": f"{tools}/bin:/usr/bin:/bin"}
    at_a_terminal(f'"{sys.executable}" -m venv "{tools}" && pip install -q pipx', tmp_path, env)
    repo.write("CLAUDE.md", "# Mine\n")
    for command in steps("As a package"):
        at_a_terminal(command, repo.root, env)
    claude.env["PATH"] += f":{tools}/bin"
    assert "`conductor role NAME`" in (sent := claude.say(TASK).sent(0))
    assert "## Role: " in sent
