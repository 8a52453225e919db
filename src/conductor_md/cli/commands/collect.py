"""Turn a conversation into the next requirement file."""

import argparse
import sys
from pathlib import Path

from conductor_md.cli.runs import add_executor, load, show
from conductor_md.project.files import read_text

GROUP = "workflows"
MAX_BYTES = 50_000_000


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="where the requirements are")
    parser.add_argument(
        "file", nargs="?", help="text or a JSONL transcript; - reads stdin; default: the IDE's chat"
    )
    add_executor(parser)


def run(args: argparse.Namespace) -> int:
    from conductor_md.runner.relay import collect

    text = (
        sys.stdin.read(MAX_BYTES) if args.file == "-" else args.file and read_text(Path(args.file), MAX_BYTES)
    )
    return show(collect(load(), args.folder, text, args.executor or "ide"), args.json)
