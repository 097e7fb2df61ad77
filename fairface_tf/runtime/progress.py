"""Progress bars and status lines. They go to standard error, which leaves output for results."""

import logging
from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm.auto import tqdm

T = TypeVar("T")

# Silent for a library user until they raise this logger's level; the steps set it to INFO.
log = logging.getLogger("fairface_tf")


def bar(description: str, total: int) -> tqdm:
    """A bar that appears only if the work takes over a second, and only on a terminal."""
    hidden = None if log.isEnabledFor(logging.INFO) else True
    return tqdm(desc=description, total=total, disable=hidden, delay=1, leave=False)


def track(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    with bar(description, total) as progress:
        for item in items:
            yield item
            progress.update()
