"""A progress bar that appears only in a terminal, and only once a run is taking a while."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.1


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    due = time.monotonic() + _QUIET_SECONDS
    draw: Callable[[int, int], None] | None = None

    def report(done: int, total: int) -> None:
        nonlocal due, draw
        if time.monotonic() >= due:
            draw = draw or _start(stack)
            draw(done, total)
            due = time.monotonic() + _REDRAW_SECONDS

    with ExitStack() as stack:
        yield report if sys.stderr.isatty() else None


def _start(stack: ExitStack) -> Callable[[int, int], None]:
    from rich.console import Console
    from rich.progress import Progress

    # With no refresh thread, workers can still be forked.
    bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True, auto_refresh=False))
    task = bar.add_task("Reading SQL")
    return lambda done, total: bar.update(task, completed=done, total=total, refresh=True)
