"""Moving a run on. Every move is an event, and a move that a kill cuts short can be made again."""

import queue
import re
import threading
from collections.abc import Sequence

from conductor_md.planning import Planner
from conductor_md.runner import findings, worktree
from conductor_md.runner.assignment import best_role, hold, route_for
from conductor_md.runner.executors import Executor, Executors, Job, Reply
from conductor_md.runner.model import NEUTRAL, NOBODY, Step
from conductor_md.runner.prompt import prompt_for
from conductor_md.runner.referee import Referee
from conductor_md.runner.runs import folder
from conductor_md.runner.state import OPEN, Run
from conductor_md.tasks.checkpoints import checkpoint
from conductor_md.tasks.lifecycle import start
from conductor_md.verify.diff import Diff
from conductor_md.workspace import Workspace

MAX_RESULT_CHARS = 100_000
_ANNOUNCEMENT = re.compile(r"\A[\s`*]*\[Conductor\].*")  # the first line that a bundle asks for


class Engine:
    """Without *perform*, the steps are the IDE agent's. At most *width* are worked on at once."""

    def __init__(
        self,
        planner: Planner,
        run: Run,
        policy: Executors,
        executor: str,
        perform: Executor | None,
        width: int,
    ) -> None:
        self._planner, self._workspace, self._executor = planner, planner.workspace, executor
        self._referee = Referee(planner, run, executor)
        self.run, self.stops = run, self._referee.stops
        self._policy, self._perform, self._width = policy, perform, width

    def advance(self) -> Step | None:
        """Go as far as is possible. Returns the step that the IDE agent is to do, if it comes to one."""
        run = self.run
        self.stops.clear()
        while not run.status:
            if due := self._free("answered"):
                self._referee.judge(due[0])
            elif due := self._free("judged"):
                self._referee.settle(due[0])
            elif self._begin_one():
                pass
            elif due := self._free("working"):
                if (due := [step for step in due if self._take_up(step)]) and not self._perform:
                    return due[0]
                self._work(due)
            elif run.in_phase(*OPEN):
                break
            elif run.in_phase("rejected"):
                self._referee.send_back()
            else:
                concerned = any(run[id].concerns for id in run.steps)
                self._referee.record(
                    "run_finished", status="DONE_WITH_CONCERNS" if concerned else "DONE", reason=""
                )
        return None

    def cancel(self) -> None:
        self._referee.cancel()

    def hand_in(self, step: Step, reply: Reply) -> None:
        if len(reply.result) > MAX_RESULT_CHARS:
            reply = Reply(problem=f"the result is over the limit of {MAX_RESULT_CHARS:,} characters")
        result = _ANNOUNCEMENT.sub("", reply.result).strip()
        self._referee.record("step_answered", step=step.id, result=result, problem=reply.problem)

    def prompt(self, step: Step) -> str:
        return prompt_for(self._planner, self.run, step, self._policy.limits["reading-characters"])

    def _free(self, phase: str) -> list[Step]:
        return [step for step in self.run.in_phase(phase) if step.id not in self.stops]

    def _begin_one(self) -> bool:
        run = self.run
        for step in run.ready():
            if step.each or not self._applies(step):
                joins = step.each and step.role == NOBODY
                self._referee.finish(step, "passed" if joins else "skipped")
                return True
            if len(self._free("working")) < self._width and run.may_start(step):
                role = self._neutral_role(step) if step.role == NEUTRAL else ""
                call = f"{run.id} {step.id} {len(run[step.id].tasks)}"
                route = route_for(self._planner, run.flow, step, role)
                task = start(
                    self._planner, route, writable=step.grant or (), call=call, checkpoint=False
                ).task
                if not self._perform:  # the IDE agent can edit while a gate holds the step
                    checkpoint(self._workspace, task.id)
                self._referee.record("step_started", step=step.id, task=task.id, executor=self._executor)
                self._referee.tell(
                    f"[{step.id}] started: {step.name or ', '.join(task.roles) or 'Conductor'}"
                )
                return True
        return False

    def _applies(self, step: Step) -> bool:
        for each in step.when:
            if each.kind != "diff":
                holds = self.run.holds(each)
            elif each.subject:
                holds = bool(worktree.patch_since(self._workspace.project, each.subject))
            else:
                holds = bool(Diff.since(self._workspace.snapshots, self.run.tree).changes)
            if not holds:
                return False
        return True

    def _neutral_role(self, step: Step) -> str:
        run = self.run
        taken = {
            role for id in run.steps for task in run[id].tasks for role in self._workspace.task(task).roles
        }
        subject = " ".join(f"{finding.concern} {finding.text}" for finding in run.due(step))
        return best_role(self._planner, subject or run.flow.request or step.title, step.mode, taken)

    def _take_up(self, step: Step) -> bool:
        """Whether the step now needs an agent: no gate holds it, and it is not Conductor's own."""
        progress = self.run[step.id]
        if not self._referee.is_open(step):
            return False
        is_gated = step.role != NOBODY or step.approval == "before"
        if is_gated and (stop := hold(self._workspace, progress.tasks[-1])):
            self.stops[step.id] = stop
            return False
        # Only now, so that what the user edits while the step waits is not taken for its work.
        checkpoint(self._workspace, progress.tasks[-1])
        if step.role == NOBODY:
            self.hand_in(step, Reply(findings.rulings_by_order(step.order, self.run.due(step))))
            return False
        if progress.executor != self._executor:
            self._referee.record(
                "step_started", step=step.id, task=progress.tasks[-1], executor=self._executor
            )
        return True

    def _work(self, steps: Sequence[Step]) -> None:
        """Run the steps side by side. None is judged until all are in, so no check sees half an edit."""
        done: queue.SimpleQueue[tuple[Step, Reply | BaseException]] = queue.SimpleQueue()

        def perform(step: Step, job: Job) -> None:
            assert self._perform
            try:
                done.put((step, self._perform(job)))
            except BaseException as error:  # noqa: BLE001 (raised again below, once the others are in)
                done.put((step, error))

        for step, job in [(step, self._job(step)) for step in steps]:
            if len(steps) == 1:
                perform(step, job)
            else:  # a daemon, so that Ctrl-C need not wait for a model
                threading.Thread(target=perform, args=(step, job), daemon=True).start()
        errors = []
        for step, reply in (done.get() for _ in steps):
            if isinstance(reply, BaseException):
                errors.append(reply)
            elif reply.stop:
                self.stops[step.id] = reply.stop
            else:
                self.hand_in(step, reply)
        if errors:
            raise errors[0]

    def _job(self, step: Step) -> Job:
        workspace, task = self._workspace, self._workspace.task(self.run[step.id].tasks[-1])
        # A SQLite connection belongs to one thread.
        own = Planner(Workspace(workspace.project, workspace.options._replace(session=workspace.log.session)))
        tier = route_for(self._planner, self.run.flow, step, task.roles[0]).tier

        def show(text: str) -> None:
            self._referee.tell("\n".join(f"[{step.id}] {line}" for line in text.splitlines()))

        scratch = folder(workspace, self.run) / task.id
        return Job(own, task.id, self.prompt(step), tier, step.grant == (), scratch, show)
