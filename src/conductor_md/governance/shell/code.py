"""SQL and interpreter one-liners as words, so that a string or a comment in them is only text."""

import re
from collections.abc import Iterator, Mapping, Sequence

from conductor_md.governance.shell.patterns import Arguments, Operand
from conductor_md.governance.shell.syntax import unescape

_STRING = r"""'(?:[^'\\\n]|\\.)*'?|"(?:[^"\\\n]|\\.)*"?|`[^`]*`"""
_SQL = r"""(--[^\n]*|/\*.*?(?:\*/|\Z)|\\[^\n;]*)|'[^']*'|"[^"]*"|`[^`]*`|\w+|\S"""
_CODE = rf"""((?<!\S)(?:#|//)[^\n]*)|'{{3}}.*?'{{3}}|"{{3}}.*?"{{3}}|{_STRING}|\w+|\S"""
_MAX_CALL = 200


def tokens(text: str, language: str) -> list[str]:
    """The words, strings and signs of *text*, without its comments."""
    matches = re.finditer(_SQL if language == "sql" else _CODE, text, re.S)
    return [match[0] for match in matches if not match[1]]


def statements(text: str, language: str) -> Iterator[Arguments]:
    """What the rules for *language* are matched against: each statement, or for `code` the whole text."""
    if language == "redis":
        groups = [line.split() for line in text.splitlines()]
    elif language == "sql":
        groups = _sql_statements(tokens(text, language))
    else:
        groups = [tokens(text, language)]
    for group in groups:
        yield Arguments((), [Operand(token, position) for position, token in enumerate(group)])


def _sql_statements(words: Sequence[str]) -> list[list[str]]:
    """Each statement and each bracket by itself, since the WHERE of a subquery limits nothing outside it."""
    found: list[list[str]] = [[]]
    nested = [found[0]]
    for word in words:
        if word == ")" and len(nested) > 1:
            nested.pop()
            nested[-1].append("()")
        elif word in ("(", ";"):
            found.append([])
            nested = [*nested[-20:], found[-1]] if word == "(" else [found[-1]]
        else:
            nested[-1].append(word)
    return found


def calls(text: str, known: Mapping[str, object]) -> Iterator[tuple[str, list[str]]]:
    """Each call of a *known* function, with the strings among its arguments.

    `open(path, "w")` is told from reading by its mode, and `Path(path).unlink()` gets its path.
    """
    words = tokens(text, "code")
    for at, word in enumerate(words):
        if word.lower() in known:
            strings = _strings(words, at)
            writing = any(set(mode) <= set("rwaxbt+") and mode.strip("rbt") for mode in strings[1:])
            if (strings or words[at + 1 : at + 2] == ["("]) and (writing or word != "open"):
                yield word.lower(), strings or ["$unknown"]


def _strings(words: Sequence[str], at: int) -> list[str]:
    found, depth = [], 0
    if at >= 5 and words[at - 5] == "Path" and words[at - 2] == ")":
        found.append(words[at - 3])
    for word in words[at + 1 : at + _MAX_CALL]:
        found.append(word)
        depth += (word == "(") - (word == ")")
        if depth <= 0:
            break
    quoted = (word for word in found if len(word) > 1 and word[0] in "'\"`")
    return [unescape(word[3:-3] if word[:3] == word[0] * 3 else word[1:-1]) for word in quoted]
