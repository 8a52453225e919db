"""Where a session's work stands, and the one parser for the status that an agent gives itself."""

import re
from typing import Any, NamedTuple, cast

from conductor_md.project.errors import Problem
from conductor_md.session.state import STATUSES, Ending, Task
from conductor_md.tasks.approvals import Waiting, waiting
from conductor_md.tasks.chat import MARK
from conductor_md.workspace import Workspace

DECISIONS_SHOWN = 10
LINES_READ = 12
SUMMARY_CHARS = 400

_LINE = (
    r"(?m)^(?P<lead>[ \t*_`#>-]*)(?:(?i:status)[ *_`:：]+)?"
    rf"(?P<status>{'|'.join(sorted(STATUSES, reverse=True))})[*_`]*(?![A-Za-z0-9_/']|\s*=)(?P<rest>.*)"
)
_PUNCTUATED = r"[\s*`]*(?:[:：.,(—–-]|$)"
_TEST_OUTPUT = r"\s*(?:\[|\(\w+=|\S*(?:::|/|\w\.\w))"


class Status(NamedTuple):
    """`task` is the current one. `tasks` are the session's, and `decisions` its latest that still stand."""

    session: str | None
    profile: str
    spent_usd: float
    budget_usd: float
    measured: bool
    budget_enforced: bool
    task: Task | None
    tasks: tuple[Task, ...]
    decisions: tuple[dict[str, Any], ...]
    waiting: tuple[Waiting, ...]
    problems: tuple[Problem, ...]


def status(workspace: Workspace) -> Status:
    log = workspace.log
    task, tasks, spend, rules = log.task(), log.tasks(), log.spend(), workspace.rules()
    if task and task.session != log.session:
        tasks = [task, *(sub for sub in log.subtasks(task.id) if sub.session != log.session), *tasks]
    recorded = log.across("decision_recorded")
    old = {id for event in recorded for id in event.data["supersedes"]}
    ours = [e.data for e in recorded if e.session == log.session or (task and e.data["task"] == task.id)]
    return Status(
        log.session if log.store.head(log.session).seq else None,
        rules.profile,
        spend.usd,
        rules.budget_usd,
        spend.measured,
        rules.budget_enforced,
        task,
        tuple(tasks),
        tuple(decision for decision in ours if decision["id"] not in old)[-DECISIONS_SHOWN:],
        tuple(waiting(workspace)),
        rules.problems,
    )


class Claim(NamedTuple):
    """`text` is the message from the status line on."""

    status: Ending
    text: str

    @property
    def gives_up(self) -> bool:
        return not self.status.startswith("DONE")


def read_claim(message: str) -> Claim | None:
    """The status that starts the last line to have one, as a bundle asks."""
    for line in reversed(list(re.finditer(_LINE, message))):
        if _is_claim(line):
            return Claim(cast(Ending, line["status"]), message[line.start() :].strip()[:1000])
    return None


def claim_in_chat(message: str) -> Claim | None:
    """A message in a chat may be about anything, so only its last lines count."""
    return read_claim("\n".join(message.strip().split("\n")[-LINES_READ:]))


def without_claims(message: str) -> str:
    return re.sub(_LINE, lambda line: "" if _is_claim(line) else line[0], message)


def summary_of(message: str) -> str:
    lines = (line for line in message.split("\n") if not line.lstrip("`").startswith(MARK))
    return " ".join(" ".join(lines).split())[:SUMMARY_CHARS]


def _is_claim(line: re.Match[str]) -> bool:
    """A list's item may begin with such a word by chance, and test runners print FAILED."""
    if line.end("lead") < line.start("status"):  # it says "Status:"
        return True
    is_item = bool(re.match(r"\s*[-*]\s", line["lead"]))
    if line["status"] == "FAILED":
        return not (is_item or re.match(_TEST_OUTPUT, line["rest"]))
    return not is_item or bool(re.match(_PUNCTUATED, line["rest"]))
