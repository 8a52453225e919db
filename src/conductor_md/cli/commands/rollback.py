"""Put the files back as they were before a task.

It shows what it will do and asks first. Your branch, index and stash are left alone.
"""

import argparse

from conductor_md.cli.asking import confirmed
from conductor_md.cli.output import print_json, style

GROUP = "decide"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--task", metavar="ID", help="default: the task with the newest checkpoint")
    parser.add_argument("--undo", action="store_true", help="reverse the last rollback")
    answer = parser.add_mutually_exclusive_group()
    answer.add_argument("--yes", action="store_true", help="do not ask")
    answer.add_argument("--dry-run", action="store_true", help="only show what it would do")
    parser.add_argument("--json", action="store_true", help="print JSON; changes nothing without --yes")


def run(args: argparse.Namespace) -> int:
    from conductor_md.conductor.checkpoints import Checkpoints

    conductor = Checkpoints.load()
    plan = conductor.plan_rollback(args.task, undo=args.undo)
    needed = bool(plan.restored or plan.removed)
    if not args.json:
        text = " ".join(conductor._task(plan.task).text.split())[:60]
        print(style(f"Back to before {'the rollback of ' * plan.undo}task {plan.task} ({text}):", "bold"))
        for verb, paths in (("restore", plan.restored), ("remove", plan.removed), ("leave", plan.kept)):
            for path in paths:
                print(
                    style(
                        f"  {verb:8}{path}"
                        + "  (no copy of it, or of what is in its place)" * (verb == "leave")
                    )
                )
        print(
            "Every edit to these since then goes, yours too." if needed else "There is nothing to put back."
        )
    done = needed and not args.dry_run and (args.yes or (not args.json and confirmed("Go ahead?")))
    if done:
        conductor.rollback(plan)
    if args.json:
        print_json({**plan._asdict(), "done": done})
    elif done:
        print("Done. `conductor rollback --undo` reverses it.")
    return int(needed and not (done or args.dry_run))
