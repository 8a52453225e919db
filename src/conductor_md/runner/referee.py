"""How a step ends: judged by Conductor, put to the user, finished or sent back."""

from collections.abc import Callable, Sequence
from typing import Any

from conductor_md.governance.decision import Decision
from conductor_md.planning import Planner
from conductor_md.project.files import write_atomically
from conductor_md.runner import findings, worktree
from conductor_md.runner.assignment import hold
from conductor_md.runner.judge import Judgement, judge
from conductor_md.runner.model import Step, Stop
from conductor_md.runner.runs import IDE, folder, record
from conductor_md.runner.state import OPEN, Run
from conductor_md.session.events import EventType
from conductor_md.session.state import Ending
from conductor_md.tasks.approvals import refer_task
from conductor_md.tasks.finish import end_step, finish
from conductor_md.tasks.lifecycle import resume
from conductor_md.tasks.status import read_claim


class Referee:
    """Records the moves of one run. `stops` says why a step cannot go on."""

    def __init__(self, planner: Planner, run: Run, executor: str) -> None:
        self._planner, self._workspace = planner, planner.workspace
        self.run, self._executor = run, executor
        self.tell: Callable[[str], None] = planner.workspace.options.progress or (lambda _: None)
        self.stops: dict[str, Stop] = {}

    def cancel(self) -> None:
        for step in self.run.in_phase(*OPEN):
            self._close(step, "DONE_WITH_CONCERNS", "The run was cancelled.")
        self.record("run_finished", status="CANCELLED", reason="")

    def record(self, type: EventType, **data: Any) -> None:
        record(self._workspace, self.run, type, **data)

    def is_open(self, step: Step) -> bool:
        """Make the step's task the current one, even if an agent has finished it, unless it is BLOCKED."""
        task = self._workspace.task(self.run[step.id].tasks[-1])
        if task.status == "BLOCKED" and (stop := hold(self._workspace, task.id)):
            self.stops[step.id] = stop
            return False
        if task.status != "OPEN" or self._executor == IDE:
            resume(self._workspace, task.id)
        return True

    def judge(self, step: Step) -> None:
        progress = self.run[step.id]
        task, claim = progress.tasks[-1], read_claim(progress.result)
        if claim and claim.gives_up:
            found = Judgement("failed", [claim.text])
            ending = "FAILED" if claim.status == "FAILED" else "BLOCKED"
        else:
            found, ending = judge(self._planner, self.run, step), "FAILED"
        if found.outcome == "failed":
            summary = "\n".join(found.reasons)[:2000]
            if self.is_open(step):
                finish(self._workspace, ending, summary=summary, task=task, call=str(progress.answers))
            self.tell(f"[{step.id}] not taken: {summary}")
        self.record("step_judged", step=step.id, **found._asdict())

    def settle(self, step: Step) -> None:
        """End a judged step, once the user has had the say that the workflow gives them."""
        run, progress = self.run, self.run[step.id]
        target = step.rejects_to if step.rejects_to and not run.named([step.rejects_to])[0].off else ""
        if progress.outcome == "rejected" and target and progress.rejections >= step.rounds:
            self._put_to_user(step, target)
        elif progress.outcome == "rejected":
            self.finish(step, "rejected", back_to=target)
        elif step.approval != "after":
            self.finish(step, "passed")
        elif answer := self._ask(
            step, "result", f"Approve the result of {step.title!r}?\n\n{progress.result}"
        ):
            if answer["approved"]:
                self.finish(step, "passed")
            else:
                self.finish(step, "rejected", back_to=step.id, feedback=["The user did not approve it."])

    def _put_to_user(self, step: Step, target: str) -> None:
        """The rounds are used up, so the user sides with the work or with the findings."""
        run, progress = self.run, self.run[step.id]
        standing = [f for f in run.findings.values() if f.step == step.id and f.state == "open"]
        listed = "; ".join(f"{finding.id} {finding.text[:200]}" for finding in standing)
        reason = f"After {progress.rejections} rounds, {step.title!r} still rejects the work: {listed}"
        choice = "Approve to take the work as it is, or deny to have these fixed."
        if (answer := self._ask(step, "rounds", f"{reason}\n{choice}")) is None:
            return
        note = f"{answer['by']}: {'dropped' if answer['approved'] else 'upheld'}: {answer['why']}"
        if answer["approved"]:
            concerns = [f"{answer['by']} took the work despite {listed}"]
            self.finish(step, "passed", concerns=concerns, ruled=[f.then("dropped", note) for f in standing])
        else:
            ruled = [finding.then("open", note)._replace(binding=True) for finding in standing]
            self.finish(step, "rejected", back_to=target, ruled=ruled)

    def _ask(self, step: Step, gate: str, reason: str) -> dict[str, Any] | None:
        """The user's answer, or None while the question waits."""
        workspace, task = self._workspace, self.run[step.id].tasks[-1]
        asked = [e.data for e in workspace.log.across("approval_requested") if e.data["task"] == task]
        for request in (request for request in asked if request["gate"] == gate):
            if answer := (workspace.log.find("request", request["id"]) or {}).get("answer"):
                return dict(answer)
        if self.is_open(step):
            waiting = refer_task(workspace, workspace.task(task), [Decision(gate, "confirm", reason)])
            self.stops[step.id] = Stop("WAITING", reason, waiting.request)
        return None

    def finish(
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
                claim = read_claim(progress.result)
                text = progress.result.removesuffix(claim.text if claim else "").strip()
                write_atomically(folder(self._workspace, run) / "pull-request.md", text + "\n")
                worktree.leave_on_branch(self._workspace.root, step.branch, changed, text)
            doubtful = progress.concerns or concerns or outcome == "rejected"
            # Without a summary or a file, a task is not recalled, and so takes no real memory's place.
            summary = "" if outcome == "passed" else f"{step.title}: {outcome}."
            self._close(step, "DONE_WITH_CONCERNS" if doubtful else "DONE", summary)
            self.tell(f"[{step.id}] {outcome}" + (f", back to {back_to}" if back_to else ""))
        details = {"back_to": back_to, "feedback": feedback, "concerns": concerns, "findings": ruled}
        self.record("step_finished", step=step.id, outcome=outcome, **details)

    def _close(self, step: Step, status: Ending, summary: str) -> None:
        progress = self.run[step.id]
        end_step(
            self._workspace,
            progress.tasks[-1],
            status,
            summary,
            progress.changed,
            judged=progress.phase == "judged",
        )

    def send_back(self) -> None:
        run = self.run
        if final := [step for step in run.in_phase("rejected") if not run[step.id].back_to]:
            self.record("run_finished", status="BLOCKED", reason=f"{final[0].title!r} rejected the work.")
        else:
            self.record("run_sent_back", steps=run.to_redo())
