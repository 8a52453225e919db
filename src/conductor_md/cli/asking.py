"""Asking the user at a terminal."""

import sys

from conductor_md.cli.output import warn


def confirmed(question: str) -> bool:
    """Whether the user says yes. With no terminal there is nobody to ask, and the answer is no."""
    if not sys.stdin.isatty():
        sys.stdout.flush()
        warn("nothing was done: answer in a terminal, or pass --yes")
        return False
    try:
        return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
