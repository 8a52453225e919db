"""Where a run stands, derived from its events, and what may happen next. Nothing here reads or writes.

A step goes from "pending" through "working" (an agent has it), "answered" (its result is in) and
"judged" (only the user's word is missing) to "passed", "rejected" or "skipped".
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from conductor_md.runner.findings import Finding
from conductor_md.runner.model import AUTO, NOBODY, Condition, Step, downstream, flow_from, slug, step_from
from conductor_md.session.events import EventType

EVENTS: tuple[EventType, ...] = (
    "step_started",
    "step_answered",
    "step_judged",
    "step_finished",
    "run_sent_back",
    "run_finished",
)
OPEN = ("working", "answered", "judged")


class Progress(NamedTuple):
    """`tasks` has one id for each round. `beside` are the steps that were open at the same time."""

    phase: str = "pending"
    tasks: tuple[str, ...] = ()
    executor: str = ""
    answers: int = 0
    result: str = ""
    problem: str = ""
    outcome: str = ""
    rejections: int = 0
    feedback: Sequence[str] = ()
    concerns: Sequence[str] = ()
    checks: Sequence[str] = ()
    changed: Sequence[str] = ()
    beside: tuple[str, ...] = ()
    back_to: str = ""
    subtasks: tuple[Step, ...] = ()


class Run:
    """The sum of one run's events. `status` is empty until it has finished."""

    def __init__(self, session: str, started: Mapping[str, Any]) -> None:
        self.session, self.flow = session, flow_from(started["flow"])
        self.id: str = started["run"]
        self.key: str = started["key"]
        self.tree: str = started["tree"]
        self.executor: str = started["executor"]
        self.status = self.reason = ""
        self.findings: dict[str, Finding] = {}
        self.steps = {step.id: step for step in self.flow.steps}
        self._progress: dict[str, Progress] = {}

    def __getitem__(self, step: str) -> Progress:
        return self._progress.get(step, Progress())

    def apply(self, type: str, data: Mapping[str, Any]) -> None:
        if type == "run_finished":
            self.status, self.reason = data["status"], data["reason"]
        elif type == "run_sent_back":
            for id in data["steps"]:
                self._progress[id] = self[id]._replace(phase="pending", back_to="")
        else:
            id = data["step"]
            self._progress[id] = self[id]._replace(**self._changes(type, data, self[id]))
            if data.get("subtasks"):
                self.steps = {s.id: s for step in self.flow.steps for s in self._fanned_out(step)}

    def in_phase(self, *phases: str) -> list[Step]:
        return [step for step in self.steps.values() if self[step.id].phase in phases]

    def steps_left(self) -> list[str]:
        return [id for id in self.steps if self[id].phase not in ("passed", "skipped")]

    def ready(self) -> list[Step]:
        """The steps that wait for nothing."""
        over = {step.id for step in self.in_phase("passed", "skipped")}
        return [step for step in self.in_phase("pending") if over.issuperset(step.after)]

    def may_start(self, step: Step) -> bool:
        """Whether the changes of *step* could be told from those of every step that is open."""
        return all(_apart(step.grant, other.grant) for other in self.in_phase(*OPEN))

    def holds(self, condition: Condition) -> bool:
        """For every kind of condition but "diff", which needs the work tree."""
        found = [f for f in self.findings.values() if f.step == condition.subject and f.state == "open"]
        if condition.kind == "disputed":
            return any(f.disputes == condition.times and not f.binding for f in found)
        return condition.kind == "rejected" and bool(found)

    def named(self, items: Sequence[str]) -> list[Step]:
        """The steps among *items*; one that was fanned out stands for its parts."""
        ids = {slug(item) for item in items if not set(item) & set("/\\*")} | set(items)
        return [step for step in self.steps.values() if {step.id, step.id.partition("/")[0]} & ids]

    def kept(self, step: Step) -> list[str]:
        """The globs that *step* must leave alone; a step among them stands for the files it changed."""
        made = [f"./{path}" for each in self.named(step.keeps) for path in self[each.id].changed]
        return made + [item for item in step.keeps if not self.named([item])]

    def due(self, step: Step) -> list[Finding]:
        """The findings that *step* has to reply to or rule on."""
        sources = {each.id for each in self.named(step.reads)}
        found = [f for f in self.findings.values() if f.step in sources and f.state == "open"]
        if step.answer == "rulings":
            rung = max((each.times for each in step.when), default=0) or 1
            return [finding for finding in found if finding.disputes >= rung and not finding.binding]
        return found if step.answer == "replies" else []

    def to_redo(self) -> list[str]:
        """What the rejections send back: their targets, and all that came after those."""
        targets = self.named([self[step.id].back_to for step in self.in_phase("rejected")])
        redone = downstream(self.steps.values(), [step.id for step in targets])
        return [id for id in self.steps if id in redone]

    def _changes(self, type: str, data: Mapping[str, Any], old: Progress) -> dict[str, Any]:
        if type == "step_started":
            others = [step.id for step in self.in_phase(*OPEN) if step.id != data["step"]]
            for id in others:
                self._progress[id] = self[id]._replace(beside=(*self[id].beside, data["step"]))
            if data["task"] in old.tasks:  # taken over by another executor
                return {"executor": data["executor"]}
            tasks = (*old.tasks, data["task"])
            return {"phase": "working", "tasks": tasks, "executor": data["executor"], "beside": tuple(others)}
        if type == "step_answered":
            said = {key: data[key] for key in ("result", "problem")}
            return {"phase": "answered", "answers": old.answers + 1, **said}
        self.findings |= {each["id"]: Finding(**each) for each in data.get("findings", ())}
        if type == "step_finished":
            concerns = [*old.concerns, *data["concerns"]]
            ending = {key: data[key] for key in ("back_to", "feedback")}
            return {"phase": data["outcome"], "concerns": concerns, **ending}
        if data["outcome"] == "failed":
            return {"phase": "working", "feedback": data["reasons"]}
        return {key: data[key] for key in ("outcome", "concerns", "checks")} | {
            "phase": "judged",
            "rejections": old.rejections + (data["outcome"] == "rejected"),
            "changed": sorted({*old.changed, *data["changed"]}),
            "subtasks": tuple(map(step_from, data["subtasks"])),
        }

    def _fanned_out(self, step: Step) -> list[Step]:
        """A copy of *step* for each task of its source, then one that waits for them all in its place."""
        if not step.each or not (tasks := self[step.each].subtasks):
            return [step]
        parts = [
            step._replace(
                id=f"{step.id}/{task.id}",
                title=task.title,
                text=f"{task.text}\n\n{step.text}",
                role=task.role if step.role == AUTO else step.role,
                writes=task.writes or step.writes,
                must_change=task.must_change and step.must_change,
                after=(*step.after, *(f"{step.id}/{id}" for id in task.after)),
                reads=(*step.reads, *(f"{step.id}/{id}" for id in task.after)),
                each="",
            )
            for task in tasks
        ]
        return [
            *parts,
            Step(step.id, step.title, role=NOBODY, each=step.each, after=tuple(p.id for p in parts)),
        ]


def _apart(ours: Sequence[str] | None, theirs: Sequence[str] | None) -> bool:
    if ours is None or theirs is None:
        return False
    stems = ([re.split(r"[*?{]", g.lower().removeprefix("./"))[0] for g in globs] for globs in (ours, theirs))
    left, right = stems
    return not any(a.startswith(b) or b.startswith(a) for a in left for b in right)
