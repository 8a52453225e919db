"""Moving a run on. Every move is an event, and a move that a kill cuts short can be made again."""

import queue
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from conductor_md.conductor.tasks import Outcome
from conductor_md.governance.decision import Decision
from conductor_md.project.files import write_atomically
from conductor_md.runner import findings, worktree
from conductor_md.runner.casting import cast, hold, route_for
from conductor_md.runner.executors import Executor, Executors, Job, Reply
from conductor_md.runner.judge import Judgement, claim, judge
from conductor_md.runner.model import NEUTRAL, NOBODY, Step, Stop
from conductor_md.runner.prompt import prompt_for
from conductor_md.runner.runs import IDE, folder, record
from conductor_md.runner.state import OPEN, Run

if TYPE_CHECKING:
    from conductor_md.conductor.api import Conductor

MAX_RESULT_CHARS = 100_000


class Engine:
    """Without *perform*, the steps are the IDE agent's. `stops` says why a step cannot go on."""

    def __init__(
        self,
        conductor: "Conductor",
        run: Run,
        policy: Executors,
        executor: str = IDE,
        perform: Executor | None = None,
        width: int = 1,
    ) -> None:
        self._conductor, self.run, self._policy = conductor, run, policy
        self._executor, self._perform, self._width = executor, perform, width
        self._tell: Callable[[str], None] = conductor._options.progress or (lambda _: None)
        self.stops: dict[str, Stop] = {}

    def advance(self) -> Step | None:
        """Go as far as is possible. Returns the step that the IDE agent is to do, if it comes to one."""
        run = self.run
        self.stops.clear()
        while not run.status:
            if due := self._free("answered"):
                self._judge(due[0])
            elif due := self._free("judged"):
                self._settle(due[0])
            elif self._begin_one():
                pass
            elif due := self._free("working"):
                if (due := [step for step in due if self._take_up(step)]) and not self._perform:
                    return due[0]
                self._work(due)
            elif run.in_phase(*OPEN):
                break
            elif run.in_phase("rejected"):
                self._send_back()
            else:
                concerned = any(run[id].concerns for id in run.steps)
                self._record("run_finished", status="DONE_WITH_CONCERNS" if concerned else "DONE", reason="")
        return None

    def hand_in(self, step: Step, reply: Reply) -> None:
        if len(reply.result) > MAX_RESULT_CHARS:
            reply = Reply(problem=f"the result is over the limit of {MAX_RESULT_CHARS:,} characters")
        self._record("step_answered", step=step.id, result=reply.result.strip(), problem=reply.problem)

    def prompt(self, step: Step) -> str:
        return prompt_for(self._conductor, self.run, step, self._policy.limits["reading-characters"])

    def cancel(self) -> None:
        for step in self.run.in_phase(*OPEN):
            self._close(step, "DONE_WITH_CONCERNS", "The run was cancelled.")
        self._record("run_finished", status="CANCELLED", reason="")

    def _free(self, phase: str) -> list[Step]:
        return [step for step in self.run.in_phase(phase) if step.id not in self.stops]

    def _record(self, type: str, **data: Any) -> None:
        record(self._conductor, self.run, type, **data)

    def _begin_one(self) -> bool:
        run, conductor = self.run, self._conductor
        for step in run.ready():
            if step.each or not self._applies(step):
                joins = step.each and step.role == NOBODY
                self._finish(step, "passed" if joins else "skipped")
                return True
            if len(self._free("working")) < self._width and run.may_start(step):
                role = self._neutral_role(step) if step.role == NEUTRAL else ""
                call = f"{run.id} {step.id} {len(run[step.id].tasks)}"
                route = route_for(conductor, run.flow, step, role)
                task = conductor.start(route, writable=step.grant or (), call=call).task
                conductor._checkpoint(task.id)  # a step that only reads is held to that too
                self._record("step_started", step=step.id, task=task.id, executor=self._executor)
                self._tell(f"[{step.id}] started: {step.name or ', '.join(task.roles) or 'Conductor'}")
                return True
        return False

    def _applies(self, step: Step) -> bool:
        for each in step.when:
            if each.kind != "diff":
                holds = self.run.holds(each)
            elif each.subject:
                holds = bool(worktree.patch_since(self._conductor._project, each.subject))
            else:
                holds = bool(self._conductor._diff(self.run.tree).changes)
            if not holds:
                return False
        return True

    def _neutral_role(self, step: Step) -> str:
        run = self.run
        taken = {
            role for id in run.steps for task in run[id].tasks for role in self._conductor._task(task).roles
        }
        subject = " ".join(f"{finding.concern} {finding.text}" for finding in run.due(step))
        return cast(self._conductor, subject or run.flow.request or step.title, step.mode, taken)

    def _take_up(self, step: Step) -> bool:
        """Whether the step now needs an agent: no gate holds it, and it is not Conductor's own."""
        progress = self.run[step.id]
        if not self._is_open(step):
            return False
        if step.role == NOBODY:
            self.hand_in(step, Reply(findings.rulings_by_order(step.order, self.run.due(step))))
            return False
        if stop := hold(self._conductor, progress.tasks[-1]):
            self.stops[step.id] = stop
            return False
        if progress.executor != self._executor:
            self._record("step_started", step=step.id, task=progress.tasks[-1], executor=self._executor)
        return True

    def _is_open(self, step: Step) -> bool:
        """Make the step's task the current one, even if an agent has finished it, unless it is BLOCKED."""
        task = self._conductor._task(self.run[step.id].tasks[-1])
        if task.status == "BLOCKED" and (stop := hold(self._conductor, task.id)):
            self.stops[step.id] = stop
            return False
        if task.status != "OPEN" or not self._perform:
            self._conductor.resume(task.id)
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
        conductor, task = self._conductor, self._conductor._task(self.run[step.id].tasks[-1])
        # A SQLite connection belongs to one thread.
        own = type(conductor)(conductor._project, conductor._options._replace(session=conductor._log.session))
        tier = route_for(conductor, self.run.flow, step, task.roles[0]).tier

        def show(text: str) -> None:
            self._tell("\n".join(f"[{step.id}] {line}" for line in text.splitlines()))

        scratch = folder(conductor, self.run) / task.id
        return Job(own, task.id, self.prompt(step), tier, step.grant == (), scratch, show)

    def _judge(self, step: Step) -> None:
        progress = self.run[step.id]
        task, (status, said) = progress.tasks[-1], claim(progress.result)
        gave_up = not status.startswith("DONE")
        found = Judgement("failed", [said]) if gave_up else judge(self._conductor, self.run, step)
        if found.outcome == "failed":
            summary = "\n".join(found.reasons)[:2000]
            if self._is_open(step):
                ending = "BLOCKED" if gave_up else "FAILED"
                self._conductor.finish(ending, summary=summary, task=task, call=str(progress.answers))
            self._tell(f"[{step.id}] not taken: {summary}")
        self._record("step_judged", step=step.id, **found._asdict())

    def _settle(self, step: Step) -> None:
        """End a judged step, once the user has had the say that the workflow gives them."""
        run, progress = self.run, self.run[step.id]
        target = step.rejects_to if step.rejects_to and not run.named([step.rejects_to])[0].off else ""
        standing = [f for f in run.findings.values() if f.step == step.id and f.state == "open"]
        if progress.outcome == "rejected" and target and progress.rejections >= step.rounds:
            listed = "; ".join(f"{finding.id} {finding.text[:200]}" for finding in standing)
            reason = f"After {progress.rejections} rounds, {step.title!r} still rejects the work: {listed}"
            choice = "Approve to take the work as it is, or deny to have these fixed."
            if (answer := self._ask(step, "rounds", f"{reason}\n{choice}")) is None:
                return
            note = f"{answer['by']}: {'dropped' if answer['approved'] else 'upheld'}: {answer['why']}"
            if answer["approved"]:
                concerns = [f"{answer['by']} took the work despite {listed}"]
                self._finish(
                    step, "passed", concerns=concerns, ruled=[f.then("dropped", note) for f in standing]
                )
            else:
                ruled = [finding.then("open", note)._replace(binding=True) for finding in standing]
                self._finish(step, "rejected", back_to=target, ruled=ruled)
        elif progress.outcome == "rejected":
            self._finish(step, "rejected", back_to=target)
        elif step.approval != "after":
            self._finish(step, "passed")
        elif answer := self._ask(
            step, "result", f"Approve the result of {step.title!r}?\n\n{progress.result}"
        ):
            if answer["approved"]:
                self._finish(step, "passed")
            else:
                self._finish(step, "rejected", back_to=step.id, feedback=["The user did not approve it."])

    def _ask(self, step: Step, gate: str, reason: str) -> dict[str, Any] | None:
        """The user's answer, or None while the question waits."""
        conductor, task = self._conductor, self.run[step.id].tasks[-1]
        asked = [e.data for e in conductor._log.across("approval_requested") if e.data["task"] == task]
        for request in (request for request in asked if request["gate"] == gate):
            if answer := (conductor._log.find("request", request["id"]) or {}).get("answer"):
                return dict(answer)
        if self._is_open(step):
            waiting = conductor._refer_task(conductor._task(task), [Decision(gate, "confirm", reason)])
            self.stops[step.id] = Stop("WAITING", reason, waiting.request)
        return None

    def _finish(
        self,
        step: Step,
        outcome: str,
        *,
        back_to: str = "",
        feedback: Sequence[str] = (),
        concerns: Sequence[str] = (),
        ruled: Sequence[findings.Finding] = (),
    ) -> None:
        run, progress = self.run, self.run[step.id]
        if progress.phase in OPEN:
            if outcome == "passed" and step.branch:
                changed = sorted({path for id in run.steps for path in run[id].changed})
                text = progress.result.removesuffix(claim(progress.result)[1]).strip()
                write_atomically(folder(self._conductor, run) / "pull-request.md", text + "\n")
                worktree.leave_on_branch(self._conductor.root, step.branch, changed, text)
            doubtful = progress.concerns or concerns or outcome == "rejected"
            self._close(step, "DONE_WITH_CONCERNS" if doubtful else "DONE", f"{step.title}: {outcome}.")
            self._tell(f"[{step.id}] {outcome}" + (f", back to {back_to}" if back_to else ""))
        details = {"back_to": back_to, "feedback": feedback, "concerns": concerns, "findings": ruled}
        self._record("step_finished", step=step.id, outcome=outcome, **details)

    def _close(self, step: Step, status: str, summary: str) -> None:
        """End the step's task. `finish` would verify it again, by rules that know no red or parallel step."""
        conductor = self._conductor
        task = conductor._task(self.run[step.id].tasks[-1])
        if task.status in ("OPEN", "BLOCKED"):
            if task.failures and self.run[step.id].phase == "judged":
                conductor._unblock(task)  # or they would count against the next step of the same request
            conductor._close(
                task._replace(written=tuple(self.run[step.id].changed)),
                Outcome(task.id, status),
                status,
                summary,
            )

    def _send_back(self) -> None:
        run = self.run
        if final := [step for step in run.in_phase("rejected") if not run[step.id].back_to]:
            self._record("run_finished", status="BLOCKED", reason=f"{final[0].title!r} rejected the work.")
        else:
            self._record("run_sent_back", steps=run.to_redo())
