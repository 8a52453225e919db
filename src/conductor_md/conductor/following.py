"""Keeping track of work under way: decisions, hand-offs, resuming and the status."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from conductor_md.conductor.approving import Approving, Waiting
from conductor_md.project.errors import ConductorError, Problem, suggest

if TYPE_CHECKING:
    from conductor_md.session.state import Task

DECISIONS_SHOWN = 10


class Status(NamedTuple):
    """`task` is the current one. `tasks` are the session's, and `decisions` its latest that still stand."""

    session: str | None
    profile: str
    spent_usd: float
    budget_usd: float
    measured: bool
    budget_enforced: bool
    task: "Task | None"
    tasks: tuple["Task", ...]
    decisions: tuple[dict[str, Any], ...]
    waiting: tuple[Waiting, ...]
    problems: tuple[Problem, ...]


class Following(Approving):
    def status(self) -> Status:
        """Where the session stands: what an agent needs after a restart, and a user at a glance."""
        log = self._log
        task, tasks, spend, rules = log.task(), log.tasks(), log.spend(), self._rules()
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
            tuple(self.waiting()),
            rules.problems,
        )

    def decide(
        self, text: str, *, why: str = "", paths: Iterable[str] = (), supersedes: Iterable[str] = ()
    ) -> str:
        """Record a decision and return its id. The decisions that it *supersedes* are no longer recalled."""
        from conductor_md.context.memory import decisions, load_records, record_id

        if not text.strip():
            raise ConductorError("the decision is empty; say what was decided")
        if old := list(map(record_id, supersedes)):
            known = [memory.id for memory in decisions(self._log, load_records(self._project)[0])[0]]
            for id in set(old) - set(known):
                raise ConductorError(f"there is no decision {id!r} to supersede; {suggest(id, known)}")
        log = self._writable_log()
        task, id = log.task(), log.new_id("decision")
        data = {"id": id, "text": text.strip(), "why": why.strip(), "paths": list(paths), "supersedes": old}
        role = task.roles[0] if task and task.roles else None
        log.append("decision_recorded", {**data, "task": task and task.id, "role": role})
        return id

    def hand_off(
        self,
        to: str,
        *,
        state: str,
        files: Iterable[str],
        constraints: Iterable[str],
        criteria: Iterable[str],
        task: str | None = None,
    ) -> "Task":
        """Pass a task to the role *to*. Its *criteria* are added to the task's; *files* must exist."""
        from conductor_md.governance.grants import grant_for
        from conductor_md.project.values import plain
        from conductor_md.session.handoff import check_handoff

        current = self._task(task)
        if current.status != "OPEN":
            raise ConductorError(f"the task {current.id} is {current.status}, so it cannot be handed off")
        if not to.strip():
            raise ConductorError("the hand-off names no role to take the task")
        role = self._registry.role(to)
        grant = grant_for(current.mode, current.mode_chosen, role.read_only, True, current.grant)
        data: dict[str, Any] = {"task": current.id, "from": next(iter(current.roles), None), "to": role.id}
        data |= {"state": state.strip(), "files": list(files), "constraints": list(constraints)}
        data |= {"criteria": list(criteria), "roles": [role.id], "grant": plain(grant)}
        check_handoff(self._project, data)
        self._log.of(current.session).append("handed_off", data)
        return self._task(current.id)

    def resume(self, task: str | None = None) -> Status:
        """Make *task* the current one, reopening it if it has ended. The default is the latest open task."""
        if not task and self._log.task() is None:
            task = next((fact["id"] for fact in reversed(self._log.open("task"))), None)
            if task is None:
                raise ConductorError("no task is open; begin one with `conductor start`")
        chosen, log = self._task(task), self._writable_log()
        if chosen.parent and self._task(chosen.parent).status != "OPEN":
            raise ConductorError(f"its parent has ended; `conductor resume {chosen.parent}` first")
        if chosen.status == "BLOCKED":
            raise ConductorError(f"the task {chosen.id} is BLOCKED; see `conductor intervene`")
        if chosen.status != "OPEN" and chosen.session != log.session:
            log.of(chosen.session).append("task_resumed", {"task": chosen.id})
        if log.task() != chosen:
            log.append("task_resumed", {"task": chosen.id})
        return self.status()
