"""The command gate: what a shell command would do, judged by governance/commands.md."""

import os
from typing import NamedTuple

from conductor_md.governance.decision import Severity
from conductor_md.governance.shell.grammar import UnreadableError
from conductor_md.governance.shell.inspection import Inspection, Place
from conductor_md.governance.shell.policy import CommandPolicy

MAX_CHARACTERS = 200_000


class Hit(NamedTuple):
    """A rule that fits. `decision` is "confirm" or "deny"."""

    rule: str
    decision: Severity
    reason: str


class Findings(NamedTuple):
    """What a command would do.

    `destructive` has the denials first. `protected` are the commands that only the user may run.
    `writes` are the paths on this machine that the command visibly writes, moves or removes; `..`
    and symbolic links in them are not resolved. `changes` is False only for a command known to be
    read-only.
    """

    destructive: tuple[Hit, ...]
    protected: tuple[Hit, ...]
    writes: tuple[str, ...]
    changes: bool


def inspect_command(
    command: str, policy: CommandPolicy, cwd: str | os.PathLike[str] | None = None
) -> Findings:
    """Judge *command* without running it. Written paths are joined to *cwd*, if it is given."""
    start = os.fspath(cwd or "")
    inspection = Inspection(policy, start)
    try:
        if len(command) > MAX_CHARACTERS:
            raise UnreadableError
        inspection.shell(command, Place(start))
    except (UnreadableError, RecursionError):
        inspection.changes = True
        inspection.flag("[unreadable]")
    destructive, protected = {}, {}
    for rule in sorted(inspection.rules, key=lambda rule: rule["decision"] != "deny"):
        name, reason = rule["rule"], rule["reason"] or f"The rule {rule['rule']} covers this command."
        if rule["decision"] == "user-only":
            protected[name] = Hit(name, "deny", reason)
        elif name not in destructive:
            destructive[name] = Hit(name, rule["decision"], reason)
    return Findings(
        tuple(destructive.values()),
        tuple(protected.values()),
        tuple(dict.fromkeys(inspection.written)),
        inspection.changes or bool(inspection.rules),
    )
