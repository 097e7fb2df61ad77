"""Makes the C allocator reuse TensorFlow's buffers, which speeds up training on a CPU."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8


def keep_freed_memory() -> None:
    """Affects the whole process, so only the steps and their workers call it.

    glibc hands each large buffer back to the system when it is freed. A training step frees all of
    its buffers, and can then spend more time faulting fresh pages in than computing.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_TRIM_THRESHOLD, 2**30), (_MMAP_MAX, 0), (_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)
