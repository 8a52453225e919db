"""Finding a library's Markdown files. This runs on every call, so it only lists and stats."""

import os
from collections.abc import Callable
from operator import attrgetter

from conductor_md.project.errors import Problem
from conductor_md.project.files import stamp
from conductor_md.project.paths import inside, matches
from conductor_md.registry.libraries import Source

SKILL = "SKILL.md"
MAX_FILES = 50_000
MAX_DEPTH = 12
_NEVER = frozenset(("node_modules", "fixtures", "__pycache__"))


def is_wanted(source: Source, name: str) -> bool:
    """Whether the library's `Files` and `Skip` admit a file that `walk` found."""
    rules = source.library
    return (not rules.files or matches(name, rules.files)) and not matches(name, rules.skip)


def walk(source: Source, is_secret: Callable[[str], bool]) -> tuple[dict[str, str], list[Problem]]:
    """The stamp of each candidate file by relative path. A file that links also lead to is taken once."""
    rules, top = source.library, str(source.folder)
    depth = MAX_DEPTH
    if rules.files and all("/" in glob and "**" not in glob for glob in rules.files):
        depth = max(glob.count("/") for glob in rules.files)
    found: dict[str, str] = {}
    problems: list[Problem] = []
    links = [""] if inside(source.fence, source.folder) is None else []
    folders = [] if links else [""]
    real_top = os.path.realpath(top)
    walked = {real_top}

    def take(name: str, is_folder: bool) -> None:
        if is_folder:
            if name.count("/") < depth and not (rules.skip and matches(name, rules.skip)):
                folders.append(name + "/")
        elif name[-3:].lower() != ".md":
            return
        elif not name.isascii() and (shown := name.encode(errors="replace").decode()) != name:
            problems.append(Problem(f"{top}/{shown}", 1, "the file's name is not UTF-8", "rename it"))
        else:
            found[name] = stamp(f"{top}/{name}")

    while folders or links:
        if len(found) > MAX_FILES:
            return {}, [Problem(top, 1, f"more than {MAX_FILES:,} Markdown files", "name a smaller folder")]
        if folders:
            prefix = folders.pop()
            try:
                with os.scandir(f"{top}/{prefix}") as listing:
                    entries = sorted(listing, key=attrgetter("name"))
            except OSError as error:
                problems.append(
                    Problem(f"{top}/{prefix}", 1, f"cannot list it ({error.strerror})", "check it")
                )
                continue
            # A skill's other files are its own material, not further entries.
            skill = [entry for entry in entries if entry.name == SKILL] if prefix else []
            for entry in skill or entries:
                if entry.name[0] != "." and entry.name not in _NEVER:
                    if entry.is_symlink():
                        links.append(prefix + entry.name)
                    else:
                        take(prefix + entry.name, entry.is_dir())
            continue
        name = links.pop(0)
        path = os.path.join(top, name)
        target, within = os.path.realpath(path), inside(source.fence, path)
        if not os.path.exists(path) or (name and real_top.startswith(target + os.sep)):
            problems.append(Problem(path, 1, "the link is broken or loops", "remove it"))
        elif within is None or is_secret(within):
            remedy = "copy the file here, or add its folder with `conductor library add`"
            problems.append(Problem(path, 1, "the link leads outside, or to a secrets file", remedy))
        elif not any((target + os.sep).startswith(seen + os.sep) for seen in walked):
            walked.add(target)
            take(name, os.path.isdir(target))
    return dict(sorted(found.items())), problems
