"""Commands that list and show roles, and manage the libraries that they come from."""

from argparse import Namespace
from functools import partial

from conductor_md.cli.options import JSON, LIBRARIES, action, actions, command, flag, open_workspace, option
from conductor_md.cli.output import print_json, print_result, print_table, show_progress, style, warn
from conductor_md.conductor import Conductor
from conductor_md.project.errors import ConductorError
from conductor_md.registry.model import Role
from conductor_md.registry.sources import LibraryInfo, add_library, sync_library

_action = partial(action, abbreviations=True)  # as released


@command(
    flag("--workflows", help="list the workflows instead"),
    flag("--json", help="print each one's fingerprint as JSON"),
    *LIBRARIES,
)
def run_roles(args: Namespace) -> int:
    """List the roles, or the workflows."""
    conductor = Conductor(open_workspace(args, show_progress))
    found = conductor.workflows() if args.workflows else conductor.roles()
    for problem in conductor.planner.registry.problems:
        warn(problem)
    if not args.json:
        print_table(["Id", "Description"], [(one.id, one.description) for one in found])
    elif args.workflows:
        print_json(found)
    else:
        print_json([{**role._asdict(), "fallbacks": conductor.fallbacks(role.id)} for role in found])
    return 0


@command(
    option("name", metavar="ID", help="an id, a stem or a display name"),
    option("--step", type=int, metavar="N", help="only this step, as a bundle's outline numbers it"),
    option("--file", metavar="PATH", help="another Markdown file of its library"),
    flag("--json", help="print the fingerprint and the text as JSON"),
    *LIBRARIES,
)
def run_show(args: Namespace) -> int:
    """Print a role or workflow whole, or one step of it."""
    conductor = Conductor(open_workspace(args, show_progress))
    found, text = conductor.find(args.name), conductor.show(args.name, step=args.step, file=args.file)
    fallbacks = conductor.fallbacks(found.id) if isinstance(found, Role) else ()
    if args.json:
        print_json({**found._asdict(), "fallbacks": fallbacks, "text": text})
        return 0
    if args.step is None and not args.file:
        facts = {
            "Division": found.division,
            "Capabilities": ", ".join(found.capabilities) or "none",
            "Tools": "any" if found.tools is None else ", ".join(found.tools) or "none",
            "Fallbacks": ", ".join([*fallbacks, "the user"]),
            "Hash": found.hash[:12],
        }
        print(style(f"{found.name} ({found.id})", "bold"), style(found.description), sep="\n")
        print(*(style(f"{label}: {fact}", "dim") for label, fact in facts.items()), "", sep="\n")
    print(style(text), end="")
    return 0


@command(option("words", nargs="+", metavar="NAME", help="a role, or words to search by"), JSON, *LIBRARIES)
def run_role(args: Namespace) -> int:
    """Load a role for the current task, or search all roles.

    With a role's name it prints that role's checklist and puts it in force. Other words list the closest
    roles.
    """
    loaded = Conductor(open_workspace(args, show_progress)).load_role(" ".join(args.words))
    return print_result(args.json, loaded, loaded.text)


@command(
    actions(
        _action(
            "add",
            "fetch a library for this project and pin its commit",
            option("source", help="agency-agents, gstack, voltagent, a git URL or a folder"),
            option("--name", help="what to call it in ids"),
            option("--commit", metavar="REVISION", help="the commit, tag or branch to pin"),
        ),
        _action(
            "sync",
            "fetch the pinned commits, and fill a checkout's submodules",
            option("names", nargs="*", metavar="NAME", help="only these"),
        ),
        _action("list", "show each library's pin and state", JSON),
        _action("remove", "forget a library and delete its clone", option("name")),
    )
)
def run_library(args: Namespace) -> int:
    """Add, sync, list or remove libraries of roles."""
    conductor = Conductor(open_workspace(args, show_progress))
    if args.action == "sync":
        return _sync(conductor, args.names)
    if args.action == "add":
        added = add_library(conductor.workspace.project, args.source, args.name, args.commit, show_progress)
        ids = [role.id for role in conductor.roles()] + [one.id for one in conductor.workflows()]
        found = sum(id.startswith(f"{added.name}/") for id in ids)
        print(style(f"Added {added.name} ({_state(added)}): {found} roles and workflows."))
    elif args.action == "remove":
        conductor.remove_library(args.name)
        print(style(f"Removed {args.name}."))
    elif args.json:
        print_json(conductor.libraries())
    else:
        print_table(
            ["Name", "State", "Source"],
            [(one.name, _state(one), one.source) for one in conductor.libraries()],
        )
    return 0


def _sync(conductor: Conductor, names: list[str]) -> int:
    # An installed package has no submodules to fill, and nothing is added unasked.
    names = names or [one.name for one in conductor.libraries() if one.added or one.folder.is_dir()]
    if not names:
        print("Nothing to sync. Add a library, as in `conductor library add agency-agents`.")
    code = 0
    for name in names:
        try:
            synced = sync_library(conductor.workspace.project, name, show_progress)
            print(style(f"{name}: {_state(synced)}"))
        except ConductorError as error:
            warn(f"{name}: {error}")
            code = 2
    return code


def _state(library: LibraryInfo) -> str:
    if not library.present:
        return "not fetched" if library.commit else "missing"
    if not library.commit:
        return "read in place"
    pin = f"pinned at {library.commit[:12]}"
    return pin if library.checked_out == library.commit else f"{pin}, but holds something else"
