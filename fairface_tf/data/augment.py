"""Random changes of pose, lighting and what is visible that leave a face's label alone."""

from dataclasses import dataclass

import cv2
import numpy as np

HIDING_DRAWS = 9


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


@dataclass(frozen=True)
class Hiding:
    """The shares of crops that lose a patch, and their colour. No one cue is then enough."""

    erase: float = 0.0
    greyscale: float = 0.0

    def apply(self, crops: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """Changes `crops` in place. `draws` has HIDING_DRAWS numbers from 0 to 1 for each."""
        size = crops.shape[1]
        for crop, (erased, greyed, *rest) in zip(crops, draws, strict=True):
            if erased < self.erase:
                top, left = (size * 0.8 * np.array(rest[:2])).astype(int)
                height, width = (size * (0.13 + 0.23 * np.array(rest[2:4]))).astype(int)
                colour = 255 * np.array(rest[4 : 4 + crop.shape[2]])
                crop[top : top + height, left : left + width] = colour
            if greyed < self.greyscale and crop.shape[2] == 3:
                crop[:] = cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY)[..., None]
        return crops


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
