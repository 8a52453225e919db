"""What a step asks of git: a diff to read, or a branch to leave its work on."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from conductor_md.project.errors import ConductorError
from conductor_md.project.root import Project
from conductor_md.project.scratch import scratch_folder
from conductor_md.project.secrets import load_secrets

if TYPE_CHECKING:
    from git import Git

STAGED = "staged"


def patch_since(project: Project, base: str) -> str:
    """The work tree against where it parted from *base*, or the "staged" changes; no secrets file shows."""
    import git

    command, secrets = git.Git(project.root), load_secrets(project)
    try:
        if base.lower() == STAGED:
            against, new = "--cached", []
        else:
            against = command.merge_base("--end-of-options", base, "HEAD")
            new = command.ls_files("-z", "--others", "--exclude-standard", ":!.conductor").split("\0")[:-1]
        names = command.diff("-z", "--name-only", "--no-renames", "--relative", against).split("\0")[:-1]
        hidden = [name for name in names if secrets.is_secret_file(name)]
        left_out = [f":(exclude,literal){name}" for name in hidden]
        patch = command.diff("--no-color", "--no-ext-diff", "--relative", against, "--", ".", *left_out)
    except git.GitCommandError:
        remedy = f"name a branch or commit that is fetched with its history, or `{STAGED}`"
        raise ConductorError(f"git cannot compare with {base!r}; {remedy}") from None
    notes = [f"Secrets file, changed and not shown: {name}" for name in hidden]
    notes += [f"New file, not shown: {name}" for name in new]
    return "\n".join(filter(None, [patch.encode(errors="replace").decode(), *notes]))


def require_new_branch(root: Path, name: str) -> None:
    import git

    command = git.Git(root)
    if command.check_ref_format("--branch", name, with_exceptions=False) != name:
        raise ConductorError(f"{name!r} cannot be the name of a branch")
    if _tip(command, name):
        raise ConductorError(f"the branch {name!r} exists; choose another name, or delete it")


def leave_on_branch(root: Path, name: str, changed: Sequence[str], message: str) -> None:
    """Commit the tracked and the *changed* files to a new branch. HEAD, index and files stay put."""
    import git

    command = git.Git(root)
    try:
        with scratch_folder() as scratch:
            index, own = Path(scratch, "index"), root / command.rev_parse("--git-path", "index")
            shutil.copy2(own, index)
            command.update_environment(GIT_INDEX_FILE=str(index), GIT_LITERAL_PATHSPECS="1")
            command.add("--update")
            if present := [path for path in changed if (root / path).exists()]:
                command.add("--", *present)
            tree = command.write_tree()
        if (tip := _tip(command, name)) and command.rev_parse(f"{tip}^{{tree}}") == tree:
            return  # made just before a kill
        command.branch(name, command.commit_tree(tree, "-p", "HEAD", "-m", message))
    except git.GitCommandError as error:
        raise ConductorError(f"git cannot make the branch {name!r}: {error.stderr.strip()}") from None


def _tip(command: "Git", name: str) -> str:
    return str(command.rev_parse("--verify", "--quiet", f"refs/heads/{name}", with_exceptions=False))
