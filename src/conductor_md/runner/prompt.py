"""A step's bundle: its role, its instructions, what it may read, and the form of its result."""

import glob
import re
from collections.abc import Iterator

from conductor_md.bundle.compose import Reader, compose, keys_of
from conductor_md.governance.decision import standing
from conductor_md.planning import MAX_CHARS, Planner
from conductor_md.project.errors import FileError
from conductor_md.project.files import read_text
from conductor_md.project.paths import inside
from conductor_md.project.secrets import load_secrets
from conductor_md.project.wording import Wording, command_name
from conductor_md.runner.assignment import route_for
from conductor_md.runner.model import Step, diff_base, fill
from conductor_md.runner.state import Run
from conductor_md.runner.worktree import patch_since
from conductor_md.verify.diff import Diff
from conductor_md.workspace import Workspace


def prompt_for(planner: Planner, run: Run, step: Step, room: int) -> str:
    """*room* is how many characters of files and diffs it may hold."""
    workspace = planner.workspace
    task = workspace.task(run[step.id].tasks[-1])
    route = route_for(planner, run.flow, step, next(iter(task.roles), ""))
    route = route._replace(gates=tuple(standing(route.gates, task.cleared)))
    if step.name:
        route = route._replace(roles=tuple(role._replace(name=step.name) for role in route.roles))
    parts = [*_instructions(workspace, run, step), *_readings(workspace, run, step, room)]
    parts += _corrections(workspace, run, step)
    statuses = planner.say("statuses")
    extra = load_secrets(workspace.project).redact("\n\n".join(filter(None, [*parts, statuses])))
    cap = MAX_CHARS + len(extra.encode())
    if step.fresh:  # memory and the code map are looked up by the request, which this step is not to see
        checklist = workspace.rules(route.profile).checklist
        return compose(
            route._replace(task=step.title), planner.material(extra)._replace(checklist=checklist), cap
        )
    request = f"\n\n## The whole request\n\n{run.flow.request}" if _is_cut(run, step) else ""
    return planner.brief(route, Reader(sent=keys_of(statuses)), extra + request, cap + len(request.encode()))


def say(workspace: Workspace, piece: str, **values: str) -> str:
    """A fixed sentence of a step's bundle, from session/steps.md."""
    wording = Wording(workspace.project, "steps")
    if wording.problem:
        raise FileError(*wording.problem[:4])
    return fill(wording.pieces[piece], {"conductor": command_name(), **values})


def _is_cut(run: Run, step: Step) -> bool:
    """Whether the bundle's own Task section would not hold the request."""
    return bool(run.flow.request) and (len(run.flow.request) > 400 or run.flow.pipeline or "/" in step.id)


def _instructions(workspace: Workspace, run: Run, step: Step) -> Iterator[str]:
    yield from (f"## Step: {step.title}", step.text, run.flow.rules)
    if step.grant:
        yield say(workspace, "step writes", paths=", ".join(step.grant))
    if step.produces:
        yield say(workspace, "step produces", paths=", ".join(step.produces))
    if step.keeps and (kept := run.kept(step)):
        yield say(workspace, "step keeps", paths=", ".join(kept))
    if step.checks:
        yield say(workspace, "step red" if step.red else "step green", checks=", ".join(step.checks))
    needless = step.answer in ("replies", "rulings") and not run.due(step)
    yield say(workspace, f"answer {'text' if needless else step.answer}")


def _readings(workspace: Workspace, run: Run, step: Step, room: int) -> Iterator[str]:
    for source in run.named(step.reads):
        if run[source.id].result and source.answer != "verdict":
            yield _quoted(f"Result of {source.title}", run[source.id].result)
    left_out, seen = [], set()
    for item in step.reads:
        for title, text in () if run.named([item]) else _material(workspace, run, item):
            if title in seen:
                continue
            seen.add(title)
            if len(text) > room:
                left_out.append(title)
            if room > 0 and text:
                yield _quoted(title, text[:room])
            room -= len(text)
    if left_out:
        yield say(workspace, "step left out", titles=", ".join(left_out[:50]))


def _material(workspace: Workspace, run: Run, item: str) -> Iterator[tuple[str, str]]:
    if base := diff_base(item):
        yield f"Diff against {base}", patch_since(workspace.project, base)
    elif base is not None:
        yield "Diff since this run began", Diff.since(workspace.snapshots, run.tree).patch()
    else:
        root, secrets = workspace.root, load_secrets(workspace.project)
        names = [item] if (root / item).exists() else glob.glob(item, root_dir=root, recursive=True)
        for name in sorted(names, key=_numbers, reverse=True):
            if (path := inside(root, name)) and not secrets.is_secret_file(path):
                try:
                    yield path, read_text(root / path)
                except FileError as error:
                    yield path, f"Not shown: {error.problem.cause}."


def _corrections(workspace: Workspace, run: Run, step: Step) -> Iterator[str]:
    """The findings in play, why the last result was not taken, and what the user has said."""
    sources = {step.id, *(each.id for each in run.named(step.reads))}
    found = run.due(step) or [f for f in run.findings.values() if f.step in sources]
    if found:
        yield _quoted("Findings", "\n".join(map(str, found)))
    progress = run[step.id]
    if progress.feedback:
        yield _quoted("Your last result", progress.result) if progress.result else ""
        yield _quoted("Why it was not taken", "\n".join(progress.feedback))
    tasks = {task for id in sources for task in run[id].tasks}
    answers = (event.data for event in workspace.log.across("approval_answered"))
    if said := [answer["why"] for answer in answers if answer["task"] in tasks and answer["why"]]:
        yield _quoted("What the user said", "\n".join(said))


def _quoted(title: str, text: str) -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`{3,}", text))])
    return f"### {title}\n\n{fence}text\n{text.strip()}\n{fence}"


def _numbers(name: str) -> tuple[list[int], str]:
    """So that v10 sorts after v9."""
    return [int(digits) for digits in re.findall(r"\d+", name)], name
