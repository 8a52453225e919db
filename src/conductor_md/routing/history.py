"""ROUTING.md as it was at an earlier commit."""

from pathlib import Path
from tempfile import TemporaryDirectory

from conductor_md.project.errors import ConductorError, FileError
from conductor_md.project.root import Project
from conductor_md.registry.registry import Registry
from conductor_md.routing.rules import FILE, OWN_FILES, Rule, load_rules


def rules_at(project: Project, registry: Registry, revision: str) -> list[Rule] | None:
    """The rules at *revision*; None if they did not parse, or for HEAD in a project that has no commit."""
    from git import Git, GitError

    git = Git(project.root)
    try:
        commit = git.rev_parse("--verify", "--end-of-options", f"{revision}^{{commit}}")
    except GitError:
        if revision == "HEAD":
            return None
        raise ConductorError(f"git knows no commit {revision!r} here") from None
    with TemporaryDirectory() as scratch:
        files: list[Path] = []
        for name in OWN_FILES:
            if git.ls_tree(commit, "--", f".conductor/{name}"):
                files.append(Path(scratch, f"{len(files)}.md"))
                files[-1].write_bytes(git.show(f"{commit}:./.conductor/{name}", stdout_as_string=False))
        try:
            return load_rules(project, registry, [*files, project.kit / FILE])[0]
        except FileError:  # or the commit that mends the table could never pass
            return None
