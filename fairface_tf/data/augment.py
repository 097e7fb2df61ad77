"""Random changes of pose and lighting that leave a face's label alone."""

import cv2
import numpy as np


def augment(
    crops: np.ndarray, rng: np.random.Generator, strength: np.ndarray | float = 1.0
) -> np.ndarray:
    """New uint8 crops. `strength` scales every change, for all or for each; 0 is no change."""
    return apply_changes(crops, draw_changes(len(crops), rng, strength))


def draw_changes(
    count: int, rng: np.random.Generator, strength: np.ndarray | float, mirror: bool = True
) -> np.ndarray:
    """A row per crop: zoom, turn, two shifts, contrast, brightness, and -1 to mirror or else 1."""
    amount = rng.uniform(-1, 1, (6, count)) * strength
    mirrored = (rng.random(count) < 0.5) & (np.asarray(strength) > 0) & mirror
    return np.vstack([amount, np.where(mirrored, -1, 1)]).T


def apply_changes(crops: np.ndarray, changes: np.ndarray) -> np.ndarray:
    size, amount, mirror = crops.shape[1], changes.T[:6], changes.T[6]
    turn = np.exp(0.12 * amount[0] + 1j * np.radians(12) * amount[1])
    linear = np.array([[mirror * turn.real, -turn.imag], [mirror * turn.imag, turn.real]])
    centre = (size - 1) / 2
    shift = centre + 0.07 * size * amount[2:4] - centre * linear.sum(axis=1)
    matrices = np.concatenate([linear, shift[:, None]], axis=1).transpose(2, 0, 1)
    gain = np.exp(0.2 * amount[4])
    offset = 128 * (1 - gain) + 20 * amount[5]
    changed = np.empty(crops.shape, np.uint8)
    for n, crop in enumerate(crops):
        moved = cv2.warpAffine(crop, matrices[n], (size, size), borderMode=cv2.BORDER_REPLICATE)
        changed[n] = cv2.addWeighted(moved, gain[n], moved, 0, offset[n]).reshape(crop.shape)
    return changed
