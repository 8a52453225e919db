"""The policy in force, and what its gates say about a task."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from conductor_md.conductor.recording import Recording
from conductor_md.project.errors import Problem

if TYPE_CHECKING:
    from conductor_md.governance.policy import Rules
    from conductor_md.governance.task_gates import Assessment

FAILURES_READ = 200


class Governing(Recording):
    @cached_property
    def _loaded_rules(self) -> dict[str | None, "Rules"]:
        return {}

    def _rules(self, profile: str | None = None) -> "Rules":
        """The rules under the project's settings, or under *profile* in place of theirs."""
        if profile and profile == self._settings.profile and profile == self._rules().profile:
            profile = None  # the same rules, which a hook has no time to load twice
        if profile not in self._loaded_rules:
            from conductor_md.governance.policy import load_rules

            self._loaded_rules[profile] = load_rules(self._project, self._settings, profile)
        return self._loaded_rules[profile]

    def _favoured(self, profile: str | None = None) -> tuple[str, ...]:
        """The capabilities that the scenario and the profile favour."""
        return self._rules(profile).favours

    def _policy_problems(self) -> list[Problem]:
        """Every mistake in the project's settings and governance files."""
        from conductor_md.governance.policy import stray_files
        from conductor_md.project.secrets import load_secrets

        found = (load_secrets(self._project).problem,)
        return [*self._rules().problems, *filter(None, found), *stray_files(self._project)]

    def _assess(
        self,
        task: str,
        *,
        mode: str,
        mode_chosen: bool = False,
        capabilities: Sequence[str] = (),
        paths: Sequence[str] = (),
        files: Sequence[str] = (),
        dependents: Sequence[str] = (),
        profile: str | None = None,
    ) -> "Assessment":
        """What the gates say about starting *task*. It records nothing."""
        from conductor_md.governance import task_gates as gates
        from conductor_md.governance.decision import Decision
        from conductor_md.governance.sensitivity import (
            Change,
            is_typo_fix,
            is_wordy,
            sensitive_subjects,
            spoken_subjects,
        )

        rules = self._rules(profile)
        found = [gates.budget_gate(rules, self._log.spend(), mode)]
        if mode in ("execute", "plan"):
            halt = gates.incident_gate(self._log.open("incident"))
            found += [halt if halt and not self._is_urgent(task, capabilities) else None]
            found += [gates.loop_gate(rules, self._failures(task))]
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
        return gates.Assessment(rules.profile, said, tier, estimate, rules.checklist, rules.problems)

    def _failures(self, task: str) -> int:
        from conductor_md.governance.task_gates import FAILURE_EVENTS, count_failures

        return count_failures(self._rules(), task, self._log.across(*FAILURE_EVENTS, last=FAILURES_READ))

    def _is_urgent(self, task: str, capabilities: Sequence[str]) -> bool:
        """Whether *task* is work on an incident, which a P0 does not halt."""
        from conductor_md.governance.sensitivity import mentions, same_task

        rules, incidents = self._rules(), self._log.open("incident")
        words = rules.words("incident")
        return (
            any(first in words for first in capabilities[:1])
            or mentions(task, [*words, *(incident["id"] for incident in incidents)])
            or any(same_task(rules, task, incident["title"]) for incident in incidents)
        )
