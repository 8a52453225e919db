"""What comes before the ranking in choosing roles: the user's choice, ROUTING.md and what was taught."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from conductor_md.registry.registry import Member, Roster
from conductor_md.routing.confidence import MOST_ROLES
from conductor_md.routing.parsing import Reading
from conductor_md.routing.rules import Rule, means_no_role, stemmed_text

CHOSEN = "you chose it"
SLIP = 80  # percent alike


class Pick(NamedTuple):
    """A `role`, or the decision to have none. It is `settled` if a person said so, and a chat acts on it
    only if it is `sure`."""

    role: Member | None
    why: str
    fallback: Sequence[str] = ()
    settled: bool = True
    sure: bool = True


def chosen(
    roster: Roster, names: Sequence[str], reading: Reading, root: Path
) -> tuple[list[Pick], list[str]]:
    """The roles that the user named, or else mentioned, and a note for each mention that misses."""
    roles, notes = [roster.get(name) for name in names], []
    for name in () if roles else reading.mentions:
        if os.path.lexists(root / name) or os.path.lexists(root / f"node_modules/@{name}"):
            continue
        # Further into a task, `@Component` is more likely code than a role.
        leading = reading.prose.startswith(f"@{name}")
        if len(found := roster.find(name)) == 1:
            roles += found if leading or name.islower() else []
        elif found or (leading and name.replace("-", "").isalpha() and name.islower()):
            notes += ["; ".join(roster.complaint(name))] if found or _is_slip(name, roster) else []
    return [Pick(role, CHOSEN) for role in roles], notes


def _is_slip(name: str, roster: Roster) -> bool:
    """Whether *name* is a role's name mistyped. Hosts have names of their own, such as `@workspace`."""
    from rapidfuzz import fuzz

    return any(fuzz.ratio(name, member.item.stem) >= SLIP for member in roster.by_id.values())


def named(roster: Roster, name: str) -> Member | None:
    """The role that a rule or a lesson names."""
    return None if means_no_role(name, roster) else roster.get(name)


def ruled(
    roster: Roster,
    rules: Sequence[Rule],
    text: str,
    paths: Sequence[str],
    noun: str = "path",
    whole: tuple[str, Sequence[str]] | None = None,
) -> list[Pick]:
    """For each path, the roles of the first rule that covers it or has a keyword in *text*.

    If *text* is one part of a task, a rule that needs both may find the other in the *whole* task.
    """
    stemmed = stemmed_text(text) if rules else ""
    everything = (stemmed_text(whole[0]), whole[1]) if whole and rules else (stemmed, paths)
    reasons: dict[int, str] = {}
    for path in paths or [""]:
        for number, rule in enumerate(rules):
            keyword, covered = rule.keyword_in(stemmed), path and rule.covers(path)
            if rule.roles and (keyword or covered) and rule.applies(*everything):
                found = [f"keyword {keyword!r}"] * bool(keyword) + [f"{noun} {path}"] * bool(covered)
                reasons.setdefault(number, " and ".join(found if rule.both else found[:1]))
                break
    return [
        Pick(named(roster, name), f"ROUTING.md line {rules[n].line}: {why}", rules[n].fallback)
        for n, why in list(reasons.items())[:MOST_ROLES]
        for name in rules[n].roles
    ]


def named_in(text: str, paths: Sequence[str]) -> list[str]:
    return [path for path in paths if os.path.basename(path.rstrip("/")) in text]
