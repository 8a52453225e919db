"""Change one task's role, mode or profile, or lift a gate."""

import argparse

from conductor_md.cli.governed import add_common, add_repeated, add_signature, describe_task, load, report

GROUP = "decide"


def configure(parser: argparse.ArgumentParser) -> None:
    from conductor_md.governance.decision import GATES

    add_repeated(parser, "--role", "ID", "use this role instead")
    parser.add_argument("--mode", help="plan, ask, execute or review")
    parser.add_argument("--profile", metavar="NAME", help="apply this profile to the task")
    add_repeated(parser, "--gate", "NAME", f"lift a gate for the task ({', '.join(GATES)})")
    add_signature(parser, required=True)
    add_common(parser, task=True)


def run(args: argparse.Namespace) -> int:
    conductor = load(args)
    before = conductor.waiting()
    task = conductor.override(
        roles=args.role,
        mode=args.mode,
        profile=args.profile,
        gates=args.gate,
        task=args.task,
        why=args.why,
        by=args.by,
    )
    lines = [describe_task(task), *(f"Lifted for this task: {gate}" for gate in args.gate)]
    lines += [f"Profile for this task: {task.profile}"] if args.profile else []
    new = [item for item in conductor.waiting() if item.kind == "proposal" and item not in before]
    lines += [f"Proposed: {item.subject}. Add the rule with `{item.command}`." for item in new]
    return report(args, task, "\n".join(lines))
