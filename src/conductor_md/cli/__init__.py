"""The command line: parse, call, print. Each module in `commands/` is one command."""

import io
import os
import sys
from collections.abc import Sequence

from conductor_md.project.errors import ConductorError


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code: 2 for a mistake the user can mend."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and argv is None:
            stream.reconfigure(encoding="utf-8-sig" if stream is sys.stdin else "utf-8", errors="replace")
    if arguments[:1] == ["hook"] and len(arguments) > 1 and not arguments[1].startswith("-"):
        # Runs before every tool call, so it skips argparse.
        from conductor_md.hosts.hook import main as hook

        return hook(arguments[1:])
    from conductor_md.cli.dispatch import dispatch

    try:
        code = dispatch(arguments)
        sys.stdout.flush()
        return code
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ConductorError, OSError) as error:
        from conductor_md.cli.output import warn

        warn(error)
        return 2
    except KeyboardInterrupt:
        return 130
