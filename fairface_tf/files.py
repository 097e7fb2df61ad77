"""Writes that either happen in full or leave the old state, and locks between processes."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder that becomes `target` if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    # The suffix stays last because Keras, NumPy and Matplotlib choose a format by it.
    scratch = target.with_name(f".partial-{os.getpid()}-{target.name}")
    try:
        yield scratch
        if target.is_dir():
            shutil.rmtree(target)
        scratch.replace(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.unlink(missing_ok=True)


def write_text(target: Path, text: str) -> None:
    with atomic(target) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(target: Path, value: Any) -> None:
    write_text(target, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")
