"""A task from its start to its finish."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from conductor_md.conductor.approving import known_name
from conductor_md.conductor.following import Following
from conductor_md.conductor.routing import MAX_CHARS, Routing
from conductor_md.conductor.verifying import PATHS_RECORDED, Verifying
from conductor_md.project.errors import ConductorError

if TYPE_CHECKING:
    from conductor_md.bundle.route import Route
    from conductor_md.governance.decision import Decision
    from conductor_md.session.state import Task
    from conductor_md.verify.verdict import Verdict

KEPT_CHARS = 20_000


class Started(NamedTuple):
    """`decision` sums up the route's gates. Until it allows, `gate` lets the task change nothing."""

    task: "Task"
    route: "Route"
    decision: "Decision"


class Outcome(NamedTuple):
    """`status` is "OPEN" when finishing was refused. After "FAILED" the task goes on with `role`, and
    after "BLOCKED" it waits as `request`."""

    task: str
    status: str
    reasons: tuple[str, ...] = ()
    role: str | None = None
    request: str | None = None
    verdict: "Verdict | None" = None


class Loaded(NamedTuple):
    """The `role` that was loaded, or else the ids that a search `found`. `text` is for the agent."""

    role: str | None
    found: tuple[str, ...]
    text: str


class Tasks(Routing, Verifying, Following):
    def start(
        self,
        task: "str | Route",
        *,
        roles: Iterable[str] = (),
        mode: str | None = None,
        paths: Iterable[str] = (),
        writable: Iterable[str] = (),
        criteria: Iterable[str] = (),
        parent: str | None = None,
        call: str | None = None,
        checkpoint: bool = True,
    ) -> Started:
        """Route *task* unless it is a `Route`, record it with its grant, and make it the current task.

        *writable* globs limit what it may write, and *criteria* say when it is done. A subtask gets no more
        authority than its *parent*. *call* names the host's event, so that one that fires twice counts once.
        Without *checkpoint*, `gate` takes it before the first change.
        """
        from conductor_md.governance.decision import combined, standing
        from conductor_md.session.events import digest

        above, roles = self._task(parent) if parent else None, tuple(roles)
        if above and above.status != "OPEN":
            raise ConductorError(f"the parent {above.id} is {above.status}; `conductor resume` it first")
        if not (task if isinstance(task, str) else task.task).strip():
            raise ConductorError("the task is empty; say what is to be done")
        if self._log.state().get("ended"):
            self.start_session()  # before routing, which looks at the session's spend
        profile = above.profile if above else None
        route = (
            self.route(task, paths=tuple(paths), roles=roles, mode=mode, profile=profile)
            if isinstance(task, str)
            else task
        )
        if above and above.mode != "execute" and above.mode_chosen:
            route = route._replace(mode=above.mode, mode_chosen=True)
        data = self._describe(route, above, bool(roles), writable, criteria)
        log = self._writable_log()
        with log.locked():
            id = "t" + digest(f"{log.session} {call}")[:8] if call else log.new_id("task")
            log.append("task_started", {"task": id, **data}, once=call)
        started = self._task(id)
        if checkpoint and started.mode == "execute":
            self._checkpoint(id)
        if started.roles[:1] != tuple(role.id for role in route.roles[:1]):
            route = self.route(
                route.task, paths=route.paths, roles=started.roles, profile=started.profile
            )._replace(mode=route.mode, mode_chosen=route.mode_chosen, gates=route.gates)
        gates = standing(route.gates, started.cleared)
        # The three questions are the agent's to answer; the rest go to the user.
        held = [gate for gate in gates if not gate.allowed and gate.gate != "questions"]
        request = self._refer_task(started, held).request if held else None
        return Started(started, route, combined(gates)._replace(request=request))

    def finish(
        self,
        status: str = "DONE",
        *,
        summary: str = "",
        task: str | None = None,
        cheap: bool = False,
        call: str | None = None,
    ) -> Outcome:
        """End a task. A claim of success is verified (*cheap*: by the cheap checks); the worse status wins.

        A failure leaves the task open for the next role in its fallback chain, until it is BLOCKED.
        """
        from conductor_md.session.state import STATUSES

        claimed, current = known_name("status", status, STATUSES), self._task(task)
        if current.status != "OPEN":
            return Outcome(current.id, current.status, ("the task had already ended",))
        subtasks = self._log.subtasks(current.id)
        if unfinished := [sub.id for sub in subtasks if sub.status == "OPEN"]:
            return Outcome(current.id, "OPEN", tuple(f"subtask {id} is open" for id in unfinished))
        found, verdict = [claimed], None
        reasons: list[str] = []
        if claimed.startswith("DONE"):
            verdict = self.verify(current.id, cheap=cheap)
            # Evidence against one attempt is a failure; only repeated ones block the task.
            found.append("FAILED" if verdict.status == "BLOCKED" else verdict.status)
            reasons += verdict.reasons
            if short := [f"subtask {sub.id} is {sub.status}" for sub in subtasks if sub.status != "DONE"]:
                found.append("DONE_WITH_CONCERNS")
                reasons += short
        outcome = Outcome(current.id, max(found, key=STATUSES.index), tuple(reasons), verdict=verdict)
        with self._log.locked():
            if outcome.status == "FAILED":
                outcome = self._fail(current, outcome, summary or "; ".join(reasons), call)
            return outcome if outcome.status == "FAILED" else self._close(current, outcome, claimed, summary)

    def load_role(self, words: str) -> Loaded:
        """Put the role that *words* name in force for the current task, and give its checklist.

        If they name none, list the roles that fit them best. A role that the user, a rule or a lesson
        decided on stays.
        """
        from conductor_md.bundle.checklist import Need, role_piece
        from conductor_md.bundle.offers import gist

        roster, say = self._registry.roles, self._say
        if not roster.find(words):
            found = tuple(standing.id for standing in self.explain(words) if standing.words)
            lines = [f"- {id}: {gist(roster.get(id).item.description)}" for id in found]
            return Loaded(None, found, "\n".join([say("roles found" if found else "no role found"), *lines]))
        role, task = roster.get(words), self._log.task()
        if task and not self._take_role(task, role.id):
            raise ConductorError(f"only the user may change this task's role ({task.settled_by})")
        may_forbid = bool(task and task.grant.enforced)
        need = Need(task.text if task else "", True, may_forbid, self._router(None).stacks.uses)
        return Loaded(role.id, (), role_piece(role, roster, role.item.name, need, say)(MAX_CHARS))

    def _describe(
        self,
        route: "Route",
        parent: "Task | None",
        role_chosen: bool,
        writable: Iterable[str],
        criteria: Iterable[str],
    ) -> dict[str, Any]:
        """The `task_started` event for *route*."""
        from conductor_md.governance.decision import holds_of
        from conductor_md.governance.grants import grant_for, writable_globs
        from conductor_md.governance.sensitivity import Change, is_typo_fix, sensitive_subjects
        from conductor_md.session.state import Grant, Task

        rules, roles = self._rules(route.profile), [role.id for role in route.roles]
        chain = [*roles[:1], *(route.roles[0].fallbacks if roles else ())]
        failures = self._failures(route.task) if route.mode in ("execute", "plan") else 0
        if chain and not role_chosen:
            roles = list(dict.fromkeys([chain[min(failures, len(chain) - 1)], *roles[1:]]))
        globs = writable_globs(self.root, writable, parent.grant.paths if parent else ())
        reading = bool(roles) and all(role.read_only for role in route.roles)
        inherited = parent or Task("", "", "")
        return {
            "text": route.task[:KEPT_CHARS],
            "mode": route.mode,
            "mode_chosen": route.mode_chosen,
            "roles": roles,
            "why": route.roles[0].why if roles else "",
            "settled_by": route.settled_by,
            "is_command": route.kind == "command",
            "fallbacks": chain,
            "workflow": route.workflow,
            "paths": route.paths,
            "parent": parent and parent.id,
            "criteria": [line.strip() for line in criteria if line.strip()],
            "grant": grant_for(route.mode, route.mode_chosen, reading, role_chosen, Grant(paths=globs)),
            "profile": route.profile if route.profile != self._rules().profile else inherited.profile,
            "tier": route.tier,
            "estimate": route.estimate,
            "failures": failures,
            "holds": [
                *holds_of(route.gates),
                *(hold for hold in inherited.holds if hold["gate"] != "blast-radius"),
            ],
            "cleared": [key for key in inherited.cleared if key != "blast-radius:confirm"],
            "answers": inherited.answers,
            "sensitive": sorted(
                {*sensitive_subjects(rules, Change(route.paths), route.task), *inherited.sensitive}
            ),
            "trivial": is_typo_fix(rules, route.task),
            "urgent": inherited.urgent
            or self._is_urgent(route.task, route.roles[0].capabilities if roles else ()),
        }

    def _fail(self, task: "Task", outcome: Outcome, summary: str, call: str | None) -> Outcome:
        from conductor_md.governance.task_gates import loop_gate

        count = self._failures(task.text) + 1
        role = next(iter(task.roles), None)
        if role in task.fallbacks[:-1]:
            role = task.fallbacks[task.fallbacks.index(role) + 1]
        roles = list(dict.fromkeys(filter(None, [role, *task.roles[1:]])))
        data = {"task": task.id, "text": task.text, "summary": summary, "count": count, "roles": roles}
        if not self._log.of(task.session).append("task_failed", data, once=call and f"{task.id} {call}"):
            return outcome._replace(role=next(iter(task.roles), None))
        gate = loop_gate(self._rules(task.profile), count)
        if gate and not gate.allowed:
            return outcome._replace(status="BLOCKED", reasons=(*outcome.reasons, gate.reason))
        return outcome._replace(
            role=role, reasons=(*outcome.reasons, f"failure {count}; the task stays open")
        )

    def _close(self, task: "Task", outcome: Outcome, claimed: str, summary: str) -> Outcome:
        from conductor_md.governance.action_gates import BLOCKED

        log = self._log.of(task.session)
        files = (outcome.verdict.changed if outcome.verdict else task.written)[:PATHS_RECORDED]
        data = {
            "task": task.id,
            "status": outcome.status,
            "claimed": claimed,
            "summary": summary,
            "files": files,
        }
        log.append("task_finished", data)
        if outcome.status == "BLOCKED":
            reason = " ".join([*(outcome.reasons[-1:] or [BLOCKED.reason]), summary]).strip()
            return outcome._replace(request=self._refer_task(task, [BLOCKED._replace(reason=reason)]).request)
        if outcome.status.startswith("DONE") and task.mode == "execute" and self._failures(task.text):
            log.append("failures_cleared", {"task": task.id, "text": task.text})
        return outcome
