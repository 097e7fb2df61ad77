"""Each image's nearest others by descriptor, in time that grows about as their number does."""

from typing import Any

import numpy as np

# Descriptors are int8, this long. Their products are whole numbers, which float32 sums exactly in
# any order, so the neighbours do not depend on the number of threads.
LENGTH = 250

_CELL, _CELLS_SEARCHED, _ROUNDS, _SAMPLE_PER_CELL, _CHUNK = 200, 10, 3, 30, 1024


def nearest(descriptors: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Row numbers and cosines, each (images, count), nearest first; -1 where there are too few.

    `descriptors` is (images, views, values), in no particular order. Every view of an image is
    compared with the first view of the others in the few cells nearest to it (an inverted file).
    """
    images = np.arange(len(descriptors))
    centres = _centres(descriptors)
    home, searched = [], []
    for chunk in chunks(images):
        cosines = _products(_read(descriptors, chunk), centres)
        home.append(cosines[:, 0].argmax(axis=1))
        searched.append(_largest(cosines.max(axis=1), _CELLS_SEARCHED).astype(np.int32))
    residents = _by_cell(np.concatenate(home)[:, None], len(centres))
    visitors = _by_cell(np.concatenate(searched), len(centres))

    rows = np.full((len(images), count), -1, np.int32)
    best = np.full((len(images), count), -(LENGTH**2), np.float32)
    for inside, asking in zip(residents, visitors, strict=True):
        # Images too alike to be told apart crowd one cell. Cutting it bounds the work for each.
        parts = 1 + len(inside) // (2 * _CHUNK)
        for part in range(parts):
            if not len(others := inside[inside % parts == part]):
                continue
            theirs = _read(descriptors, others)[:, 0]
            for chunk in chunks(asking[asking % parts == part]):
                cosines = _products(_read(descriptors, chunk), theirs).max(axis=1)
                cosines[chunk[:, None] == others] = -np.inf
                _merge(rows, best, chunk, others, cosines)
    order = np.argsort(-best, axis=1, kind="stable")
    return np.take_along_axis(rows, order, 1), np.take_along_axis(best, order, 1) / LENGTH**2


def chunks(items: np.ndarray, size: int = _CHUNK) -> list[np.ndarray]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _merge(
    rows: np.ndarray, best: np.ndarray, chunk: np.ndarray, others: np.ndarray, cosines: np.ndarray
) -> None:
    count = rows.shape[1]
    cosines = np.concatenate([best[chunk], cosines], axis=1)
    kept = _largest(cosines, count)
    earlier = np.take_along_axis(rows[chunk], kept.clip(max=count - 1), 1)
    rows[chunk] = np.where(kept < count, earlier, others[(kept - count).clip(0)])
    best[chunk] = np.take_along_axis(cosines, kept, 1)


def _centres(descriptors: Any) -> np.ndarray:
    """A few rounds of spherical k-means on the first images."""
    cells = 1 + len(descriptors) // _CELL
    sample = _read(descriptors, np.arange(min(len(descriptors), cells * _SAMPLE_PER_CELL)))[:, 0]
    centres = sample[:cells].copy()
    for _ in range(_ROUNDS):
        home = np.concatenate([(chunk @ centres.T).argmax(axis=1) for chunk in chunks(sample)])
        np.add.at(centres, home, sample)
        centres = np.rint(LENGTH * centres / (np.linalg.norm(centres, axis=1, keepdims=True) + 1))
    return centres


def _by_cell(cells: np.ndarray, count: int) -> list[np.ndarray]:
    """For each cell, the rows of `cells` that name it."""
    order = np.argsort(cells, axis=None, kind="stable") // cells.shape[1]
    return np.split(order, np.bincount(cells.ravel(), minlength=count).cumsum()[:-1])


def _read(descriptors: Any, rows: np.ndarray) -> np.ndarray:
    return descriptors[rows].astype(np.float32)


def _products(views: np.ndarray, others: np.ndarray) -> np.ndarray:
    return (views.reshape(-1, views.shape[-1]) @ others.T).reshape(*views.shape[:2], len(others))


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    count = min(count, values.shape[1])
    return np.argpartition(values, -count, axis=1)[:, -count:]
