"""Results kept on disk under a key made from everything that they depend on."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from fairface_tf.storage.files import atomic
from fairface_tf.storage.locations import cache_root


def digest(*parts: Any) -> str:
    """A key for arrays, bytes and anything that JSON can hold."""
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hashed.update(f"{part.dtype}{part.shape}".encode())
            hashed.update(part.tobytes())
        else:
            text = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
            hashed.update(b"%d:%b" % (len(text), text))
    return hashed.hexdigest()[:32]


def cached(kind: str, key: str, write: Callable[[Path], None]) -> Path:
    """The folder for this key, filled by `write` unless an earlier or concurrent call did so."""
    folder = cache_root() / kind / key
    if not folder.is_dir():
        with lock(kind, key):
            if not folder.is_dir():
                with atomic(folder) as scratch:
                    scratch.mkdir()
                    write(scratch)
    return folder


def lock(kind: str, key: str) -> FileLock:
    # The cache holds faces, so only its owner may look inside.
    cache_root().mkdir(mode=0o700, parents=True, exist_ok=True)
    return FileLock(cache_root() / kind / f".{key}.lock")
