"""Record a decision, for the next role and later sessions."""

import argparse

from conductor_md.cli.governed import add_common, add_repeated, from_root, load, report

GROUP = "work"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", help="what was decided")
    parser.add_argument("--why", default="", help="the reason")
    add_repeated(parser, "--path", "GLOB", "the files that it bears on")
    add_repeated(parser, "--supersedes", "ID", "an earlier decision that no longer holds")
    add_common(parser)


def run(args: argparse.Namespace) -> int:
    conductor = load(args)
    id = conductor.decide(
        args.text, why=args.why, paths=from_root(conductor, args.path), supersedes=args.supersedes
    )
    return report(args, {"id": id}, f"Recorded decision {id}.")
