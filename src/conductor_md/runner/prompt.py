"""A step's bundle: its role, its instructions, what it may read, and the form of its result."""

import glob
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from conductor_md.bundle.compose import Reader, compose, keys_of
from conductor_md.conductor.routing import MAX_CHARS
from conductor_md.governance.decision import standing
from conductor_md.project.errors import FileError
from conductor_md.project.files import read_text
from conductor_md.project.paths import inside
from conductor_md.project.secrets import load_secrets
from conductor_md.runner.casting import route_for
from conductor_md.runner.fields import diff_base
from conductor_md.runner.model import Step
from conductor_md.runner.state import Run
from conductor_md.runner.wording import say
from conductor_md.runner.worktree import patch_since

if TYPE_CHECKING:
    from conductor_md.conductor.api import Conductor


def prompt_for(conductor: "Conductor", run: Run, step: Step, room: int) -> str:
    """*room* is how many characters of files and diffs it may hold."""
    task = conductor._task(run[step.id].tasks[-1])
    route = route_for(conductor, run.flow, step, next(iter(task.roles), ""))
    route = route._replace(gates=tuple(standing(route.gates, task.cleared)))
    if step.name:
        route = route._replace(roles=tuple(role._replace(name=step.name) for role in route.roles))
    parts = [*_instructions(conductor, run, step), *_readings(conductor, run, step, room)]
    parts += _corrections(conductor, run, step)
    statuses = conductor._say("statuses")
    extra = load_secrets(conductor._project).redact("\n\n".join(filter(None, [*parts, statuses])))
    cap = MAX_CHARS + len(extra.encode())
    if step.fresh:  # memory and the code map are looked up by the request, which this step is not to see
        checklist = conductor._rules(route.profile).checklist
        return compose(
            route._replace(task=step.title), conductor._material(extra)._replace(checklist=checklist), cap
        )
    request = f"\n\n## The whole request\n\n{run.flow.request}" if _is_cut(run, step) else ""
    return conductor._brief(
        route, Reader(sent=keys_of(statuses)), extra + request, cap + len(request.encode())
    )


def _is_cut(run: Run, step: Step) -> bool:
    """Whether the bundle's own Task section would not hold the request."""
    return bool(run.flow.request) and (len(run.flow.request) > 400 or run.flow.pipeline or "/" in step.id)


def _instructions(conductor: "Conductor", run: Run, step: Step) -> Iterator[str]:
    yield from (f"## Step: {step.title}", step.text, run.flow.rules)
    if step.grant:
        yield say(conductor, "step writes", paths=", ".join(step.grant))
    if step.produces:
        yield say(conductor, "step produces", paths=", ".join(step.produces))
    if step.keeps and (kept := run.kept(step)):
        yield say(conductor, "step keeps", paths=", ".join(kept))
    if step.checks:
        yield say(conductor, "step red" if step.red else "step green", checks=", ".join(step.checks))
    needless = step.answer in ("replies", "rulings") and not run.due(step)
    yield say(conductor, f"answer {'text' if needless else step.answer}")


def _readings(conductor: "Conductor", run: Run, step: Step, room: int) -> Iterator[str]:
    for source in run.named(step.reads):
        if run[source.id].result and source.answer != "verdict":
            yield _quoted(f"Result of {source.title}", run[source.id].result)
    left_out, seen = [], set()
    for item in step.reads:
        for title, text in () if run.named([item]) else _material(conductor, run, item):
            if title in seen:
                continue
            seen.add(title)
            if len(text) > room:
                left_out.append(title)
            if room > 0 and text:
                yield _quoted(title, text[:room])
            room -= len(text)
    if left_out:
        yield say(conductor, "step left out", titles=", ".join(left_out[:50]))


def _material(conductor: "Conductor", run: Run, item: str) -> Iterator[tuple[str, str]]:
    if base := diff_base(item):
        yield f"Diff against {base}", patch_since(conductor._project, base)
    elif base is not None:
        yield "Diff since this run began", conductor._diff(run.tree).patch()
    else:
        root, secrets = conductor.root, load_secrets(conductor._project)
        names = [item] if (root / item).exists() else glob.glob(item, root_dir=root, recursive=True)
        for name in sorted(names, key=_numbers, reverse=True):
            if (path := inside(root, name)) and not secrets.is_secret_file(path):
                try:
                    yield path, read_text(root / path)
                except FileError as error:
                    yield path, f"Not shown: {error.problem.cause}."


def _corrections(conductor: "Conductor", run: Run, step: Step) -> Iterator[str]:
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
    answers = (event.data for event in conductor._log.across("approval_answered"))
    if said := [answer["why"] for answer in answers if answer["task"] in tasks and answer["why"]]:
        yield _quoted("What the user said", "\n".join(said))


def _quoted(title: str, text: str) -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`{3,}", text))])
    return f"### {title}\n\n{fence}text\n{text.strip()}\n{fence}"


def _numbers(name: str) -> tuple[list[int], str]:
    """So that v10 sorts after v9."""
    return [int(digits) for digits in re.findall(r"\d+", name)], name
