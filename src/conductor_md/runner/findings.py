"""Findings: raised by a verdict, answered by replies, and settled by rulings.

Each function takes an agent's text and gives the findings that it changes. Text that does not hold
the answer is a `ValueError`, whose message goes back to the agent.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

_VERDICT = re.compile(r"^[\s>*_#`-]*verdict[\s*_]*[:：][\s*_`]*(pass|reject)(?:ed)?\b[\s*_`.]*$", re.I | re.M)
_FINDING = re.compile(r"^ ?(?:[-*+]|\d+[.)]) +\**(?:(F\d+)\b[*:. ]*)?(?:\[([\w -]+)\](?!\()\**)? *(.*)", re.M)
_REPLY = re.compile(r"^[\s>*`+-]*(F\d+)[\s*:：-]+(\w+)\**\s*(?:\[([\w -]+)\])?[\s*:：,.—–-]*(.*)", re.M)
MIN_REASON = 8


class Finding(NamedTuple):
    """`state` is "open", "fixed" or "refused" while it lives, then "closed", "withdrawn" or "dropped".

    `against` is the concern behind its last refusal. `disputes` counts the refusals that its step
    would not take. A `binding` one can no longer be refused.
    """

    id: str
    step: str
    text: str
    concern: str = ""
    state: str = "open"
    against: str = ""
    disputes: int = 0
    binding: bool = False
    history: Sequence[str] = ()

    def then(self, state: str, note: str) -> "Finding":
        return self._replace(state=state, history=(*self.history, note.strip(": ")))

    def __str__(self) -> str:
        lines = [f"- {self.id} [{self.concern or 'other'}] ({self.state}) {self.text}"]
        return "\n".join(lines + [f"  - {note}" for note in self.history])


def read_verdict(text: str) -> tuple[bool, list[Finding]]:
    """Whether the work passes, and the findings listed, with the ids as written."""
    verdicts = {word.lower() for word in _VERDICT.findall(text)}
    if len(verdicts) != 1:
        raise ValueError("the result needs one line `Verdict: pass` or `Verdict: reject`")
    rows = _FINDING.findall(text)
    listed = [Finding(id, "", said.strip(), concern.lower()) for id, concern, said in rows if id or concern]
    if verdicts == {"reject"} and not listed:
        raise ValueError("a rejection needs findings, each as `- [concern] what is wrong, and where`")
    return verdicts == {"pass"}, listed


def raised(step: str, listed: Sequence[Finding], known: Sequence[Finding]) -> list[Finding]:
    """The findings of *step* after a review that lists *listed*. Those it no longer lists are over."""
    own = {finding.id: finding for finding in known if finding.step == step}
    changed: dict[str, Finding] = {}
    for each in listed:
        # A check that is still failing has no id, and is known by its name.
        alike = (f for f in own.values() if each.binding and f.concern == each.concern)
        if (old := own.get(each.id) or next(alike, None)) is None:
            id = f"F{len({*changed, *(finding.id for finding in known)}) + 1}"
            changed[id] = each._replace(id=id, step=step)
        elif old.state != "dropped":
            stands = old.then("open", f"{step}: still stands: {each.text}")
            changed[old.id] = stands._replace(disputes=old.disputes + (old.state == "refused"))
    for old in own.values():
        if old.id not in changed and old.state in ("open", "fixed", "refused"):
            changed[old.id] = old._replace(state="withdrawn" if old.state == "refused" else "closed")
    return list(changed.values())


def replied(step: str, text: str, due: Sequence[Finding]) -> list[Finding]:
    """Every finding that is *due* gets a fix or a refusal with its reason."""
    changed = []
    for finding, word, concern, why in _answers(text, due, ("fixed", "refused")):
        if word == "refused" and finding.binding:
            raise ValueError(f"{finding.id} is settled and cannot be refused; fix it")
        changed.append(finding.then(word, f"{step}: {word}: {why}")._replace(against=concern))
    return changed


def ruled(step: str, text: str, due: Sequence[Finding]) -> list[Finding]:
    changed = []
    for finding, word, _, why in _answers(text, due, ("upheld", "dropped", "undecided")):
        state = "dropped" if word == "dropped" else "open"
        changed.append(finding.then(state, f"{step}: {word}: {why}")._replace(binding=word == "upheld"))
    return changed


def rulings_by_order(order: Sequence[str], due: Sequence[Finding]) -> str:
    """The side whose concern comes first in *order* wins. A concern that is not in it comes last."""
    lines = []
    for finding in due:
        sides = finding.concern, finding.against
        ours, theirs = (order.index(side) if side in order else len(order) for side in sides)
        first, second = (side or "no concern" for side in (sides if ours < theirs else sides[::-1]))
        word = "undecided" if ours == theirs else "upheld" if ours < theirs else "dropped"
        lines.append(
            f"{finding.id}: {word}: {first} {'ranks with' if ours == theirs else 'outranks'} {second}"
        )
    return "\n".join(lines)


def _answers(text: str, due: Sequence[Finding], words: Sequence[str]) -> list[tuple[Finding, str, str, str]]:
    said = {id: (word.lower(), *rest) for id, word, *rest in _REPLY.findall(text) if word.lower() in words}
    answers = []
    for finding in due:
        if finding.id not in said:
            raise ValueError(f"{finding.id} needs a line `{finding.id}: {' or '.join(words)}: why`")
        word, concern, why = said[finding.id]
        if word != "fixed" and len(why.strip().encode()) < MIN_REASON:
            raise ValueError(f"{finding.id} is {word} without a reason")
        answers.append((finding, word, concern.lower(), why.strip()))
    return answers
