"""Showing what `init` or `uninstall` is about to write."""

from typing import TYPE_CHECKING

from conductor_md.cli.output import style, warn

if TYPE_CHECKING:
    from conductor_md.hosts.guest import Draft


def show_draft(draft: "Draft", *, lines: bool) -> None:
    """Each file that changes, with its changed *lines* or without; and each that is left alone."""
    from difflib import unified_diff

    for change in draft.changes:
        print(style(f"  {change.action:7}{change.path}"))
        old, new = ((text or "").encode(errors="replace").decode().splitlines() for text in change[1:])
        for line in list(unified_diff(old, new, n=0))[2:] if lines else ():
            if not line.startswith("@@"):
                print(style(f"      {line}", "green" if line.startswith("+") else "red"))
    for problem in draft.problems:
        warn(problem)
