"""Deciding one tool action, for hooks and the workflow runner alike."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from conductor_md.conductor.checkpoints import Checkpoints
from conductor_md.project.errors import ConductorError, Problem
from conductor_md.project.files import read_start

if TYPE_CHECKING:
    from conductor_md.governance.action_gates import Action
    from conductor_md.governance.decision import Decision
    from conductor_md.governance.shell.policy import CommandPolicy
    from conductor_md.session.state import Task

SHOWN_CHARS = 4000
FILES_COMPARED, COMPARED_CHARS = 10, 500_000


class Gating(Checkpoints):
    def gate(
        self,
        command: str | None = None,
        *,
        writes: Iterable[str | os.PathLike[str]] = (),
        cwd: str | os.PathLike[str] | None = None,
        task: str | None = None,
        call: str | None = None,
        dry_run: bool = False,
        text: str = "",
    ) -> "Decision":
        """Decide whether the agent may run a shell *command*, or write the paths *writes*.

        Paths are relative to *cwd* (default: the root) and *task* defaults to the current one. An action
        that is stopped waits as `Decision.request`; once approved, it is allowed one time. *call* names
        the tool call, so that an event that fires twice gets the same answer. A *dry_run* records nothing.
        *text* is what would be written, which helps to tell sensitive work.
        """
        from conductor_md.governance.action_gates import Facts, objections
        from conductor_md.governance.decision import Decision, combined

        log = self._log
        current = self._task(task) if task else log.task()
        rules = self._rules(current.profile if current else None)
        folder, paths = self.root / (cwd or ""), [os.fspath(path) for path in writes]
        action = self._action(command, paths, folder)
        if text and rules.questions != "off":
            action = action._replace(lines=self._new_lines(text, action.files))
        ended = None if current else log.task(log.state().get("task"))
        found = objections(rules, action, Facts(current, ended, log.spend(), log.open("incident")))
        problems = [*rules.problems, *filter(None, [self._command_policy.problem if command else None])]
        decision = combined([*found, *(Decision("policy", "notice", _warning(p)) for p in problems)])
        if not decision.allowed:
            shown = command or "write " + ", ".join(place.path for place in action.places)
            identity = (
                command,
                [place.path for place in action.places],
                command and os.path.realpath(folder),
            )
            decision = self._refer(found, shown, identity, current, call=call, dry_run=dry_run)
        if not dry_run:
            log.touch()
            if current and action.changes and decision.decision != "deny":
                self._checkpoint(current.id)
            if decision.allowed and current and (new := sorted(set(action.files) - set(current.written))):
                log.of(current.session).append("files_written", {"task": current.id, "paths": new})
        return decision

    def answer(
        self, *, need: str, risk: str, owner: str, approver: str = "", task: str | None = None
    ) -> "Decision":
        """Answer the three questions for a task. If an *approver* is needed, they go to the user."""
        from conductor_md.governance.action_gates import awaiting_approver
        from conductor_md.governance.decision import Decision

        current = self._task(task)
        strict = self._rules(current.profile).questions == "approver"
        answers = {"need": need, "risk": risk, "owner": owner, "approver": approver}
        answers = {name: " ".join(text.split()) for name, text in answers.items()}
        for name, text in answers.items():
            if not any(map(str.isalnum, text)) and (strict or name != "approver"):
                raise ConductorError(f"the answer for --{name} is missing")
        self._log.of(current.session).append("questions_answered", {"task": current.id, "answers": answers})
        if strict:
            return self._refer_task(current, [awaiting_approver(answers)])
        return Decision("questions", "allow", "The three questions are answered.")

    @cached_property
    def _command_policy(self) -> "CommandPolicy":
        from conductor_md.governance.commands import load_command_policy

        return load_command_policy(self._project)

    def _policy_problems(self) -> list[Problem]:
        return [*super()._policy_problems(), *filter(None, [self._command_policy.problem])]

    def _action(self, command: str | None, paths: list[str], cwd: Path) -> "Action":
        from conductor_md.governance.action_gates import Action
        from conductor_md.governance.decision import Decision
        from conductor_md.governance.protected_paths import expand, locate

        hits, changes, disposable = [], False, set()
        if any(not path or "\0" in path for path in paths):
            raise ConductorError("a path to write is empty or holds a NUL character")
        places = locate(self._project, self._rules(), cwd, paths)
        if command:
            from conductor_md.governance.commands import inspect_command
            from conductor_md.governance.shell.writes import is_disposable

            findings = inspect_command(command, self._command_policy, cwd)
            for gate, found in (("protected", findings.protected), ("destructive", findings.destructive)):
                hits += [Decision(gate, hit.decision, hit.reason) for hit in found]
            named = locate(
                self._project, self._rules(), cwd, expand(cwd, findings.writes), guess_folders=True
            )
            places, changes = places + named, findings.changes
            disposable = {p.path for p in named if is_disposable(p.path, "", "", self._command_policy)}
        action = Action(places, hits, changes, disposable, command=command or "")
        return action._replace(changes=changes or bool(action.writes))

    def _new_lines(self, text: str, files: Sequence[str]) -> list[str]:
        """The lines of *text* that *files* do not have yet."""
        texts = (read_start(self.root / name, COMPARED_CHARS) for name in files[:FILES_COMPARED])
        old = {line.strip() for each in texts for line in each.split("\n")}
        return [
            line for line in map(str.strip, text[:COMPARED_CHARS].split("\n")) if line and line not in old
        ]

    def _refer_task(self, task: "Task", found: Sequence["Decision"]) -> "Decision":
        """Put objections to a whole task to the user; an approval lifts them for that task."""
        return self._refer(found, task.text, None, task)

    def _refer(
        self,
        found: Sequence["Decision"],
        shown: str,
        identity: object,
        task: "Task | None",
        *,
        call: str | None = None,
        dry_run: bool = False,
    ) -> "Decision":
        """The user's answer to these objections, or else the request that waits for it."""
        from conductor_md.governance.action_gates import TASK_KEYS
        from conductor_md.governance.decision import combined
        from conductor_md.session.events import digest

        decision = combined(found)
        keys = sorted({each.key for each in found if not each.allowed})
        if task and keys == ["questions:deny"]:  # the agent can lift this itself, by answering
            return decision
        clears = [key for key in keys if task and (identity is None or key in TASK_KEYS)]
        if task and clears == keys:
            identity = (
                task.id,
                task.answers if "questions:confirm" not in keys else self._task(task.id).answers,
            )
        fingerprint = digest(repr((identity, keys)))[:24]
        # Events about a task's gates go to the task's log.
        log = self._log.of(task.session) if task and clears else self._log

        def earlier() -> tuple[dict[str, Any], "Decision | None"]:
            request = log.fact("request", (log.fact("action", fingerprint) or {}).get("request", "")) or {}
            return request, _standing_answer(request, decision, task, call, reusable=clears != keys)

        if dry_run:
            return earlier()[1] or decision
        with log.locked():
            request, answer = earlier()
            if answer is None:
                data = {"id": log.new_id("request"), "task": task and task.id, "action": shown[:SHOWN_CHARS]}
                data |= {"gate": decision.gate, "decision": decision.decision, "reason": decision.reason}
                log.append(
                    "approval_requested", {**data, "keys": keys, "clears": clears, "fingerprint": fingerprint}
                )
                return decision._replace(request=data["id"])
            if answer.allowed and "used" not in request:
                log.append("approval_used", {"id": request["id"], "call": call and digest(call)[:24]})
            return answer


def _standing_answer(
    request: dict[str, Any], decision: "Decision", task: "Task | None", call: str | None, *, reusable: bool
) -> "Decision | None":
    """What an earlier request for the same action says now; None if the user must be asked anew."""
    from conductor_md.session.events import digest

    if not request:
        return None
    decision, answer = decision._replace(request=request["id"]), request.get("answer")
    if answer is None or not answer["approved"]:
        if request["task"] != (task and task.id):
            return None
        if answer is None:
            return decision
        return decision._replace(
            decision="deny", reason=f"{answer['by']} refused this. {answer['why']}".strip()
        )
    if reusable and ("used" not in request or (call and request["used"]["call"] == digest(call)[:24])):
        return decision._replace(decision="allow", reason=f"{answer['by']} approved this action, once.")
    return None


def _warning(problem: Problem) -> str:
    return f"Policy error at {problem}. The last valid policy applies."
