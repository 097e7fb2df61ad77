"""Settings that hold for a whole process. Only the steps and their workers make them."""

import ctypes
import gc
import importlib.util
import logging
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8


def set_up_process() -> None:
    """Call it before TensorFlow is imported."""
    # TensorFlow leaves oneDNN off on AMD processors, where it too trains up to twice as fast.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    if (
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "3"
        and "tensorflow" not in sys.modules
    ):
        logging.getLogger("tensorflow").addFilter(lambda record: record.levelno >= logging.ERROR)
        sys.meta_path.insert(0, _QuietImport())
    # glibc hands each large buffer back to the system when it is freed. A training step frees all
    # of its buffers, and can then spend more time faulting fresh pages in than computing.
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_TRIM_THRESHOLD, 2**30), (_MMAP_MAX, 0), (_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)


def release_memory() -> None:
    """Hands back what finished work held, which `set_up_process` has glibc keep."""
    gc.collect()  # A Keras model is held by reference cycles.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def quiet_stderr() -> Iterator[None]:
    """Drops what is written to standard error, by C++ too."""
    stderr, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 2)
    try:
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
        os.close(nowhere)


class _QuietImport:
    """Hides the banner that TensorFlow's C++ prints before it has read its own log level.

    It comes whenever oneDNN is on, and no environment variable stops it.
    It is an import hook because steps import TensorFlow late, if at all. Errors still raise.
    """

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "tensorflow":
            return None
        sys.meta_path.remove(self)
        spec: Any = importlib.util.find_spec(name)
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def quietly(module: ModuleType) -> None:
            with quiet_stderr():
                execute(module)

        spec.loader.exec_module = quietly
        return spec
