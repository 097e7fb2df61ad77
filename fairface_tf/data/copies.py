"""Finds copies of one image, whether byte for byte, saved again or resized."""

from typing import Any

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from fairface_tf.faces.alignment import Crop

SIDE = 24
THUMBNAIL_VERSION, THUMBNAIL_SHAPE = 1, (SIDE, SIDE)
# The most that any thumbnail pixel of a copy may differ, as a share of the thumbnail's contrast.
_TOLERANCE = 0.15


def thumbnails(photo: np.ndarray, box: np.ndarray | None, face: Crop) -> np.ndarray:
    small = cv2.resize(photo, THUMBNAIL_SHAPE, interpolation=cv2.INTER_AREA)
    return np.atleast_3d(small).mean(axis=2).round().astype(np.uint8)


def copy_numbers(thumbnails: Any, keys: np.ndarray, readable: np.ndarray) -> np.ndarray:
    """A number per image, which copies share."""
    thumbnails = thumbnails[:]
    distinct, which = np.unique(thumbnails.reshape(-1, SIDE**2), axis=0, return_inverse=True)
    pixels = distinct.astype(np.float32)
    allowed = _TOLERANCE * pixels.std(axis=1)
    # Copies' coarse blocks are closer still, which lets a tree find the few pairs worth checking.
    blocks = pixels.reshape(-1, 4, SIDE // 4, 4, SIDE // 4).mean(axis=(2, 4)).reshape(-1, 16)
    pairs = KDTree(blocks).query_pairs(3, p=np.inf, output_type="ndarray")
    same = [
        chunk[np.abs(pixels[chunk[:, 0]] - pixels[chunk[:, 1]]).max(axis=1) <= allowed[chunk[:, 0]]]
        for chunk in np.array_split(pairs, 1 + len(pairs) // 50_000)
    ]
    return linked(len(distinct), np.concatenate(same))[which]


def linked(count: int, pairs: np.ndarray) -> np.ndarray:
    """A number for each of `count` items, shared by those that a chain of pairs joins."""
    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(count, count))
    return connected_components(graph, directed=False)[1]
