"""Reading a workflow or pipeline file, and finding what is wrong with it before anything runs."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from conductor_md.planning import Planner
from conductor_md.project.errors import ConductorError, FileError, Problem, suggest
from conductor_md.project.markdown import Document, Section, read_document, split_list
from conductor_md.project.paths import inside
from conductor_md.runner.executors import read_executors
from conductor_md.runner.model import (
    AUTO,
    FIELDS,
    NEUTRAL,
    NOBODY,
    Flow,
    Step,
    diff_base,
    downstream,
    fill,
    slug,
    with_fields,
)
from conductor_md.runner.tasklist import MAX_TASKS, read_implications, read_tasks
from conductor_md.session.state import MODES

Finder = Callable[[str], Path]

_HEADING = re.compile(r"step\b(?!s)\s*(\d[\d.]*)?\s*[:：.)—–-]?\s*(.*)", re.I)
_FIELD_START = re.compile(r"\s*(?:[-*+]\s+)?\**([A-Za-z][A-Za-z ]{0,15}?)\**\s*[:：]")
Fault = tuple[str, str, str]  # field, cause, remedy


def read_flow(path: Path, given: Mapping[str, str] | None, find: Finder) -> Flow:
    """The flow in *path* with the parameters *given*; None stands in for those that have no default.

    *find* gives the file of a workflow that this one extends.
    """
    chain = _chain(path, find)
    document = chain[-1]
    heads = [section for section in document.sections if _HEADING.fullmatch(section.title)]
    values = _values(chain, given, bool(heads))
    if heads:
        steps, rules = _steps(document, heads, values)
    else:
        steps, rules = read_tasks(document, values), ""
    if not steps:
        remedy = "write a list or table of tasks, or sections headed `## Step 1: Title`"
        raise FileError(document.path, 1, "the file has no steps", remedy)
    if len(steps) > MAX_TASKS:
        raise FileError(document.path, steps[-1].line(""), "too many steps", f"the limit is {MAX_TASKS}")
    added = [_prose(preset.sections) for preset in reversed(chain[:-1])]
    rules = fill("\n\n".join(filter(None, [rules, *added])), values)
    return Flow(path.stem, str(document.path), tuple(steps), rules, values.get("task", ""), not heads)


def is_marked(document: Document) -> bool:
    """Whether the file says that it is written for the engine, and is not only a procedure to read."""
    return "extends" in document.meta or str(document.meta.get("steps")).lower() in ("true", "yes")


def _chain(path: Path, find: Finder) -> list[Document]:
    """The file, then the one it extends, and so on."""
    chain = [read_document(path)]
    while True:
        chain[-1].check_format()
        if not (name := chain[-1].meta.get("extends")):
            return chain
        try:
            base = find(str(name))
        except ConductorError as error:
            raise chain[-1].error("extends", str(error)) from None
        if base in [document.path for document in chain]:
            raise chain[-1].error("extends", "the workflow extends itself", "name the base as `core/NAME`")
        chain.append(read_document(base))


def _values(chain: Sequence[Document], given: Mapping[str, str] | None, has_steps: bool) -> dict[str, str]:
    declared: dict[str, str] = {}
    for document in reversed(chain):
        found = document.meta.get("parameters") or {}
        if not isinstance(found, dict):
            found = dict.fromkeys(split_list(found), "")
        for name, default in found.items():
            if isinstance(default, dict):
                raise document.error("parameters", f"{name!r} has no plain default", "write `name: text`")
            if document is not chain[-1] and name.lower() not in declared:
                raise document.error("parameters", f"unknown parameter {name!r}", suggest(name, declared))
            declared[name.lower()] = default if isinstance(default, str) else ", ".join(split_list(default))
    if has_steps and not is_marked(chain[-1]):
        declared.setdefault("task", "")
    if given is None:
        return {name: default or "1" for name, default in declared.items()}
    values = declared | {name.lower(): value for name, value in given.items()}
    for name, value in values.items():
        if name not in declared and name != "task":
            raise chain[0].error("parameters", f"unknown parameter {name!r}", suggest(name, declared))
        if not value.strip():
            remedy = "give it after the workflow's name" if name == "task" else f"add `--set {name}=VALUE`"
            raise chain[0].error("parameters", f"the parameter {name!r} has no value", remedy)
    return values


def _steps(document: Document, heads: list[Section], values: Mapping[str, str]) -> tuple[list[Step], str]:
    """The steps, and the text that belongs to none of them."""
    level = min(head.level for head in heads)
    if is_marked(document):
        _refuse_lost_steps(document, level)
    groups: list[list[Section]] = []
    rest: list[Section] = []
    current = rest
    for section in document.sections:
        if section.level == level and section in heads:
            groups.append(current := [])
        elif section.level <= level:
            current = rest
        current.append(section)
    steps: list[Step] = []
    for group in groups:
        steps.append(_step(document, group, steps, values))
    return steps, _prose(rest)


def _refuse_lost_steps(document: Document, level: int) -> None:
    """A slip in a heading would turn a step, with its checks and approval, into mere text."""
    for section in document.sections:
        lines = [line for text, line in section.lines() if re.match(r"#+\s*step\s*\d", text, re.I)]
        headed = bool(_HEADING.fullmatch(section.title))
        has_fields = section.level and any(_is_field(block.text) for block in section.blocks[:1])
        if (headed or has_fields) and not (headed and section.level == level):
            lines.insert(0, section.line)
        if lines:
            remedy = f"head it `{'#' * level} Step N: Title`"
            raise FileError(document.path, lines[0], "this is not read as a step", remedy)


def _step(document: Document, group: list[Section], earlier: list[Step], values: Mapping[str, str]) -> Step:
    head = group[0]
    title = _HEADING.sub(r"\2", head.title, count=1).strip() or head.title
    step = Step(slug(title), title, after=tuple(s.id for s in earlier[-1:]), lines={"": head.line})
    if not is_marked(document):
        id = step.id if all(step.id != each.id for each in earlier) else f"{step.id}-{len(earlier) + 1}"
        mode = str(document.meta.get("mode", "")).lower()
        step = step._replace(id=id, mode=mode, must_change=False, reads=tuple(each.id for each in earlier))
    opening = _FIELD_START.match(head.blocks[0].text) if head.blocks else None
    # An unmarked file may come from any library, so only a known key is taken for a field there.
    if opening and (is_marked(document) or opening[1].lower() in FIELDS):
        count = next((n for n, b in enumerate(head.blocks) if n and not _is_field(b.text)), len(head.blocks))
        fields = head._replace(blocks=head.blocks[:count]).fields(FIELDS)
        for text, line in head._replace(blocks=head.blocks[:count]).lines():
            if not _FIELD_START.match(text):
                remedy = "write `- Key: value`, and leave an empty line before the instructions"
                raise FileError(head.path, line, "this line among the fields is no field", remedy)
        step = with_fields(step, fields, values, head.path)
        head = head._replace(blocks=head.blocks[count:])
    if "reads" not in step.lines and not step.reads:
        step = step._replace(reads=step.after)
    return step._replace(text=fill(_prose([head._replace(level=0), *group[1:]]), values))


def _is_field(text: str) -> bool:
    return bool((found := _FIELD_START.match(text)) and found[1].lower() in FIELDS)


def _prose(sections: Sequence[Section]) -> str:
    parts = []
    for section in sections:
        parts += [f"### {section.title}"] * (section.level > 1)
        parts += [block.text for block in section.blocks if block.kind != "comment"]
    return "\n\n".join(parts)


def load_flow(planner: Planner, name: str | Path, given: Mapping[str, str] | None) -> Flow:
    """The workflow called *name*, or the file of that path. Its first mistake is raised."""

    def find(workflow: str) -> Path:
        return Path(planner.registry.workflows.get(workflow).value.path)

    is_file = isinstance(name, Path) or name.lower().endswith((".md", ".markdown", ".txt"))
    path = planner.workspace.project.followed(name).absolute() if is_file else find(str(name))
    flow = read_flow(path, given, find)
    for problem in step_problems(planner, flow.steps, flow.path):
        raise FileError(*problem[:4])
    return flow._replace(steps=tuple(settled(planner, step) for step in flow.steps))


def settled(planner: Planner, step: Step) -> Step:
    """*step* with its role's full id, and a mode that the role can work in."""
    if step.role in (AUTO, NEUTRAL, NOBODY):
        return step._replace(mode=step.mode or ("review" if step.role == NOBODY else "execute"))
    role = planner.registry.role(step.role)
    return step._replace(role=role.id, mode=step.mode or ("review" if role.read_only else "execute"))


def workflow_problems(planner: Planner) -> list[Problem]:
    """The first mistake in each workflow written for the engine, and in each policy file of the runner."""

    def check(path: Path) -> None:
        if is_marked(read_document(path)):
            load_flow(planner, path, None)

    project, problems = planner.workspace.project, []
    paths = [Path(member.value.path) for member in planner.registry.workflows.active]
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


def step_problems(planner: Planner, steps: Sequence[Step], path: str) -> Iterator[Problem]:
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
        for field, cause, remedy in (*_links(step, by_id), *_names(planner, step), *_sense(step)):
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


def _names(planner: Planner, step: Step) -> Iterator[Fault]:
    if step.role not in (AUTO, NEUTRAL, NOBODY):
        try:
            if planner.registry.role(step.role).read_only and (step.mode == "execute" or step.produces):
                yield "role", f"{step.role!r} cannot change files", "choose a role that can"
        except ConductorError as error:
            yield "role", str(error), ""
    for field, noun, names, known in (
        ("checks", "check", step.checks, planner.workspace.check_policy.names),
        ("tier", "tier", [step.tier], planner.workspace.rules().tables["tier"]),
        ("mode", "mode", [step.mode], MODES),
    ):
        for name in names:
            if name and name not in known:
                yield field, f"unknown {noun} {name!r}", suggest(name, known)
    for field, paths in (("reads", step.reads), ("writes", step.writes), ("produces", step.produces)):
        for path in paths:
            if inside(planner.workspace.root, path) is None:
                yield field, f"{path!r} is outside the project", "name a path inside it"


def _sense(step: Step) -> Iterator[Fault]:
    if step.red and not step.checks:
        yield "expect", "no check is named that should be red", "add `Checks: tests`"
    if step.writes and step.mode not in ("", "execute"):
        yield "writes", f"a step in {step.mode} mode changes no files", "use Produces for its documents"
    if step.role == NOBODY and not step.order and (step.produces or step.answer != "text"):
        yield "role", "a step without an agent gives no answer and no file", "name a role"
