"""The public object. It holds no logic: each method hands over to a use case."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Self, cast

from conductor_md import records
from conductor_md.bundle.compose import Reader
from conductor_md.bundle.route import Bundle, Route
from conductor_md.bundle.steps import whole_text
from conductor_md.context.codemap.search import MappedFile
from conductor_md.governance.decision import Decision
from conductor_md.planning import MAX_CHARS, Planner
from conductor_md.planning.codemap import map_files
from conductor_md.project.errors import ConductorError, Problem
from conductor_md.project.values import Several, several
from conductor_md.records import Cost, Session
from conductor_md.registry import sources
from conductor_md.registry.fallbacks import Fallbacks
from conductor_md.registry.model import Role, Workflow
from conductor_md.registry.sources import LibraryInfo
from conductor_md.report import session_page
from conductor_md.routing.selection import Request, Standing
from conductor_md.session.events import Event
from conductor_md.session.state import Spend, Task
from conductor_md.tasks import actions, approvals, evidence, lifecycle, notes
from conductor_md.tasks import roles as task_roles
from conductor_md.tasks.approvals import Waiting
from conductor_md.tasks.checkpoints import task_resumes
from conductor_md.tasks.finish import Outcome, finish
from conductor_md.tasks.lifecycle import Started
from conductor_md.tasks.roles import Loaded
from conductor_md.tasks.status import Status, status
from conductor_md.tasks.undo import Rollback, plan_rollback, rollback
from conductor_md.tuning import teaching
from conductor_md.tuning.cases import Trial, evaluate
from conductor_md.tuning.lint import lint
from conductor_md.usage.meter import meter
from conductor_md.verify import runnable
from conductor_md.verify.runnable import Runnable
from conductor_md.verify.verdict import Verdict
from conductor_md.workspace import Workspace


class Conductor:
    """One project's router, gates and records. Start with `Conductor.load(path)`.

    Where a method takes a list of paths or names, a lone string or path is a list of one.
    `workspace` and `planner` are for Conductor's own packages, and may change in any release.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.planner = workspace, Planner(workspace)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str] = ".",
        *,
        libraries: Several = (),
        builtin: bool = True,
        semantic: bool = False,
        session: str | None = None,
        progress: Callable[[str], None] | None = None,
    ) -> Self:
        """Open the project that holds *path*; it need not be set up.

        Roles and settings are read when first needed and then kept, so load again to see edits to
        them. *session* names the session to act in; the default is the latest. *progress* is told
        about slow work, such as building an index.
        """
        options = {"builtin": builtin, "semantic": semantic, "session": session, "progress": progress}
        return cls(Workspace.open(path, libraries=several(libraries), **options))

    @property
    def root(self) -> Path:
        """The project's root folder."""
        return self.workspace.root

    # Route

    def route(
        self,
        task: str,
        *,
        paths: Several = (),
        roles: Several = (),
        mode: str | None = None,
        workflow: str | None = None,
        profile: str | None = None,
        strict: bool = True,
    ) -> Route:
        """The mode, roles, workflow and gates for *task*.

        *paths* are files that it concerns, from the project's root. *roles*, *mode*, *workflow* and
        *profile* are the user's own choices. A mistake in ROUTING.md is an error, or without *strict*
        a note, and the other rules apply.
        """
        request = Request(task, several(paths), several(roles), mode, workflow)
        return self.planner.route(request, profile, strict=strict)

    def bundle(
        self,
        task: str | Route,
        *,
        paths: Several = (),
        roles: Several = (),
        mode: str | None = None,
        workflow: str | None = None,
        profile: str | None = None,
        max_chars: int = MAX_CHARS,
        known_roles: Several = (),
        extra: str = "",
    ) -> Bundle:
        """The prompt for a task, or for a route already made, in at most *max_chars* characters and bytes.

        It holds what a chat would put in force, which may be no role. The instructions of *known_roles* are
        not sent again. *extra* is Markdown to include whole.
        """
        if isinstance(task, str):
            task = self.route(task, paths=paths, roles=roles, mode=mode, workflow=workflow, profile=profile)
        return self.planner.bundle(task, Reader(several(known_roles)), extra, max_chars)

    def explain(self, task: str, *, paths: Several = (), profile: str | None = None) -> tuple[Standing, ...]:
        """The five roles that rank best for *task*, before any rule, each with its evidence."""
        return self.planner.router(profile).standings(Request(task, several(paths)))

    # Look up

    def roles(self) -> tuple[Role, ...]:
        """The roles that tasks can be routed to, by id. Those that another has replaced are left out."""
        return cast(tuple[Role, ...], self.planner.registry.roles.values())

    def workflows(self) -> tuple[Workflow, ...]:
        """The workflows, by id."""
        return cast(tuple[Workflow, ...], self.planner.registry.workflows.values())

    def find(self, name: str) -> Role | Workflow:
        """The role, or else the workflow, with this id, stem or display name."""
        return self.planner.registry.find(name).value

    def fallbacks(self, role: str) -> tuple[str, ...]:
        """The ids that take over, in turn, when *role* fails. After the last, the user does."""
        return Fallbacks(self.planner.registry).chain(self.planner.registry.roles.get(role))

    def show(self, name: str, *, step: int | None = None, file: str | None = None) -> str:
        """The instructions of a role or workflow, one *step* of them, or another *file* of its library.

        The text is adapted as it is in a bundle, but never trimmed.
        """
        return whole_text(self.workspace.project, self.planner.registry.find(name), step, file)

    def map(self, task: str = "", *, paths: Several = (), limit: int = 5) -> list[MappedFile]:
        """Bring the code map up to date; describe *paths*, then the *limit* files that best fit *task*."""
        return map_files(self.workspace, task, paths=several(paths), limit=limit)

    # Tune

    def lint(self) -> tuple[Problem, ...]:
        """Every mistake in the roles, cards, rules, context files, policy and checks."""
        return lint(self.planner)

    def teach(self, task: str, roles: Several) -> Path:
        """Send tasks like *task* to *roles*, or to "none", from now on. Returns the file that says so."""
        return teaching.teach(self.planner, task, several(roles))

    def evaluate(
        self, cases: str | os.PathLike[str] | None = None, *, since: str = "HEAD"
    ) -> tuple[Trial, ...]:
        """Route a team's *cases*, with today's ROUTING.md and with that of the commit *since*."""
        return evaluate(self.planner, cases, since=since)

    def scaffold(self, name: str, description: str = "") -> Path:
        """Scaffold a role in .conductor/roles/ and return its file. An existing one is never overwritten."""
        return teaching.scaffold(self.planner, name, description)

    def cards_prompt(self, library: str | None = None) -> tuple[str, Path] | None:
        """A prompt for writing cards for the next roles that have none, and the file that they belong in."""
        return teaching.cards_prompt(self.planner, library)

    def check_cards(self, library: str | None = None) -> tuple[Problem, ...]:
        """What is wrong with the project's cards. Thin cards, and roles that have none, are warnings."""
        return teaching.check_cards(self.planner, library)

    # Libraries

    def libraries(self) -> tuple[LibraryInfo, ...]:
        """The libraries that the project added, and the kit's submodules."""
        return tuple(sources.list_libraries(self.workspace.project))

    def add_library(self, source: str, *, name: str | None = None, commit: str | None = None) -> LibraryInfo:
        """Add a known name, git URL or folder to the project, pinned to *commit* or to what it is now."""
        self.planner.reload()
        return sources.add_library(
            self.workspace.project, source, name, commit, self.workspace.options.progress
        )

    def sync_library(self, name: str) -> LibraryInfo:
        """Fetch a library at its pinned commit."""
        self.planner.reload()
        return sources.sync_library(self.workspace.project, name, self.workspace.options.progress)

    def remove_library(self, name: str) -> None:
        """Forget a library, and delete its clone."""
        self.planner.reload()
        sources.remove_library(self.workspace.project, name)

    # Do a task

    def start(
        self,
        task: str | Route,
        *,
        roles: Several = (),
        mode: str | None = None,
        paths: Several = (),
        writable: Several = (),
        criteria: Several = (),
        parent: str | None = None,
        call: str | None = None,
        checkpoint: bool = True,
    ) -> Started:
        """Route *task* unless it is a `Route`, record it with its grant, and make it the current task.

        *writable* globs limit what it may write, and *criteria* say when it is done. A subtask gets no more
        authority than its *parent*. *call* names the host's event, so that one that fires twice counts once.
        Without *checkpoint*, `gate` takes it before the first change.
        """
        return lifecycle.start(
            self.planner,
            task,
            roles=several(roles),
            mode=mode,
            paths=several(paths),
            writable=several(writable),
            criteria=several(criteria),
            parent=parent,
            call=call,
            checkpoint=checkpoint,
        )

    def load_role(self, words: str) -> Loaded:
        """Put the role that *words* name in force for the current task, and give its checklist.

        If they name none, list the roles that fit them best. A role that the user, a rule or a lesson
        decided on stays.
        """
        return task_roles.load_role(self.planner, words)

    def gate(
        self,
        command: str | None = None,
        *,
        writes: Several = (),
        cwd: str | os.PathLike[str] | None = None,
        task: str | None = None,
        call: str | None = None,
        dry_run: bool = False,
        text: str = "",
    ) -> Decision:
        """Decide whether the agent may run a shell *command*, or write the paths *writes*.

        Paths are relative to *cwd* (default: the root) and *task* defaults to the current one. An action
        that is stopped waits as `Decision.request`; once approved, it is allowed one time. *call* names
        the tool call, so that an event that fires twice gets the same answer. A *dry_run* records nothing.
        *text* is what would be written, which helps to tell sensitive work.
        """
        return actions.gate(
            self.workspace,
            command,
            writes=several(writes),
            cwd=cwd,
            task=task,
            call=call,
            dry_run=dry_run,
            text=text,
        )

    def answer(
        self, *, need: str, risk: str, owner: str, approver: str = "", task: str | None = None
    ) -> Decision:
        """Answer the three questions for a task. If an *approver* is needed, they go to the user."""
        return actions.answer(self.workspace, need=need, risk=risk, owner=owner, approver=approver, task=task)

    def decide(self, text: str, *, why: str = "", paths: Several = (), supersedes: Several = ()) -> str:
        """Record a decision and return its id. The decisions that it *supersedes* are no longer recalled."""
        return notes.decide(
            self.workspace, text, why=why, paths=several(paths), supersedes=several(supersedes)
        )

    def note(
        self,
        title: str,
        body: str,
        *,
        kind: str = "decision",
        paths: Several = (),
        roles: Several = (),
        supersedes: Several = (),
    ) -> Path:
        """Write a "decision" record or "design" note to .conductor/decisions/, and return its path.

        Memory offers it to later tasks that share its words, *paths* (globs) or *roles*, and stops
        offering the records and logged decisions that it *supersedes*.
        """
        return notes.note(
            self.planner,
            title,
            body,
            kind=kind,
            paths=several(paths),
            roles=several(roles),
            supersedes=several(supersedes),
        )

    def propose(self, text: str, *, file: str = "insights", section: str = "Notes") -> str:
        """Propose *text* for the knowledge *file* in business/; returns the id for the user to accept."""
        return notes.propose_knowledge(self.workspace, text, file=file, section=section)

    def hand_off(
        self,
        to: str,
        *,
        state: str,
        files: Several,
        constraints: Several,
        criteria: Several,
        task: str | None = None,
    ) -> Task:
        """Pass a task to the role *to*. Its *criteria* are added to the task's; *files* must exist."""
        return task_roles.hand_off(
            self.planner,
            to,
            state=state,
            files=several(files),
            constraints=several(constraints),
            criteria=several(criteria),
            task=task,
        )

    def resume(self, task: str | None = None) -> Status:
        """Make *task* the current one, reopening it if it has ended. The default is the latest open task."""
        task_resumes(self.workspace, lifecycle.resume(self.workspace, task))
        return self.status()

    def verify(self, task: str | None = None, *, cheap: bool = False, checks: Several = ()) -> Verdict:
        """Check the work of *task* (default: the current one, else all uncommitted work) and record it.

        With *cheap*, the costlier checks are skipped. With *checks*, only those are run, whether or
        not anything changed, and any failure counts, old or new. Checks run in a copy of the project.
        """
        return evidence.verify(self.workspace, task, cheap=cheap, checks=several(checks))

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
        return finish(self.workspace, status, summary=summary, task=task, cheap=cheap, call=call)

    # Decide, as the user

    def waiting(self) -> list[Waiting]:
        """All that waits for the user, in any session, oldest first."""
        return approvals.waiting(self.workspace)

    def approve(self, id: str | None = None, *, why: str = "", by: str | None = None) -> Waiting:
        """Approve a request; *id* may be left out when only one waits. *by* defaults to the login."""
        return approvals.approve(self.workspace, id, why=why, by=by)

    def deny(self, id: str | None = None, *, why: str = "", by: str | None = None) -> Waiting:
        """Refuse a request or a proposal. The agent is told *why* if it tries again."""
        return approvals.deny(self.workspace, id, why=why, by=by)

    def accept(self, id: str, *, why: str = "", by: str | None = None) -> Waiting:
        """Carry out a proposal: add a routing rule or knowledge, or widen a task's grant."""
        return notes.accept(self.workspace, id, why=why, by=by)

    def override(
        self,
        *,
        why: str,
        roles: Several = (),
        mode: str | None = None,
        profile: str | None = None,
        gates: Several = (),
        task: str | None = None,
        by: str | None = None,
    ) -> Task:
        """Change the roles, mode or profile of one task (default: the current), or lift *gates* for it."""
        return task_roles.override(
            self.planner,
            why=why,
            roles=several(roles),
            mode=mode,
            profile=profile,
            gates=several(gates),
            task=task,
            by=by,
        )

    def open_incident(self, title: str, *, severity: str = "P1") -> str:
        """Record an incident and return its id. Until it is resolved, a P0 halts other work everywhere."""
        return approvals.open_incident(self.workspace, title, severity=severity)

    def resolve_incident(self, id: str, *, why: str = "", by: str | None = None) -> Waiting:
        """Close an incident."""
        return approvals.resolve_incident(self.workspace, id, why=why, by=by)

    def runnables(self) -> list[Runnable]:
        """The commands and files under `.conductor/` that run only once this user has accepted them."""
        return runnable.runnables(self.workspace.project, self.workspace.check_policy)

    def trust(self, shown: Runnable | Iterable[Runnable], *, revoke: bool = False) -> None:
        """Accept exactly what the user was *shown*, or take the acceptance back."""
        items = [shown] if isinstance(shown, Runnable | str | os.PathLike) else list(shown)
        if not all(isinstance(item, Runnable) for item in items):
            raise ConductorError("`trust` takes what `runnables` returned, not commands or paths")
        runnable.accept(self.workspace.project, items, revoke=revoke)

    def waive(self, check: str, *, why: str, task: str | None = None, by: str | None = None) -> Task:
        """Let one task (default: the current) end although *check* fails. It ends DONE_WITH_CONCERNS."""
        return approvals.waive(self.workspace, check, why=why, task=task, by=by)

    def plan_rollback(
        self, task: str | None = None, *, undo: bool = False, overwrite: bool = False
    ) -> Rollback:
        """What it takes to undo the changes that *task* made itself; it changes nothing.

        The default is the session's last task that changed files. With *undo*, the last rollback is reversed.
        With *overwrite*, a file goes back even if that takes someone else's later edit with it.
        """
        return plan_rollback(self.workspace, task, undo, overwrite)

    def rollback(self, plan: Rollback) -> None:
        """Carry out *plan*, unless the files have changed since it was made."""
        rollback(self.workspace, plan)

    # Records

    def status(self) -> Status:
        """Where the session stands: what an agent needs after a restart, and a user at a glance."""
        return status(self.workspace)

    def events(self, *types: str, last: int | None = None) -> list[Event]:
        """The session's events of *types* (default: all), oldest first; or only the *last* few."""
        return records.events(self.workspace, *types, last=last)

    def verify_log(self) -> list[Problem]:
        """What breaks the hash chain of the named session, or by default of any session."""
        return records.verify_log(self.workspace)

    def cost(self, *, since: str | None = None) -> Cost:
        """Spend by day, role and model: of the session named in `load`, or else of all, archived ones too.

        *since* is the first day that counts, as YYYY-MM-DD in UTC.
        """
        return records.cost(self.workspace, since=since)

    def record_usage(self, host: str, transcript: str | os.PathLike[str]) -> Spend:
        """Count what is new in a host's usage log, and return the session's spend so far.

        "claude", "codex", "gemini" and "copilot" keep such a log. For another host, or a
        *transcript* that does not exist yet, nothing is counted.
        """
        meter(self.workspace.log, host, transcript)
        return self.workspace.log.spend()

    def report(self) -> str:
        """The session as one self-contained HTML page: tasks, routes, spend, gates and approvals."""
        return session_page(self.workspace)

    def sessions(self) -> list[Session]:
        """Every session; the one used last comes last."""
        return records.sessions(self.workspace)

    def start_session(self, *, host: str | None = None) -> str:
        """Begin a new session and act in it. A session that was named in `load` is begun or reopened."""
        return self.workspace.start_session(host=host)

    def end_session(self) -> str:
        """End the session. Its open tasks can be resumed in another."""
        return records.end_session(self.workspace)

    def archive_sessions(self, *, days: float = 30) -> list[str]:
        """Move the logs that were last used over *days* ago to `archive/`. What they hold still counts."""
        return records.archive_sessions(self.workspace, days=days)
