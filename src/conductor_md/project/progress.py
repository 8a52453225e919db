"""Signs of life during a long step."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

SECONDS = 3.0


@contextmanager
def ticking(progress: Callable[[str], None] | None, doing: str, *, at_once: bool = True) -> Iterator[None]:
    """Tell *progress* what one is *doing*, and repeat it with the time spent, at growing intervals."""
    if progress is None:
        yield
        return
    began, done = time.monotonic(), threading.Event()

    def tick() -> None:
        while not done.wait(min(SECONDS + (time.monotonic() - began) / 4, 5 * SECONDS)):
            progress(f"{doing}: {time.monotonic() - began:.0f} s so far")

    if at_once:
        progress(doing)
    (ticker := threading.Thread(target=tick, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        ticker.join()
