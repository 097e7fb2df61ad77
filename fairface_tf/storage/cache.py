"""The cache's keys and folders, who is using it, and how it is measured and cleared.

Everything lies in `<cache>/<kind>/<key>/`; `rows.py` says what is inside.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from filelock import BaseFileLock, FileLock, Timeout

from fairface_tf.errors import InputError
from fairface_tf.storage.locations import cache_root

# The cache may be a folder that holds other things too, so only these names count as ours.
_PARTIAL = r"(\.partial-\w+-)?"
_KEY = r"[0-9a-f]{32}(-bfloat16)?"
_FOLDER = re.compile(_PARTIAL + _KEY)
_FILE = re.compile(
    rf"[^/]+/{_KEY}/{_PARTIAL}[^/]+\.ff(rows|keys|type|lock)"
    # The layout of releases up to 0.2.0.
    rf"|crops/{_PARTIAL}{_KEY}/{_PARTIAL}(crops\.npy|faces\.npz)"
    rf"|features/{_KEY}/[^/]+_(average|max)\d+\.npy"
    rf"|(crops|features)/\.{_KEY}\.lock"
)
_IN_USE = ".fairface_tf-in-use"

# This process's sign that it uses a cache, held until it ends.
_claims: dict[Path, BaseFileLock] = {}


def digest(*parts: Any) -> str:
    """A key of 32 characters for arrays, bytes and anything that JSON can hold."""
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hashed.update(_described(part.dtype, part.shape))
            hashed.update(part.tobytes())
        else:
            text = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
            hashed.update(b"%d:%b" % (len(text), text))
    return hashed.hexdigest()[:32]


@cache  # Naming a dtype takes longer than hashing a small crop.
def _described(dtype: np.dtype, shape: tuple[int, ...]) -> bytes:
    return f"{dtype}{shape}".encode()


def folder_for(kind: str, key: str) -> Path:
    """Where results of a kind are kept. From now on no other process can clear the cache."""
    root = cache_root().absolute()
    if root not in _claims:
        # A cache that cannot be written to can still be read.
        with suppress(OSError), _entrance(root):
            _claims[root] = next(filter(None, (_try(root / _IN_USE / str(n)) for n in count())))
    return root / kind / key


def sizes() -> dict[str, int]:
    """The bytes that this package keeps in the cache, by kind."""
    root = cache_root()
    found: Counter[str] = Counter()
    for file in _own_files(root):
        with suppress(FileNotFoundError):  # A running step renamed it.
            found[file.relative_to(root).parts[0]] += file.stat().st_size
    return dict(sorted(found.items()))


def clear() -> None:
    """Deletes what this package wrote. Raises InputError while another process uses the cache."""
    root = cache_root().absolute()
    if not any(_own_files(root)):
        return
    with _entrance(root):
        if own := _claims.pop(root, None):
            own.release()
        for claim in (root / _IN_USE).glob("[0-9]*"):
            if not (free := _try(claim)):
                raise InputError(
                    f"Another process is using the cache in {root}. Wait for it to end."
                )
            free.release()
        files = list(_own_files(root))
        for file in files:
            file.unlink()
        kinds = {root / file.relative_to(root).parts[0] for file in files}
        keys = [path for kind in kinds for path in kind.iterdir() if _FOLDER.fullmatch(path.name)]
        for folder in [*keys, *kinds]:
            with suppress(OSError):  # It holds someone else's files.
                folder.rmdir()


def _own_files(root: Path) -> Iterator[Path]:
    for pattern in ("*/.*.lock", f"*/*{'[0-9a-f]' * 32}*/*"):
        for path in root.glob(pattern):
            if _FILE.fullmatch(path.relative_to(root).as_posix()) and path.is_file():
                yield path


def _entrance(root: Path) -> FileLock:
    """Held to start using the cache, and to clear it."""
    # The cache holds faces, so only its owner may look inside.
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    return FileLock(root / _IN_USE / "entrance")


def _try(path: Path) -> BaseFileLock | None:
    """The lock, taken, or None if another process holds it."""
    claim = FileLock(path, thread_local=False)
    try:
        claim.acquire(timeout=0)
    except Timeout:
        return None
    return claim
