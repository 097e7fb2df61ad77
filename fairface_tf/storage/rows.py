"""Arrays in the cache with a row per item, so that only new items are ever computed.

An array is three files: its type, its rows, and a key for each row. They only grow, which keeps
every open map valid. A row exists once its key is written, and keys are written last, so whatever
a kill or a full disk leaves is ignored and then written over.
"""

import json
import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from filelock import FileLock

from fairface_tf.storage.cache import digest, folder_for
from fairface_tf.storage.files import write_text

KEY = np.dtype("S32")
Batch = Mapping[str, np.ndarray]
Compute = Callable[[np.ndarray, list[str]], Iterable[Batch]]

# The most work that a kill loses, and the most that waits in memory.
_SAVE_SECONDS, _SAVE_BYTES = 1.0, 4_000_000


class Rows:
    """Chosen rows of a mapped array. Indexing reads only the rows asked for, and gives an array."""

    def __init__(self, mapped: np.ndarray, places: np.ndarray) -> None:
        self._mapped, self._places = mapped, places
        self.shape = (len(places), *mapped.shape[1:])
        self.dtype, self.ndim, self.size = mapped.dtype, mapped.ndim, math.prod(self.shape)
        self._in_order = bool(len(places)) and bool((np.diff(places) == 1).all())

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: Any) -> np.ndarray:
        rows, *rest = index if isinstance(index, tuple) else (index,)
        if rows is Ellipsis or rows is None:
            return self[:][index]
        if isinstance(rows, slice) and self._in_order:
            return self._mapped[self._places[0] : self._places[-1] + 1][index]
        if isinstance(rows, slice):
            return self._mapped[self._places[rows]][:, *rest]
        return self._mapped[self._places[rows], *rest]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self[:], dtype, copy=copy)

    def __reduce__(self) -> tuple[Any, ...]:
        # The map holds other data sets' rows too.
        return Rows, (self[:], np.arange(len(self)))


def cached_rows(
    kind: str, method: str, keys: Sequence[str] | np.ndarray, names: Sequence[str], compute: Compute
) -> dict[str, Any]:
    """For each name, `Rows` with a row per key. What is not in the cache is computed and kept.

    Args:
        kind: what the `cache` step calls these results, such as "crops".
        method: a `digest` of the code's version and every setting that decides a row.
        keys: a `digest` per item, of its content. Items with equal keys are computed once.
        names: the arrays wanted. Each has one dtype and one shape of row.
        compute: is given the positions in `keys` of the missing items and the names that lack any.
            It yields, in that order, batches of any size: a dict with an array per name.
    """
    keys = np.asarray(keys, KEY)
    if not len(keys):
        return {name: Rows(np.zeros(0), np.zeros(0, int)) for name in names}
    folder = folder_for(kind, method)
    arrays = {name: _StoredArray(folder, name) for name in names}
    places = _places(arrays, keys)
    if any((found < 0).any() for found in places.values()):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Processes that want the same items wait for the first; others work side by side.
        with FileLock(folder / f"{digest(keys)[:2]}.fflock"):
            _fill(arrays, keys, compute)
        places = _places(arrays, keys)
    return {name: Rows(array.mapped(), places[name]) for name, array in arrays.items()}


class _StoredArray:
    def __init__(self, folder: Path, name: str) -> None:
        self.type_file, self.rows_file, self.keys_file, self.lock_file = (
            folder / f"{quote(name, safe='')}.ff{part}" for part in ("type", "rows", "keys", "lock")
        )

    def row_type(self) -> np.dtype:
        described = json.loads(self.type_file.read_text(encoding="utf-8"))
        return np.dtype((described["dtype"], tuple(described["shape"])))

    def count(self) -> int:
        """Rows that are whole and have their key."""
        try:
            keys = self.keys_file.stat().st_size // KEY.itemsize
            return min(keys, self.rows_file.stat().st_size // self.row_type().itemsize)
        except (FileNotFoundError, json.JSONDecodeError):
            return 0

    def keys(self) -> np.ndarray:
        count = self.count()
        return np.fromfile(self.keys_file, KEY, count) if count else np.zeros(0, KEY)

    def mapped(self) -> np.ndarray:
        row = self.row_type()
        return np.asarray(np.memmap(self.rows_file, row.base, "r", 0, (self.count(), *row.shape)))

    def append(self, keys: np.ndarray, rows: np.ndarray) -> None:
        with FileLock(self.lock_file):
            if not (count := self.count()):
                described = {"dtype": rows.dtype.str, "shape": rows.shape[1:]}
                write_text(self.type_file, json.dumps(described))
            if np.dtype((rows.dtype, rows.shape[1:])) != self.row_type():
                raise ValueError(f"{self.rows_file} holds {self.row_type()}, unlike the new rows.")
            self.rows_file.touch()
            # Plain writes, because a full disk kills a process that writes through a map.
            with self.keys_file.open("ab") as index:
                index.truncate(count * KEY.itemsize)
                with self.rows_file.open("r+b") as file:
                    file.seek(count * self.row_type().itemsize)
                    file.write(np.ascontiguousarray(rows).data)
                index.write(keys.tobytes())


def _places(arrays: Mapping[str, _StoredArray], keys: np.ndarray) -> dict[str, np.ndarray]:
    """For each array, a stored row with each key, or -1."""
    places: dict[str, np.ndarray] = {}
    searched, found = np.zeros(0, KEY), np.full(len(keys), -1)
    for name, array in arrays.items():
        stored = array.keys()
        # Arrays that were filled together need one search.
        if not np.array_equal(stored, searched):
            searched, found = stored, _find(keys, stored)
        places[name] = found
    return places


def _find(keys: np.ndarray, stored: np.ndarray) -> np.ndarray:
    # A data set that was stored in one pass and has not changed needs no search.
    starts = np.flatnonzero(stored == keys[0])
    if len(starts) and np.array_equal(stored[starts[0] : starts[0] + len(keys)], keys):
        return starts[0] + np.arange(len(keys))
    wanted, which = np.unique(keys, return_inverse=True)
    at = np.searchsorted(wanted, stored).clip(max=len(wanted) - 1)
    rows = np.flatnonzero(wanted[at] == stored)
    matched, first = np.unique(at[rows], return_index=True)
    found = np.full(len(wanted), -1)
    found[matched] = rows[first]
    return found[which]


def _fill(arrays: Mapping[str, _StoredArray], keys: np.ndarray, compute: Compute) -> None:
    lacking = {name: at < 0 for name, at in _places(arrays, keys).items() if (at < 0).any()}
    if not lacking:
        return
    firsts = np.sort(np.unique(keys, return_index=True)[1])
    missing = firsts[np.any([lacks[firsts] for lacks in lacking.values()], axis=0)]
    waiting: list[Batch] = []
    done = 0

    def save() -> None:
        nonlocal done
        batches, start = waiting.copy(), done
        waiting.clear()
        for name, lacks in lacking.items() if batches else ():
            rows = np.concatenate([batch[name] for batch in batches])
            done = start + len(rows)
            items = missing[start:done]
            new = slice(None) if lacks[items].all() else lacks[items]
            if len(items[new]):
                arrays[name].append(keys[items[new]], rows[new])

    saved_at, size = time.monotonic(), 0
    try:
        for batch in compute(missing, list(lacking)):
            waiting.append(batch)
            size += sum(batch[name].nbytes for name in lacking)
            if size > _SAVE_BYTES or time.monotonic() > saved_at + _SAVE_SECONDS:
                save()
                saved_at, size = time.monotonic(), 0
    finally:
        save()
    if done != len(missing):
        raise ValueError(f"{done} rows were computed for {len(missing)} items.")
