"""Role files and small libraries for tests."""

import subprocess


def role(name, description="Looks after the bees", **keys):
    extra = "".join(f"{key}: {value}\n" for key, value in keys.items())
    return f"---\nname: {name}\ndescription: {description}\n{extra}---\n\n## Method\n\nWork as {name}.\n"


def git(folder, *arguments):
    done = subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True, text=True)
    return done.stdout.strip()


def fill(folder, *stems):
    """Write a role for each of *stems* into *folder*."""
    for stem in stems:
        path = folder / f"{stem}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(role(path.stem))
    return folder


def publish(folder, *stems):
    """Commit roles to the repository *folder*, which is made if need be, and return the commit."""
    git(fill(folder, *stems), "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "roles")
    return git(folder, "rev-parse", "HEAD")


def ids(repo, *options):
    return [found["id"] for found in repo.run("roles", "--json", "--no-builtin", *options).json]
