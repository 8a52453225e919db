"""What comes before the ranking in choosing roles: the user's choice, ROUTING.md and what was taught."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from conductor_md.registry.registry import Member, Roster
from conductor_md.routing.parts import MOST_ROLES
from conductor_md.routing.rules import Rule, stemmed_text


class Pick(NamedTuple):
    role: Member
    why: str
    fallback: Sequence[str] = ()
    ranked: bool = False


def chosen(
    roster: Roster, names: Sequence[str], mentions: Sequence[str], task: str
) -> tuple[list[Pick], list[str]]:
    """The roles that the user named, or else mentioned, and a note for each mention that misses."""
    roles, notes = [roster.get(name) for name in names], []
    for name in () if roles else mentions:
        # Further into a task, `@Component` or `@types/node` is more likely code than a role.
        leading = task.lstrip().startswith(f"@{name}")
        if len(found := roster.find(name)) == 1:
            roles += found if leading or name.islower() else []
        elif found or (leading and name.replace("-", "").isalpha() and name.islower()):
            notes.append("; ".join(roster.complaint(name)))
    return [Pick(role, "you chose it") for role in roles], notes


def ruled(
    roster: Roster, rules: Sequence[Rule], text: str, paths: Sequence[str], noun: str = "path"
) -> list[Pick]:
    """For each path, the roles of the first rule that covers it or has a keyword in *text*."""
    stemmed = stemmed_text(text) if rules else ""
    reasons: dict[int, str] = {}
    for path in paths or [""]:
        for number, rule in enumerate(rules):
            keyword = rule.keyword_in(stemmed)
            if rule.roles and (keyword or (path and rule.covers(path))):
                reasons.setdefault(number, f"keyword {keyword!r}" if keyword else f"{noun} {path}")
                break
    return [
        Pick(roster.get(name), f"ROUTING.md line {rules[n].line}: {why}", rules[n].fallback)
        for n, why in list(reasons.items())[:MOST_ROLES]
        for name in rules[n].roles
    ]


def named_in(text: str, paths: Sequence[str]) -> list[str]:
    return [path for path in paths if os.path.basename(path.rstrip("/")) in text]
