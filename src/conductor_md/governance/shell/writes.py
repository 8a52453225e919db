"""The paths that a program is told to write, move or remove, and whether a tool can make them again."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from glob import iglob
from itertools import islice, takewhile

from conductor_md.governance.shell.patterns import Arguments, fits
from conductor_md.governance.shell.policy import CommandPolicy, Entry

_CMD_SWITCHES = ("/s", "/q", "/s/q", "/y")
_STREAMS = ("/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty", "/dev/fd/", "/dev/tcp/")


def targets(entry: Entry, arguments: Arguments, folder: str) -> Iterator[str]:
    """The arguments that a row of "Written files" names."""
    after = arguments.operands[arguments.after(entry["when"]) :]
    operands = [operand.text for operand in after if operand.text.lower() not in _CMD_SWITCHES]
    for which in entry["writes"]:
        if which[0] == "-":
            yield from arguments.values([which])
        elif which[-1] == "=":
            yield from (text.removeprefix(which) for text in operands if text.startswith(which))
        elif which == "url":
            yield from (text.partition("?")[0].rpartition("/")[2] for text in operands if "://" in text)
        elif which == "into":
            yield from _copies(operands, folder)
        else:
            yield from {"all": operands, "first": operands[:1], "rest": operands[1:], "last": operands[-1:]}[
                which
            ]


def _copies(operands: list[str], folder: str) -> list[str]:
    *sources, target = operands or [""]
    if not sources or ":" in target[2:]:  # host:path is on another machine
        return []
    if len(sources) > 1 or target.endswith(("/", ".")) or os.path.isdir(resolve(target, folder)):
        return [f"{target.rstrip('/')}/{source.rstrip('/').rpartition('/')[2]}" for source in sources]
    return [target]


def is_stream(path: str) -> bool:
    """Whether writing to *path* leaves no file behind."""
    return path.lower() in ("", "-", "nul", "$null") or path.startswith(_STREAMS)


def resolve(path: str, folder: str) -> str:
    """*path* as seen from *folder*. It starts with `$` if it depends on something unknown."""
    for here in ("$PWD", "${PWD}", "$(pwd)", "`pwd`"):
        path = path.replace(here, folder or ".")
    path = os.path.expanduser(path.replace("\0", ""))
    if "$" in path:
        path = os.path.expandvars(path)
    if path.startswith(("$", "`", "{}")):
        return "$"
    return os.path.join(folder, path.removeprefix("./") or ".")


def existing(path: str) -> list[str]:
    """The files that a wildcard in *path* stands for, or else *path* itself."""
    if "*" not in path and "?" not in path and "[" not in path:
        return [path]
    return sorted(islice(iglob(path), 1_000)) or [path]


def follow_cd(words: Sequence[str], visited: list[str]) -> None:
    """If *words* change the folder, add the new one to *visited*."""
    name = words[0].lower() if words else ""
    if name == "popd" or (name == "cd" and words[-1] == "-"):
        visited.append(visited[-2:][0])
    elif name in ("cd", "pushd", "chdir", "set-location"):
        visited.append(resolve(words[-1] if words[1:] else "~", visited[-1]))


def is_disposable(path: str, folder: str, start: str, policy: CommandPolicy) -> bool:
    """Whether *path*, given in *folder*, is under "Disposable paths".

    *start* is where the command line began. The folders above it say nothing: a project may well
    lie in /tmp or /build.
    """
    path = path.removeprefix("$PWD/")
    path = os.path.join("" if path[:1] in "~$" else folder, path).replace("\\", "/")
    if start := start.replace("\\", "/").rstrip("/"):
        if fits(f"{start}/", posixpath.normpath(path).rstrip("/") + "/*"):
            return False
        path = path.removeprefix(f"{start}/")
    path = posixpath.normpath(path)
    rooted = path[0] in "/~$`" or path[1:2] == ":"

    def under(name: str) -> bool:
        if name[0] in "/$~":
            return fits(path, name)
        return not rooted and any(fits(part, name) for part in path.split("/"))

    entries = policy.entries("disposable", "*")
    return any(any(map(under, e["paths"])) and not any(map(under, e["except"])) for e in entries)


def finds_disposable(words: Sequence[str], folder: str, start: str, policy: CommandPolicy) -> bool:
    """Whether `find` with the arguments *words* can find only disposable paths."""
    roots = list(takewhile(lambda word: word[:1] not in "-(!", words))
    if roots and all(is_disposable(root, folder, start, policy) for root in roots):
        return True
    limited = [False]  # for each side of an -o
    for before, word, value in zip(["", *words], words, [*words[1:], ""], strict=False):
        if word in ("-o", "-or"):
            limited.append(False)
        elif word in ("-delete", "-exec", "-execdir"):  # a test after the action comes too late
            return all(limited) and not {"-o", "-or"} & set(words[words.index(word) :])
        elif word in ("-name", "-iname", "-path") and before not in ("!", "-not"):
            places = roots or ["."]
            limited[-1] |= all(is_disposable(f"{root}/{value}", folder, start, policy) for root in places)
        elif word == "-empty" and before not in ("!", "-not"):
            limited[-1] = True
        elif word == "(" and before in ("!", "-not"):
            return False
    return all(limited)
