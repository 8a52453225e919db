"""Find the files a task touches, and what depends on them.

Updates the code map first. With no task and no --path, it only does that.
"""

import argparse
import os

from conductor_md.cli.output import print_json, style, warn

GROUP = "work"
_SHOWN = 5


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", nargs="?", default="", help="a task, a symbol or a few words")
    parser.add_argument("--path", action="append", default=[], metavar="FILE", help="describe FILE in full")
    parser.add_argument("--limit", type=int, default=5, metavar="N", help="name N files (default: 5)")
    parser.add_argument("--semantic", action="store_true", help="also search by meaning")
    parser.add_argument("--json", action="store_true", help="print JSON, with every list in full")


def run(args: argparse.Namespace) -> int:
    from conductor_md.conductor.knowing import Knowing
    from conductor_md.context.codemap.search import summary

    conductor = Knowing.load(semantic=args.semantic, progress=warn)
    # A path may be given from here or, as the map prints it, from the root.
    paths = [os.path.abspath(path) if os.path.exists(path) else path for path in args.path]
    files = conductor.map(args.task, paths=paths, limit=args.limit)
    if args.json:
        print_json({"files": files})
    elif not files:
        print("No file matches; try other words." if args.task else "The code map is up to date.")
    else:
        for place, file in enumerate(files):
            print(style(file.path, "bold"))
            for line in summary(file, 10_000 if place < len(paths) else _SHOWN):
                print(f"  {style(line)}")
    return 0
