"""Install this checkout for the project that holds it as a submodule, then run `conductor init`.

    python3 conductor/activate_conductor.py [the options of `conductor init`]

The environment goes into git's own folder, so worktrees share it and no file has to be ignored.
This script runs before anything is installed, and on any Python 3.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

KIT = Path(__file__).resolve().parent
CHECK = "import sys; from conductor_md.install.dependencies import problems; sys.exit(bool(problems()))"


def git(folder, *arguments):
    done = subprocess.run(["git", *arguments], cwd=str(folder), stdout=subprocess.PIPE)
    return os.fsdecode(done.stdout).strip()


def install(environment, python):
    """Install the dependencies, unless they work and are for this checkout and this pyproject.toml."""
    note, wanted = environment / "installed", os.fsencode(KIT) + b"\n" + (KIT / "pyproject.toml").read_bytes()
    if python.exists() and note.is_file() and note.read_bytes() == wanted:
        print("Checking Conductor's dependencies", file=sys.stderr)
        if not subprocess.run([str(python), "-I", "-c", CHECK], stderr=subprocess.DEVNULL).returncode:
            return
    print("Installing Conductor's dependencies into", environment, file=sys.stderr)
    if shutil.which("uv"):
        make = ["uv", "venv", "-q", "--python", sys.executable]
        add = ["uv", "pip", "install", "--python", python]
    else:
        make = [sys.executable, "-I", "-m", "venv"]
        add = [python, "-I", "-m", "pip", "install", "--disable-pip-version-check"]
    shutil.rmtree(environment, ignore_errors=True)
    # The installers' temporary files go where the next run finds them, should this one be killed.
    scratch = environment.with_name("installing")
    scratch.mkdir(parents=True, exist_ok=True)
    options = {"cwd": str(KIT), "stdout": sys.stderr, "env": dict(os.environ, TMPDIR=str(scratch))}
    try:
        for command in ([*make, environment], [*add, "--editable", KIT]):
            if subprocess.run(list(map(str, command)), **options).returncode:
                sys.exit("conductor: the installation failed, and the project is unchanged")
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    note.write_bytes(wanted)


def main(arguments):
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("conductor: run this with Python 3.11 or later")
    here = Path.cwd().resolve()
    folder = KIT.parent if KIT in (here, *here.parents) else here
    common = git(folder, "rev-parse", "--git-common-dir")
    if not common:
        sys.exit("conductor: run this inside your project's git repository")
    environment = (folder / common).resolve() / "conductor" / "venv"
    python = environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    install(environment, python)
    command = [str(python), "-I", "-m", "conductor_md", "init", *arguments]
    return subprocess.run(command, cwd=str(folder)).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
