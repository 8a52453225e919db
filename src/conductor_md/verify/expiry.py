"""Dropping snapshots, edits and the output of checks once they are older than the policy's limit."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from conductor_md.verify.git import NOT_COPIED, SnapshotError
from conductor_md.verify.journal import Journal
from conductor_md.verify.snapshots import Snapshots

HOUR, DAY = 3600, 86400
_KEPT = ("refs/kept/*", "edits/*", "open/*", "../checks/*")
# No process lives that long, so these are what a killed one left.
_SCRATCH = ("scratch/*", "index-*", "objects/pack/tmp_*", "objects/pack/.tmp*", "refs/kept/.*")


def expire(snapshots: Snapshots, keep_days: float) -> None:
    with suppress(OSError, SnapshotError):  # another process may be at it, and the next one tries again
        folder = snapshots.folder
        _drop(folder, _SCRATCH, HOUR)
        _drop(folder, ["../hooks/call-*", "../hooks/asked-*"], 7 * DAY)
        for path in _drop(folder, _KEPT, keep_days * DAY):
            (folder / "ignored" / path.name).unlink(missing_ok=True)
            (folder / "expired").touch()
        _drop(folder, ["collected"], DAY)
        if (folder / "expired").exists() and not (folder / "collected").exists():
            (folder / "collected").touch()
            _collect(snapshots)
            (folder / "expired").unlink()


def _drop(folder: Path, patterns: Iterable[str], seconds: float) -> list[Path]:
    oldest = time.time() - seconds
    old = [path for pattern in patterns for path in folder.glob(pattern) if path.lstat().st_mtime < oldest]
    for path in old:
        path.unlink(missing_ok=True)
    return old


def _collect(snapshots: Snapshots) -> None:
    """Free the content that no snapshot and no recorded edit needs any more."""
    journal = Journal(snapshots)
    entries = [
        entry for record in journal.since(0) for edit in record.edits for entry in (edit.old, edit.new)
    ]
    entries += [entry for span in journal.spans() for entry in span.named.values()]
    blobs = {entry.blob for entry in entries if entry and entry.mode != NOT_COPIED}
    tree = snapshots.run("mktree", "-z", lines=(f"100644 blob {blob}\t{blob}" for blob in blobs))
    (snapshots.folder / "refs/edits").write_bytes(tree)
    snapshots.run("gc", "--quiet", "--prune=1.hour.ago")
