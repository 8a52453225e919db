"""Telling build output and caches, which can be made again, from work."""

import os
import posixpath
from collections.abc import Sequence
from itertools import takewhile

from conductor_md.governance.shell.patterns import fits
from conductor_md.governance.shell.policy import CommandPolicy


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
