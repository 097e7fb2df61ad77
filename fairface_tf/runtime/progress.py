"""Progress bars and status lines. They go to standard error, which leaves output for results."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

T = TypeVar("T")

# Silent for a library user until they raise this logger's level; the steps set it to INFO.
log = logging.getLogger("fairface_tf")

_DELAY, _REDRAW_SECONDS = 1.0, 0.1


class ProgressBar:
    """`n` is how much of the total is done."""

    def __init__(self, description: str, total: int) -> None:
        self.description, self.total, self.n = description, total, 0
        self._task: TaskID | None = None
        shown = log.isEnabledFor(logging.INFO) and sys.stderr and sys.stderr.isatty()
        self._due = time.monotonic() + _DELAY if shown else float("inf")

    def update(self, n: int = 1) -> None:
        self.n += n
        if time.monotonic() < self._due:
            return
        display = _display()
        if self._task is None:
            self._task = display.add_task(self.description, total=self.total, completed=self.n)
            display.start()
        display.update(self._task, completed=self.n, refresh=True)
        self._due = time.monotonic() + _REDRAW_SECONDS

    def close(self) -> None:
        if self._task is None:
            return
        display = _display()
        if len(display.tasks) == 1:
            display.stop()
        display.remove_task(self._task)


@contextmanager
def bar(description: str, total: int) -> Iterator[ProgressBar]:
    """A bar that appears only if the work takes over a second, and only on a terminal."""
    progress = ProgressBar(description, total)
    try:
        yield progress
    finally:
        progress.close()


def track(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    with bar(description, total) as progress:
        for item in items:
            yield item
            progress.update()


@cache
def _display() -> "Progress":
    """Shared by nested bars. Quick steps never pay for its import."""
    from rich import progress
    from rich.console import Console

    class CursorKept(Console):
        def show_cursor(self, show: bool = True) -> bool:
            return False  # A killed step would leave the user's terminal without one.

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=CursorKept(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
