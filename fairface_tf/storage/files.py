"""Writes that either happen in full or leave the old state, and versioned JSON."""

import glob
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fairface_tf.errors import InputError


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a scratch path for a file that becomes `target` if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    # The suffix stays last because Keras, NumPy and Matplotlib choose a format by it.
    scratch = target.with_name(f".partial-{os.getpid()}-{target.name}")
    # A killed writer leaves its scratch behind. Callers hold a lock where two could meet.
    for stale in target.parent.glob(f".partial-*-{glob.escape(target.name)}"):
        remove(stale)
    try:
        yield scratch
        scratch.replace(target)
    finally:
        remove(scratch)


def remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    path.unlink(missing_ok=True)


@contextmanager
def array_writer(
    target: Path, shape: tuple[int, ...], dtype: type
) -> Iterator[Callable[[np.ndarray], object]]:
    """Yield a function that appends rows to a `.npy` file.

    A mapped file would do, but on a full disk it kills the process where a write raises an error.
    """
    with atomic(target) as scratch, scratch.open("wb") as file:
        header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        yield lambda rows: file.write(np.asarray(rows, dtype).tobytes())


def write_text(target: Path, text: str) -> None:
    with atomic(target) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(target: Path, value: Any) -> None:
    write_text(target, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    """A JSON object whose `format_version` this release understands."""
    try:
        value = json.loads(path.read_text(encoding="utf-8"))
        version = int(value["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged or was not written by fairface_tf.") from error
    if version > newest:
        raise InputError(f"{path} has format version {version}. Upgrade fairface_tf to open it.")
    return dict(value)
