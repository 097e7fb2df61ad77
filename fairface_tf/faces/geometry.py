"""Similarity transforms between a photo and an upright face, and boxes within a photo."""

import cv2
import numpy as np

# Eyes, nose tip and mouth corners, left to right in the picture, in eye distances from their mean.
_SHAPE = np.array([[-0.5, -0.51], [0.5, -0.51], [0.0, 0.04], [-0.42, 0.49], [0.42, 0.49]])
MIRRORED = [1, 0, 2, 4, 3]


def template(eye_distance: float, centre: tuple[float, float]) -> np.ndarray:
    return _SHAPE * eye_distance + centre


def similarity(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The 2x3 rotation, scale and shift that best takes `points` to `targets`."""
    # As complex numbers, rotating and scaling is one multiplication.
    source, target = points @ [1, 1j], targets @ [1, 1j]
    centred = source - source.mean()
    factor = np.vdot(centred, target) / np.vdot(centred, centred)
    shift = target.mean() - factor * source.mean()
    return np.array(
        [[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag]]
    )


def apply(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrix[:, :2].T + matrix[:, 2]


def undo(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return apply(cv2.invertAffineTransform(matrix), points)


def warp(photo: np.ndarray, matrix: np.ndarray, size: int) -> np.ndarray:
    """The square that `matrix` maps the photo into; edges repeat where the photo ends."""
    # Bilinear sampling aliases when it shrinks, so sample finely and average down.
    steps = int(np.clip(np.round(1 / np.hypot(*matrix[0, :2])), 1, 8))
    fine = matrix * steps
    fine[:, 2] += (steps - 1) / 2
    square = cv2.warpAffine(photo, fine, (size * steps,) * 2, borderMode=cv2.BORDER_REPLICATE)
    return square if steps == 1 else cv2.resize(square, (size, size), interpolation=cv2.INTER_AREA)


def turn_box(box: np.ndarray, shape: tuple[int, ...], turns: int) -> np.ndarray:
    """Where a box (x, y, width, height) lies after `np.rot90(photo, turns)`, given its `shape`."""
    (x, y, across, down), (height, width) = box, shape[:2]
    for _ in range(turns % 4):
        x, y, across, down = y, width - x - across, down, across
        height, width = width, height
    return np.array([x, y, across, down])


def clip_box(box: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The part of a box that lies inside a photo of this `shape`, in whole pixels."""
    corner, sides = box.round().reshape(2, 2)
    start, end = np.clip([corner, corner + sides], 0, shape[1::-1]).astype(int)
    return np.concatenate([start, end - start])
