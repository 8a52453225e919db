"""What is wrong with a workflow, found before anything runs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import TYPE_CHECKING

from conductor_md.project.errors import ConductorError, FileError, Problem, suggest
from conductor_md.project.markdown import read_document
from conductor_md.project.paths import inside
from conductor_md.runner.fields import diff_base, slug
from conductor_md.runner.flows import is_marked, read_flow
from conductor_md.runner.model import AUTO, NEUTRAL, NOBODY, Flow, Step, downstream
from conductor_md.session.state import MODES

if TYPE_CHECKING:
    from conductor_md.conductor.api import Conductor

Fault = tuple[str, str, str]  # field, cause, remedy


def load_flow(conductor: "Conductor", name: str | Path, given: Mapping[str, str] | None) -> Flow:
    """The workflow called *name*, or the file of that path. Its first mistake is raised."""

    def find(workflow: str) -> Path:
        return Path(conductor._registry.workflows.get(workflow).value.path)

    is_file = isinstance(name, Path) or name.lower().endswith((".md", ".markdown", ".txt"))
    flow = read_flow(Path(name).absolute() if is_file else find(str(name)), given, find)
    for problem in step_problems(conductor, flow.steps, flow.path):
        raise FileError(*problem[:4])
    return flow._replace(steps=tuple(settled(conductor, step) for step in flow.steps))


def settled(conductor: "Conductor", step: Step) -> Step:
    """*step* with its role's full id, and a mode that the role can work in."""
    if step.role in (AUTO, NEUTRAL, NOBODY):
        return step._replace(mode=step.mode or ("review" if step.role == NOBODY else "execute"))
    role = conductor._registry.role(step.role)
    return step._replace(role=role.id, mode=step.mode or ("review" if role.read_only else "execute"))


def workflow_problems(conductor: "Conductor") -> list[Problem]:
    """The first mistake in each workflow written for the engine, and in each policy file of the runner."""
    from conductor_md.runner.executors import read_executors
    from conductor_md.runner.implied import read_implications

    def check(path: Path) -> None:
        if is_marked(read_document(path)):
            load_flow(conductor, path, None)

    project, problems = conductor._project, []
    paths = [Path(member.value.path) for member in conductor._registry.workflows.active]
    jobs: list[Callable[[], object]] = [
        *(partial(check, path) for path in paths),
        lambda: read_executors(project.layers("governance/executors.md")),
        lambda: read_implications(project),
    ]
    for job in jobs:
        try:
            job()
        except FileError as error:
            problems.append(error.problem)
    return list(dict.fromkeys(problems))


def step_problems(conductor: "Conductor", steps: Sequence[Step], path: str) -> Iterator[Problem]:
    by_id: dict[str, Step] = {}
    for step in steps:
        if by_id.setdefault(step.id, step) is not step:
            yield Problem(path, step.line(""), f"two steps are called {step.id!r}", "rename one")
    try:
        TopologicalSorter({step.id: step.after for step in steps}).prepare()
    except CycleError as error:
        cycle = error.args[1]
        line = min(by_id[id].line("after") for id in cycle if "after" in by_id[id].lines)
        yield Problem(path, line, f"the steps form a cycle: {' -> '.join(cycle)}", "drop one dependency")
    for step in steps:
        for field, cause, remedy in (*_links(step, by_id), *_names(conductor, step), *_sense(step)):
            yield Problem(path, step.line(field), cause, remedy)


def _links(step: Step, steps: Mapping[str, Step]) -> Iterator[Fault]:
    named = [("after", id) for id in step.after] + [("for each", step.each), ("rejects to", step.rejects_to)]
    named += [("when", each.subject) for each in step.when if each.kind in ("rejected", "disputed")]
    for field, id in named:
        if id and id not in steps:
            yield field, f"unknown step {id!r}", suggest(id, steps)
        elif id and field in ("for each", "rejects to") and step.id not in downstream(steps.values(), [id]):
            yield field, f"{id!r} does not come before this step", "name it under After"
    if step.each in steps and steps[step.each].answer != "tasks":
        yield "for each", f"{step.each!r} gives no tasks", "give that step `Answer: tasks`"
    for field, items in (("reads", step.reads), ("keeps", step.keeps)):
        for item in items:
            if slug(item) not in steps and diff_base(item) is None and not set(item) & set("./\\*"):
                yield field, f"unknown step {item!r}", f"{suggest(item, steps)} (write a file as ./{item})"


def _names(conductor: "Conductor", step: Step) -> Iterator[Fault]:
    if step.role not in (AUTO, NEUTRAL, NOBODY):
        try:
            if conductor._registry.role(step.role).read_only and (step.mode == "execute" or step.produces):
                yield "role", f"{step.role!r} cannot change files", "choose a role that can"
        except ConductorError as error:
            yield "role", str(error), ""
    for field, noun, names, known in (
        ("checks", "check", step.checks, conductor._check_names()),
        ("tier", "tier", [step.tier], conductor._rules().tables["tier"]),
        ("mode", "mode", [step.mode], MODES),
    ):
        for name in names:
            if name and name not in known:
                yield field, f"unknown {noun} {name!r}", suggest(name, known)
    for field, paths in (("reads", step.reads), ("writes", step.writes), ("produces", step.produces)):
        for path in paths:
            if inside(conductor.root, path) is None:
                yield field, f"{path!r} is outside the project", "name a path inside it"


def _sense(step: Step) -> Iterator[Fault]:
    if step.red and not step.checks:
        yield "expect", "no check is named that should be red", "add `Checks: tests`"
    if step.writes and step.mode not in ("", "execute"):
        yield "writes", f"a step in {step.mode} mode changes no files", "use Produces for its documents"
    if step.role == NOBODY and not step.order and (step.produces or step.answer != "text"):
        yield "role", "a step without an agent gives no answer and no file", "name a role"
