"""Checkpoints of the work tree, and rolling back to them."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from conductor_md.conductor.governing import Governing
from conductor_md.project.errors import ConductorError

if TYPE_CHECKING:
    from conductor_md.session.state import Task
    from conductor_md.verify.diff import Diff
    from conductor_md.verify.policy import CheckPolicy
    from conductor_md.verify.rollback import Rollback
    from conductor_md.verify.snapshots import Snapshots


class Checkpoints(Governing):
    def plan_rollback(self, task: str | None = None, *, undo: bool = False) -> "Rollback":
        """What it takes to put the files back as they were before *task*; it changes nothing.

        The default is the task with the newest checkpoint. With *undo*, the last rollback is reversed.
        """
        return self._plan_rollback(task, undo)[0]

    def rollback(self, plan: "Rollback") -> None:
        """Carry out *plan*, unless the files have changed since it was made."""
        from conductor_md.verify.rollback import carry_out

        fresh, diff = self._plan_rollback(plan.task, plan.undo)
        if fresh != plan:
            raise ConductorError("files have changed since the preview, so nothing was done; try again")
        if not (plan.restored or plan.removed):
            return
        # Recorded first, so that a rollback which is cut short can be undone too.
        data = {"task": plan.task, "undo": plan.undo, "tree": plan.tree, "target": plan.target}
        counts = {"restored": len(plan.restored), "removed": len(plan.removed)}
        self._log.of(self._task(plan.task).session).append("rolled_back", data | counts)
        try:
            carry_out(self.root, plan, diff, self._snapshots.private())
        except OSError as error:
            remedy = "mend that and run it again, or go back with `conductor rollback --undo`"
            raise ConductorError(f"the rollback stopped part way ({error}); {remedy}") from None

    def _checkpoint(self, task_id: str) -> str:
        """Record the tree for a task and for its parents, once each. Returns why it could not, if so.

        After the first call this is one query, so a hook may call it before every tool that changes
        things and not at the prompt.
        """
        task = self._task(task_id)
        if (taken := self._checkpoint_of(task)) is None:
            from conductor_md.verify.snapshots import SnapshotError

            try:
                taken = {"tree": self._snapshots.take(), "problem": ""}
            except (SnapshotError, OSError) as error:
                taken = {"tree": "", "problem": str(error)}
            each: Task | None = task
            while each is not None:
                self._log.of(each.session).append(
                    "checkpoint_taken", {"task": each.id, **taken}, once=each.id
                )
                each = self._log.task(each.parent) if each.parent else None
        return str(taken["problem"])

    def _checkpoint_of(self, task: "Task") -> dict[str, Any] | None:
        log = self._log.of(task.session)
        recent_first = (event for last in (5, None) for event in log.events("checkpoint_taken", last=last))
        return next((event.data for event in recent_first if event.data["task"] == task.id), None)

    def _snapshot(self) -> str:
        """The id of the tree as it is now. Outside git, a `SnapshotError`."""
        return self._snapshots.take()

    def _diff(self, old: str | None = None, new: str | None = None) -> "Diff":
        """From the snapshot *old* (default: the last commit) to *new* (default: the present)."""
        from conductor_md.verify.diff import Diff

        new = new or self._snapshot()
        return Diff(self._snapshots, old, new) if old else Diff.uncommitted(self._snapshots, new)

    @cached_property
    def _snapshots(self) -> "Snapshots":
        from conductor_md.verify.snapshots import Snapshots

        return Snapshots(self._project, self._check_policy)

    @property
    def _check_policy(self) -> "CheckPolicy":
        from conductor_md.verify.policy import load_check_policy

        return load_check_policy(self._project)

    def _plan_rollback(self, task: str | None, undo: bool) -> tuple["Rollback", "Diff"]:
        from conductor_md.verify.diff import Diff
        from conductor_md.verify.rollback import plan

        self._snapshots.require_git()
        id = task and self._task(task).id
        events = self._log.across("rolled_back" if undo else "checkpoint_taken")
        last = next((event.data for event in reversed(events) if id in (None, event.data["task"])), None)
        if last is None:
            lacking = (
                "no rollback to undo" if undo else "no checkpoint; one is taken when an execute task begins"
            )
            raise ConductorError(f"task {id} has {lacking}" if id else f"there is {lacking}")
        if not last["tree"]:
            raise ConductorError(f"task {last['task']} has no checkpoint: {last['problem']}")
        diff = Diff(self._snapshots, self._snapshot(), last["tree"])
        if undo:  # work done since on other files stays
            undone = {change.path for change in self._diff(last["tree"], last["target"]).changes}
            diff = Diff(self._snapshots, diff.old, diff.new, undone.__contains__)
        return plan(self.root, last["task"], undo, diff), diff
