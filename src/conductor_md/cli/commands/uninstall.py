"""Take Conductor out of the IDE agents' files.

They are given back as they were, with your later edits. .conductor/ stays unless you pass --purge.
"""

import argparse

from conductor_md.cli.asking import confirmed
from conductor_md.cli.drafts import show_draft
from conductor_md.cli.output import print_json, style

GROUP = "setup"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-y", "--yes", action="store_true", help="ask nothing")
    parser.add_argument(
        "--purge", action="store_true", help="also delete .conductor/, with its rules and logs"
    )
    parser.add_argument("--dry-run", action="store_true", help="show every line it would remove, and stop")
    parser.add_argument("--json", action="store_true", help="print JSON; changes nothing without --yes")


def run(args: argparse.Namespace) -> int:
    from conductor_md.hosts.activation import Activation

    conductor = Activation.load()
    removal = conductor.plan_removal()
    draft, has_home = removal.draft, (conductor.root / ".conductor").is_dir()
    stuck = any(problem.severity == "error" for problem in draft.problems)
    purge = args.purge and has_home and not stuck
    if not args.json:
        show_draft(draft, lines=args.dry_run)
        print(style("  remove .conductor/ and all in it\n" * purge), end="")
    idle = not (draft.changes or purge)
    goes = not args.dry_run and (args.yes or idle or (not args.json and confirmed("Go ahead?")))
    if goes:
        conductor.deactivate(removal, purge=purge)
    if args.json:
        changes = [{"path": change.path, "action": change.action} for change in draft.changes]
        print_json(
            {"changes": changes, "written": goes, "purged": goes and purge, "problems": draft.problems}
        )
    elif goes and stuck:
        print("Mend the files that were left alone, and run this again.")
    elif goes:
        kept = " .conductor/ is kept; --purge deletes it." * (has_home and not purge)
        print(("Nothing to remove." if idle else "Conductor is uninstalled.") + kept)
    return int(stuck or not (goes or args.dry_run))
