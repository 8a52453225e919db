"""Review and accept what .conductor/ may run.

Check commands, promptfoo files, Python tools and executor commands run only once you have accepted
them. The acceptance is kept outside the repository, and an edit to any of them ends it.
"""

import argparse

from conductor_md.cli.asking import confirmed
from conductor_md.cli.output import print_json, style

GROUP = "decide"


def configure(parser: argparse.ArgumentParser) -> None:
    answer = parser.add_mutually_exclusive_group()
    answer.add_argument("--yes", action="store_true", help="accept all without asking")
    answer.add_argument("--revoke", action="store_true", help="take back what you accepted")
    parser.add_argument("--json", action="store_true", help="print JSON; accepts nothing without --yes")


def run(args: argparse.Namespace) -> int:
    from conductor_md.conductor.verifying import Verifying
    from conductor_md.project.errors import FileError

    conductor = Verifying.load()
    if (problem := conductor._check_policy.problem) and not args.revoke:
        raise FileError(*problem[:4])
    shown = conductor.runnables()
    if args.revoke:
        conductor.trust(shown, revoke=True)
    elif not args.json:
        for item in shown:
            state = "accepted" if item.trusted else "refused" if item.problem else "NEW"
            print(style(f"{state:9}{item.kind}, {visible(item.source)}", "dim" if item.trusted else "bold"))
            if not item.trusted or "\n" not in item.text:
                for line in (item.problem or item.text).removesuffix("\n").split("\n"):
                    print(" " * 9 + "| " + visible(line.removesuffix("\r")))
    new = [item for item in shown if not (item.trusted or item.problem or args.revoke)]
    if new and (
        args.yes or (not args.json and confirmed("Let these run on this machine, with your rights?"))
    ):
        conductor.trust(new)
    now = conductor.runnables()
    accepted = sum(item.trusted for item in now)
    if args.json:
        print_json(now)
    else:
        print(f"{accepted} of {len(now)} accepted." if now else "Nothing under .conductor/ can run.")
    return int(accepted < len(now) and not args.revoke)


def visible(text: str) -> str:
    """*text* with the characters that could hide a part of it spelt out."""
    return "".join(char if char.isprintable() or char == "\t" else ascii(char)[1:-1] for char in text)
