"""Set Conductor up in this project and its IDE agents.

It reads the repository, shows what it will write, and asks. A second run adds only what is missing.
"""

import argparse
import sys
from typing import TYPE_CHECKING

from conductor_md.cli.asking import confirmed
from conductor_md.cli.drafts import show_draft
from conductor_md.cli.output import print_json, style, warn
from conductor_md.project.errors import ConductorError

if TYPE_CHECKING:
    from collections.abc import Callable

    from conductor_md.hosts.activation import Activation
    from conductor_md.hosts.table import Host

GROUP = "setup"


def configure(parser: argparse.ArgumentParser) -> None:
    from conductor_md.hosts.table import HOSTS

    parser.add_argument("-y", "--yes", action="store_true", help="ask nothing")
    hosts = f"{', '.join(HOSTS)}; default: those in use"
    parser.add_argument("--host", action="append", default=[], metavar="NAME", help=hosts)
    parser.add_argument("--profile", metavar="NAME", help="the budget is enforced once one is chosen")
    parser.add_argument("--domain", metavar="NAME", help="adds its checklist and sensitive subjects")
    parser.add_argument("--scenario", metavar="NAME", help="favours some roles")
    parser.add_argument("--fetch", action="store_true", help="fetch the role and workflow libraries")
    parser.add_argument("--dry-run", action="store_true", help="show every line it would write, and stop")
    parser.add_argument("--json", action="store_true", help="print JSON; writes nothing without --yes")


def run(args: argparse.Namespace) -> int:
    from conductor_md.hosts.activation import Activation

    conductor = Activation.load(progress=warn)
    asks = sys.stdin.isatty() and not (args.yes or args.json or args.dry_run)
    with conductor.leaving_no_trace():
        hosts, choices = _choose(conductor, args, asks=asks)
        draft = conductor.plan(hosts, choices)
    if not args.json:
        print(style(f"Conductor for {', '.join(host.title for host in hosts)} in {conductor.root}", "bold"))
        show_draft(draft, lines=args.dry_run)
    goes = not args.dry_run and (
        args.yes or not draft.changes or (not args.json and confirmed("Write these?"))
    )
    notes = []
    if goes:
        conductor.activate(draft)
        notes = _finish(Activation.load(conductor.root, progress=warn), fetch=args.fetch, asks=asks)
        notes += [f"{host.title}: {host.next_step}." for host in hosts if draft.changes]
    if args.json:
        changes = [{"path": change.path, "action": change.action} for change in draft.changes]
        names = [host.name for host in hosts]
        print_json(
            {"hosts": names, "changes": changes, "written": goes, "problems": draft.problems, "notes": notes}
        )
    elif goes:
        done = "Conductor is set up. Commit these files." if draft.changes else "Nothing to change."
        print(
            style(done, "green"), *map(style, notes), "`conductor doctor` shows what is in force.", sep="\n"
        )
    return int(not goes and not args.dry_run)


def _choose(
    conductor: "Activation", args: argparse.Namespace, *, asks: bool
) -> tuple[list["Host"], dict[str, str]]:
    from conductor_md.hosts.activation import CHOICES
    from conductor_md.hosts.install import named_hosts

    choices = {kind: conductor.option(kind, name) for kind in CHOICES if (name := getattr(args, kind))}
    hosts = named_hosts(args.host) or conductor.usual_hosts()
    if asks and not (conductor.root / ".conductor/settings.md").exists():
        hosts = hosts if args.host else _ask_hosts(hosts)
        choices = {kind: choices.get(kind) or _ask_choice(conductor, kind) for kind in CHOICES}
    return hosts, choices


def _finish(conductor: "Activation", *, fetch: bool, asks: bool) -> list[str]:
    """Libraries, checks and caches. None of them can fail the setup; returns what is left to do."""
    notes = []
    try:
        absent = [library.name for library in conductor.libraries() if not library.present]
        if absent and not (fetch or (asks and confirmed(f"Fetch {' and '.join(absent)} with git?"))):
            notes.append(f"The built-in roles work alone; `conductor init --fetch` adds {', '.join(absent)}.")
            absent = []
        for name in absent:
            try:
                conductor.fetch(name)
            except ConductorError as error:
                notes.append(f"{name} was not fetched: {error}")
        new = [item for item in conductor.runnables() if not item.trusted and not item.problem]
        if new and asks:
            from conductor_md.cli.commands.trust import run as review

            review(argparse.Namespace(yes=False, revoke=False, json=False))
        elif new:
            notes.append("The project's checks run once you have accepted them with `conductor trust`.")
        conductor.warm()
    except ConductorError as error:
        notes.append(f"Mend this: {error}")
    return notes


def _ask_hosts(usual: list["Host"]) -> list["Host"]:
    from conductor_md.hosts.install import named_hosts
    from conductor_md.hosts.table import HOSTS

    default = ", ".join(host.name for host in usual)
    answer = _ask("hosts", list(HOSTS), default, lambda text: named_hosts([text]))
    return named_hosts([answer]) or usual


def _ask_choice(conductor: "Activation", kind: str) -> str:
    default = conductor.status().profile if kind == "profile" else "none"
    return conductor.option(
        kind, _ask(kind, conductor.options(kind), default, lambda text: conductor.option(kind, text))
    )


def _ask(subject: str, options: list[str], default: str, check: "Callable[[str], object]") -> str:
    while True:
        try:
            answer = (
                input(style(f"{subject.capitalize()} ({', '.join(options)}) [{default}]: ")).strip()
                or default
            )
            check(answer)
            return answer
        except EOFError:
            raise ConductorError("nothing was done: the question got no answer") from None
        except ConductorError as error:
            warn(error)
