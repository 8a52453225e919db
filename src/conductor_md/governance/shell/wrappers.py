"""The commands that another command starts: `sudo rm`, `find -exec rm`, `ssh host rm`."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from conductor_md.governance.shell.patterns import Arguments, read_arguments
from conductor_md.governance.shell.policy import Entry


def wrapped(entry: Entry, words: Sequence[str], arguments: Arguments) -> Iterator[Sequence[str]]:
    """The words of each command inside *words*, the arguments of a program under "Wrappers"."""
    for inner in _marked(entry, words) if entry["after"] else [_trailing(entry, words, arguments)]:
        if "each" in entry["runs"] and inner:
            inner = [*inner, "{}"]
        if "text" in entry["runs"]:
            yield ["sh", "-c", " ".join(inner)] if inner else ["sh"]
        elif inner:
            yield inner


def _marked(entry: Entry, words: Sequence[str]) -> Iterator[Sequence[str]]:
    for position, word in enumerate(words):
        name, equals, value = word.partition("=")
        if name in entry["after"] or name.lower() in entry["after"]:
            rest = [value] if equals else words[position + 1 :]
            yield list(takewhile(lambda text: text not in (";", "+", "}"), rest))


def _trailing(entry: Entry, words: Sequence[str], arguments: Arguments) -> Sequence[str]:
    covered = arguments.after(entry["when"])
    words = words[arguments.operands[covered - 1].position + 1 :] if covered else words
    skip = int(entry["skip"])
    while len(operands := read_arguments(words, entry["options"], skip).operands) > skip:
        first, *rest = words = words[operands[skip].position :]
        name, equals, value = first.partition("=")
        setting = equals and name.isidentifier() and not value.startswith("=")
        if "text" in entry["runs"] or not (setting or first == "-"):
            return words
        words, skip = rest, 0  # env and sudo take NAME=value before the command
    return []
