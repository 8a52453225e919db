"""A Makefile's targets, read without running make."""

import re
from functools import lru_cache
from typing import NamedTuple

from conductor_md.verify.packages import Folder

UNKNOWN = "\x01"  # stands for text that only running something would tell
_MAX_CHARS = 10_000
_ASSIGNMENT = re.compile(r"(?:export\s+|override\s+)?([\w.-]+)\s*([:?+!]{0,2})=\s*(.*)")
_RULE = re.compile(r"([^:=\t][^:=]*)::?(?!=)([^;]*);?(.*)")
_REFERENCE = re.compile(r"\$(?:\((?:[^()]|\([^()]*\))*\)|\{[^{}]*\}|.)")


class Target(NamedTuple):
    needs: list[str]
    lines: list[str]
    variables: dict[str, str]


class Makefile:
    def __init__(self, folder: Folder) -> None:
        self.targets: dict[str, Target] = {}
        self._variables = {"MAKE": "make", "CURDIR": "."}
        text = next(filter(None, map(folder.text, ("GNUmakefile", "makefile", "Makefile"))), "")
        text = re.sub(r"(?m)^-?include +(.*)", lambda m: "\n".join(map(folder.text, m[1].split())), text)
        current: list[Target] = []
        for line in re.sub(r"\\\n\s*", " ", text).split("\n"):
            plain = line.partition("#")[0].strip()
            if line.startswith("\t"):
                for target in current:
                    target.lines.append(line)
            elif found := _ASSIGNMENT.fullmatch(plain):
                _assign(self._variables, found)
            elif found := _RULE.fullmatch(plain):
                names = self._expand(found[1], {}).split()
                current = [self.targets.setdefault(name, Target([], [], {})) for name in names]
                for target in current:
                    if own := _ASSIGNMENT.fullmatch(found[2].strip()):
                        _assign(target.variables, own)
                    else:
                        target.needs.extend(self._expand(found[2], {}).split())
                        target.lines.append(found[3])

    def recipe(self, name: str, given: dict[str, str]) -> list[str]:
        """The shell lines of a target, with the variables *given* on make's command line."""
        target = self.targets[name]
        lines = (self._expand(line, {"@": name} | target.variables | given) for line in target.lines)
        return [line for line in (each.lstrip("@+- \t").rstrip() for each in lines) if line[:1] not in "#"]

    def _expand(self, text: str, own: dict[str, str], within: tuple[str, ...] = ()) -> str:
        def value(found: re.Match[str]) -> str:
            name = found[0][1:].strip("(){}")
            if name == "$":
                return name
            if name in within or len(within) > 5 or not re.fullmatch(r"[\w.-]+|@", name):
                return UNKNOWN
            return self._expand(own.get(name, self._variables.get(name, "")), own, (*within, name))

        return expanded if len(expanded := _REFERENCE.sub(value, text)) < _MAX_CHARS else UNKNOWN


makefile = lru_cache(maxsize=64)(Makefile)


def _assign(variables: dict[str, str], found: re.Match[str]) -> None:
    name, how, value = found.groups()
    if how == "+":
        value = f"{variables.get(name, '')} {value}"
    if how != "?" or name not in variables:
        variables[name] = UNKNOWN if how == "!" else value
