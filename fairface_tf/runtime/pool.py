"""Works through many photos on all cores, in order, holding few results at a time."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing import current_process
from os import getpid
from typing import TypeVar

import cv2
from joblib import cpu_count

# Unlike the standard pool, loky's takes closures and does not run the user's script again.
from joblib.externals.loky import ProcessPoolExecutor

from fairface_tf.runtime.process import follow_parent

T = TypeVar("T")
R = TypeVar("R")

# Threads queue for the interpreter's lock. From this many photos, processes repay their start.
_MANY = 1000
_BATCH, _BATCHES_AHEAD, _MOST_WORKERS = 16, 4, 16


def in_parallel(work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """`work` may run in another process, so it must do nothing but return its result."""
    workers = min(cpu_count(), _MOST_WORKERS)
    if len(items) >= _MANY and workers > 1 and not current_process().daemon:
        pool = ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(getpid(),))
        size = _BATCH
    else:
        pool, size = ThreadPoolExecutor(workers), 1
    previous = cv2.getNumThreads()
    # Photos are too small for OpenCV's own threads to pay.
    cv2.setNumThreads(1)
    pending: deque[Future[list[R]]] = deque()
    try:
        for start in range(0, len(items), size):
            pending.append(pool.submit(_on_each, work, items[start : start + size]))
            if len(pending) * size > _BATCH * _BATCHES_AHEAD * workers:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
        pool.shutdown()
        cv2.setNumThreads(previous)


def _start_worker(parent: int) -> None:
    follow_parent(parent)
    cv2.setNumThreads(1)


def _on_each(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    return [work(item) for item in items]
