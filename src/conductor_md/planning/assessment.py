"""What the gates say about a task before it starts."""

from collections.abc import Sequence

from conductor_md.governance import task_gates as gates
from conductor_md.governance.decision import Decision
from conductor_md.governance.sensitivity import (
    Change,
    is_typo_fix,
    is_wordy,
    mentions,
    same_task,
    sensitive_subjects,
    spoken_subjects,
)
from conductor_md.governance.task_gates import Assessment, count_failures
from conductor_md.workspace import Workspace

FAILURES_READ = 200


def assess(
    workspace: Workspace,
    task: str,
    *,
    mode: str,
    mode_chosen: bool = False,
    capabilities: Sequence[str] = (),
    paths: Sequence[str] = (),
    files: Sequence[str] = (),
    dependents: Sequence[str] = (),
    profile: str | None = None,
) -> Assessment:
    rules = workspace.rules(profile)
    found = [gates.budget_gate(rules, workspace.log.spend(), mode)]
    if mode in ("execute", "plan"):
        halt = gates.incident_gate(workspace.log.open("incident"))
        found += [halt if halt and not is_urgent(workspace, task, capabilities) else None]
        found += [gates.loop_gate(rules, failures(workspace, task))]
    if mode == "execute":
        if rules.questions != "off" and not is_typo_fix(rules, task):
            asked = gates.questions_gate(rules, sensitive_subjects(rules, Change(paths), task))
            found += [asked or gates.questions_notice(spoken_subjects(rules, task))]
        named = {path for path in paths if not is_wordy(rules, path)}  # a named spec is only read
        found += [gates.blast_gate(rules, len(named)) or gates.reach_notice(rules, files, dependents)]
    elif mode_chosen:
        found += [Decision("authority", "notice", f"In {mode} mode, source files cannot be changed.")]
    tier, estimate = gates.choose_tier(rules, mode, capabilities, len({*paths, *files}))
    said = tuple(filter(None, found))
    return Assessment(rules.profile, said, tier, estimate, rules.problems)


def failures(workspace: Workspace, task: str) -> int:
    """How often *task* has failed, in any session."""
    return count_failures(
        workspace.rules(), task, workspace.log.across("task_failed", "failures_cleared", last=FAILURES_READ)
    )


def is_urgent(workspace: Workspace, task: str, capabilities: Sequence[str]) -> bool:
    """Whether *task* is work on an incident, which a P0 does not halt."""
    rules, incidents = workspace.rules(), workspace.log.open("incident")
    words = rules.words("incident")
    return (
        any(first in words for first in capabilities[:1])
        or mentions(task, [*words, *(incident["id"] for incident in incidents)])
        or any(same_task(rules, task, incident["title"]) for incident in incidents)
    )
