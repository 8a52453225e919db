"""Real fixes from Django's patch releases, and the trees they were made in. pip downloads everything.

The rule. A fix is a bullet of a patch release's notes (its first sentence) or a security section (its
heading and first sentence), as the rendered page shows it. A source file is a .py, .js, .css or .html file
under django/, other than the one that holds the version. A release is used if it has at most three fixes and
changes one to three source files. Those files are the answers, and each can be credited to one fix only.
A fix that was released in several series counts once.
"""

import re
import subprocess
import sys
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

NOTES_FROM = "5.2.20"
MOST = 3


class Fix(NamedTuple):
    """`id` is the CVE or ticket number, which a fix keeps in every series that it is released in."""

    id: str
    task: str


class Release(NamedTuple):
    version: str
    before: Path
    fixes: list[Fix]
    changed: list[str]


def download(folder: Path, version: str, *, source: bool) -> Path | None:
    """The source distribution or wheel of a version; None if it was withdrawn."""
    pattern = f"[Dd]jango-{version}{'.tar.gz' if source else '-py3-*.whl'}"
    if not any(folder.glob(pattern)):
        form = "--no-binary" if source else "--only-binary"
        pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", form, "django", "-d", folder]
        subprocess.run([*pip, f"django=={version}"], capture_output=True)
    return next(folder.glob(pattern), None)


def prepare(downloads: Path, version: str, tree: Path) -> Path:
    """Unpack a source distribution, with its tests and docs, as a git repository that is set up."""
    with tarfile.open(_source(downloads, version)) as archive:
        for member in archive:
            member.name = member.name.partition("/")[2]
            if member.isfile():
                archive.extract(member, tree, filter="data")
    (tree / ".conductor").mkdir(exist_ok=True)
    for command in (["init", "-q"], ["add", "-A"]):
        subprocess.run(["git", *command], cwd=tree, check=True)
    return tree


def notes(downloads: Path) -> dict[str, list[Fix]]:
    """The fixes of every patch release."""
    with tarfile.open(_source(downloads, NOTES_FROM)) as archive:
        return {
            match[1]: _fixes(archive.extractfile(member).read().decode())
            for member in archive
            if (match := re.search(r"/docs/releases/(\d+\.\d+\.\d+)\.txt$", member.name))
        }


def releases(downloads: Path, series: str, fixes: dict[str, list[Fix]]) -> Iterator[Release]:
    for patch in range(1, 100):
        version, previous = f"{series}.{patch}", f"{series}.{patch - 1}" if patch > 1 else series
        if 0 < len(fixes.get(version, ())) <= MOST:
            before, after = (download(downloads, name, source=False) for name in (previous, version))
            if before and after:
                old, new = sources(before), sources(after)
                changed = [path for path in old if path in new and old[path] != new[path]]
                if 0 < len(changed) <= MOST:
                    yield Release(version, before, fixes[version], changed)


def sources(wheel: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if is_source(name) and name != "django/__init__.py"]
        return {name: archive.read(name) for name in names}


def is_source(path: str) -> bool:
    return path.startswith("django/") and path.endswith((".py", ".js", ".css", ".html"))


def _source(downloads: Path, version: str) -> Path:
    return download(downloads, version, source=True) or sys.exit(f"pip cannot download Django {version}")


def _fixes(page: str) -> list[Fix]:
    security = re.findall(r"^(CVE-[\d-]+): (.*)\n[=~-]+\n\n((?:.+\n)+)", page, re.M)
    fixes = [Fix(id, f"{_rendered(title)}. {_sentence(text)}") for id, title, text in security]
    for bullet in re.findall(r"^\* ([A-Z].*\n(?:  .*\n)*)", page, re.M):
        ticket = re.search(r":ticket:`(\d+)", bullet)
        fixes.append(Fix(ticket[1] if ticket else _sentence(bullet), _sentence(bullet)))
    return fixes


def _sentence(text: str) -> str:
    return re.split(r"(?<=[\w)`]\.)(?<!e\.g\.)(?<!i\.e\.) (?=[A-Z`])", _rendered(text))[0]


def _rendered(text: str) -> str:
    """Without ticket numbers, and without the module paths that Sphinx hides."""
    text = re.sub(r" ?\(:ticket:[^)]*\)", "", " ".join(text.split()))
    text = re.sub(r":[\w:-]+:`([^`<]*?) ?<[^`]*>`", r"\1", text)
    text = re.sub(r":[\w:-]+:`(?:~[\w.]*\.|\.)?([^`]*)`", r"`\1`", text)
    return text.replace("``", "`")
