"""Finds copies of one photo: saved again, resized, mirrored, greyed, tilted or lit differently.

Descriptors name a few likely pairs, and registration scores each. Descriptors and scores are
cached, and the result depends on neither the cache's contents nor the order of the images.
"""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fairface_tf.data.neighbours import LENGTH, chunks, nearest
from fairface_tf.data.registration import likeness
from fairface_tf.data.thumbnails import DESCRIPTORS, descriptors
from fairface_tf.runtime.pool import in_parallel
from fairface_tf.runtime.progress import bar
from fairface_tf.storage.cache import digest
from fairface_tf.storage.rows import KEY, Batch, cached_rows

# Raise the number with any change to the descriptors, the search or the registration.
_METHOD = digest(1, cv2.__version__)
_NEIGHBOURS, _BATCH = 12, 128
# A neighbour is worth a check if its cosine is high, or if it is much nearer than the last one.
_HIGH, _MUCH_NEARER = 0.85, 0.8
# The least likeness of a copy, and of a copy of an image that has look-alikes, as drawings do.
_LIKELY, _CERTAIN = 0.33, 0.8


def copy_numbers(thumbnails: Any, keys: np.ndarray, readable: np.ndarray) -> np.ndarray:
    """A number per image, which copies share.

    Each argument has a row per image: its `thumbnail` stacked with any `close_up`, a key for
    those, and whether the image could be read.
    """
    numbers, rows = np.arange(len(keys)), np.flatnonzero(readable)
    whole_set = digest(_METHOD, np.sort(keys[rows]))

    def compute(missing: np.ndarray, names: list[str]) -> Iterator[Batch]:
        contents = np.array([digest(thumbnails[row]) for row in rows], KEY)
        contents, first, which = np.unique(contents, return_index=True, return_inverse=True)
        yield {"numbers": _search(thumbnails, rows[first], contents)[which[missing]]}

    found = cached_rows("copies", whole_set, keys[rows], ["numbers"], compute)["numbers"]
    numbers[rows] = len(keys) + found[:]
    return np.unique(numbers, return_inverse=True)[1]


def linked(count: int, pairs: np.ndarray) -> np.ndarray:
    """A number for each of `count` items, shared by those that a chain of pairs joins."""
    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def _search(thumbnails: Any, rows: np.ndarray, contents: np.ndarray) -> np.ndarray:
    """Numbers for the given rows of `thumbnails`, which all differ and have these digests."""
    found = [_candidates(_described(thumbnails, rows, contents, name)) for name in DESCRIPTORS]
    others, high, due = (np.concatenate(parts, axis=1) for parts in zip(*found, strict=True))
    scores = np.full(others.shape, np.nan, np.float32)

    def pairs(chosen: np.ndarray) -> np.ndarray:
        return np.stack([chosen.nonzero()[0], others[chosen]], axis=1)

    nearest_one = (np.arange(others.shape[1]) % _NEIGHBOURS == 0) & (others >= 0)
    groups = np.arange(len(rows))
    while due.any():
        scores[due] = _likeness(thumbnails, rows, contents, np.sort(pairs(due), axis=1))
        groups, known = (linked(len(rows), pairs(scores >= each)) for each in (_LIKELY, _CERTAIN))
        # Among many copies none stands out. So check the near neighbours of an image that has a
        # copy, and the nearest of an image whose two nearest are copies of each other.
        has_copy = np.bincount(groups)[groups, None] > 1
        beside_copies = nearest_one & (groups[others] == groups[np.roll(others, -1, axis=1)])
        due = (has_copy & high) | beside_copies
        due &= np.isnan(scores) & (known[others] != known[:, None])
    # Copies of a photo all match each other. Look-alikes match now and then, and would chain.
    refused = np.bincount(groups, (high & (scores < _LIKELY)).sum(axis=1))
    passed = np.bincount(groups, (scores >= _LIKELY).sum(axis=1))
    has_look_alikes = (refused > 2) & (3 * refused > passed)
    least = np.where(has_look_alikes, _CERTAIN, _LIKELY)[groups, None]
    return linked(len(rows), pairs(scores >= least)).astype(np.int32)


def _candidates(described: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each image's neighbours, which of them are very near, and which are to be checked first."""
    others, cosines = nearest(described, _NEIGHBOURS)
    high, last = cosines >= _HIGH, cosines[:, -1:]
    # The last neighbour shows how near an unrelated image comes, unless it is a copy too.
    due = (1 - cosines < _MUCH_NEARER * (1 - last.clip(0.4))) & (last < _HIGH)
    due[:, 0] |= high[:, 0] & (others[others[:, 0], 0] == np.arange(len(others)))
    return others, high, due


def _described(thumbnails: Any, rows: np.ndarray, contents: np.ndarray, name: str) -> Any:
    def compute(missing: np.ndarray, names: list[str]) -> Iterator[Batch]:
        for chunk in chunks(rows[missing], _BATCH):
            values = np.rint(LENGTH * descriptors(thumbnails[chunk, 0], name))
            yield {name: values.clip(-127, 127).astype(np.int8)}

    return cached_rows("copies", _METHOD, contents, [name], compute)[name]


def _likeness(
    thumbnails: Any, rows: np.ndarray, contents: np.ndarray, pairs: np.ndarray
) -> np.ndarray:
    def compute(missing: np.ndarray, names: list[str]) -> Iterator[Batch]:
        with bar("Looking for copies", len(missing)) as progress:
            for part in chunks(rows[pairs[missing]], 32 * _BATCH):
                batches = chunks(thumbnails[part], _BATCH)
                for scores in in_parallel(_scored, batches):
                    yield {"likeness": scores}
                    progress.update(len(scores))

    keys = [digest(pair) for pair in contents[pairs]]
    return cached_rows("copies", _METHOD, keys, ["likeness"], compute)["likeness"][:]


def _scored(pairs: np.ndarray) -> np.ndarray:
    """From (pairs, 2, views, SIDE, SIDE). Where both have a close-up, those must agree too."""
    scores = likeness(pairs[:, 0, 0], pairs[:, 1, 0])
    close = (scores > 0) & np.all(pairs[:, :, 1:].any(axis=(2, 3, 4)), axis=1)
    if close.any():
        scores[close] *= likeness(pairs[close, 0, 1], pairs[close, 1, 1]) > 0
    return scores
