"""Telling `@name` as the user's choice of role from a file, a decorator or a package."""

import re

from conductor_md.registry.features import words
from conductor_md.routing import language as phrases
from conductor_md.routing.language import Language

_MENTION = r"(?<![!-~])@([A-Za-z0-9][A-Za-z0-9_./-]*[A-Za-z0-9]|\w[\w-]*)(?![(@=A-Za-z0-9_/])"
_CLAUSE_ENDS = tuple(".,;:!?\n。，；：！？")


def addressed(prose: str, language: Language) -> list[str]:
    """The names that *prose* speaks to: at the start or end of a clause, or after a word such as "ask"."""
    names: list[str] = []
    reach = 0  # where the last such name ended, as another may follow it
    for mention in re.finditer(_MENTION, prose) if "@" in prose else ():
        before, after = prose[reach : mention.start()], prose[mention.end() : mention.end() + 80]
        lead, rest = words(before[-80:]), words(after)
        if language.length_at(phrases.NAMES_CODE, rest):
            continue
        opens = (
            not lead or before.rstrip(" ").endswith(_CLAUSE_ENDS) or (reach and lead in (["and"], ["then"]))
        )
        called = language.ends_at(phrases.ADDRESSES, lead, len(lead))
        is_object = language.ends_at(phrases.TAKES_A_THING, lead, len(lead))
        if opens or called or rest[:1] == ["role"] or not (rest or is_object):
            names.append(mention[1])
            reach = mention.end()
    return names
