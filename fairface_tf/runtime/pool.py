"""The one pool of workers: for many small jobs such as photos, and for a few long ones."""

import os
import signal
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from multiprocessing import Pipe, current_process
from multiprocessing.connection import Connection, wait
from typing import TypeVar

import cv2
from joblib import cpu_count

# Unlike the standard pool, loky's takes closures and does not run the user's script again.
# joblib.Parallel, on top of it, would pile up results while the caller is busy.
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from fairface_tf.runtime.memory import available_memory

T = TypeVar("T")
R = TypeVar("R")

# Threads queue for the interpreter's lock. From this many photos, processes repay their start.
_MANY = 1000
_BATCH, _BATCHES_AHEAD, _MOST_FOR_PHOTOS = 16, 4, 16
_PHOTO_WORKER_BYTES = 400_000_000
_MOST_WORKERS = 60  # Windows waits on 63 handles at most, and loky needs three for itself.
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}


def worker_count(jobs: int, worker_bytes: int) -> int:
    """As many as there are cores, jobs, and shares of `worker_bytes` in the free memory."""
    return max(1, min(cpu_count(), jobs, available_memory() // worker_bytes, _MOST_WORKERS))


def in_parallel(
    work: Callable[[T], R], items: Sequence[T], worker_bytes: int = _PHOTO_WORKER_BYTES
) -> Iterator[R]:
    """The results of many small jobs, in order, with few held at a time.

    `work` may run in another process, so it must do nothing but return its result.
    """
    workers = worker_count(min(len(items), _MOST_FOR_PHOTOS), worker_bytes)
    separate = len(items) >= _MANY and workers > 1 and not current_process().daemon
    size = _BATCH if separate else 1
    pending: deque[Future[list[R]]] = deque()
    with _processes(workers) if separate else _threads(workers) as pool:
        for start in range(0, len(items), size):
            pending.append(pool.submit(_on_each, work, items[start : start + size]))
            if len(pending) * size > _BATCH * _BATCHES_AHEAD * workers:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()


def in_processes(
    work: Callable[[T], R],
    items: Sequence[T],
    worker_bytes: int,
    start: Callable[[], None] | None = None,
) -> Iterator[R]:
    """The results of a few long jobs as they finish, from new processes of one thread each.

    `worker_bytes` is the most that a worker is expected to need, and `start` runs once in each.
    An error, Ctrl-C or closing the iterator kills the workers.
    """
    with _processes(worker_count(len(items), worker_bytes), start) as pool:
        for future in as_completed([pool.submit(work, item) for item in items]):
            yield future.result()


@contextmanager
def _threads(workers: int) -> Iterator[Executor]:
    pool, previous = ThreadPoolExecutor(workers), cv2.getNumThreads()
    # Photos are too small for OpenCV's own threads to pay.
    cv2.setNumThreads(1)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        cv2.setNumThreads(previous)


@contextmanager
def _processes(workers: int, start: Callable[[], None] | None = None) -> Iterator[Executor]:
    # Given psutil, loky replaces a worker that has grown by 300 MB since its first job. We want
    # that, and no warning of it.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
    # Nothing is sent. On any system, the pipe closes when this process ends, however it ends.
    watched, held = Pipe(duplex=False)
    with watched, held:
        pool = ProcessPoolExecutor(
            workers, initializer=_start_worker, initargs=(watched, start), env=_ONE_THREAD
        )
        try:
            yield pool
        except BaseException as error:
            pool.shutdown(kill_workers=True)
            if isinstance(error, BrokenProcessPool) and "SIGKILL(-9)" in str(error):
                raise MemoryError(
                    f"The system killed a worker process (of {workers}), as it does when memory "
                    "runs out. Free some, or set LOKY_MAX_CPU_COUNT to fewer workers."
                ) from error
            raise
        pool.shutdown()


def _start_worker(parent: Connection, start: Callable[[], None] | None) -> None:
    def end_with_parent() -> None:
        wait([parent])
        os._exit(1)

    # Ctrl-C is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    cv2.setNumThreads(1)
    if start:
        start()


def _on_each(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    return [work(item) for item in items]
