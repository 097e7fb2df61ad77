"""Measures how surely two thumbnails show one photo, by laying one over the other."""

from collections.abc import Iterator

import cv2
import numpy as np

from fairface_tf.data.thumbnails import (
    SIDE,
    blur,
    evenly_lit,
    likely_shifts,
    likely_turns,
    ring_waves,
)

# The least correlations: after the likeliest turn or shift, once fitted, and in four fifths of
# the picture.
_TURNED, _SHIFTED, _FITTED, _MOSTLY = 0.75, 0.6, 0.84, 0.82
# The most detail that one spot may have in one picture only, as a multiple of the mean detail.
_WORST_SPOT = 2.2
_LEAST_DETAIL = 0.05
_GLARE = 247

# Tilting fills or cuts off the corners, so only the middle is fitted and compared.
_MARGIN = 4
_MIDDLE = np.hypot(*(np.indices((SIDE, SIDE)) - (SIDE - 1) / 2)) < 0.38 * SIDE
_RIM = np.pad(np.zeros((SIDE - 2, SIDE - 2)), 1, constant_values=1)
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 1e-3)


def likeness(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each pair in two arrays of thumbnails, (pairs, SIDE, SIDE), a score of at most 1.

    It is 0 unless all their detail agrees. Then it is the correlation of the faint grain in their
    smoothest parts, which a copy keeps and a look-alike does not.
    """
    scores = np.zeros(len(first), np.float32)
    pairs, theirs, outside = _registered(first, second)
    if len(pairs):
        ours = first[pairs].astype(np.float32)
        scores[pairs] = _detail_agrees(ours, theirs, outside) * _grain(ours, theirs, outside)
    return scores


def _registered(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, ...]:
    """Pairs that an affine map fits, their second pictures mapped, and what those leave bare."""
    ours, theirs = evenly_lit(first), evenly_lit(second)
    pairs, laid_over, outside = [], [], []
    for pair, mirrored, start in _likely_poses(ours, theirs):
        way = np.s_[pair, :, :: -1 if mirrored else 1]
        start[:, 2] += start[:, :2].sum(axis=1) * _MARGIN
        middle = ours[pair, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
        try:
            fit, matrix = cv2.findTransformECC(  # type: ignore[call-overload]  # no mask
                middle, theirs[way], start.astype(np.float32), cv2.MOTION_AFFINE, _STOP, None, 1
            )
        except cv2.error:  # How it reports pictures that it cannot match.
            continue
        if fit >= _FITTED:
            # From the middle of the half-size pictures to the whole of the thumbnails.
            matrix[:, 2] = 2 * (matrix[:, 2] - matrix[:, :2].sum(axis=1) * (_MARGIN + 0.25)) + 0.5
            pairs.append(pair)
            laid_over.append(_warped(second[way], matrix))
            outside.append(_warped(_RIM, matrix) > 0.5)
    return np.array(pairs, int), np.array(laid_over), np.array(outside)


def _likely_poses(ours: np.ndarray, theirs: np.ndarray) -> Iterator[tuple[int, bool, np.ndarray]]:
    """Each pair that a turn or a shift brings near, whether to mirror it, and that affine map."""
    turned, mirror_to_turn, angles, zooms = likely_turns(ring_waves(ours), ring_waves(theirs))
    shifted, mirror_to_shift, shifts = likely_shifts(ours, theirs)
    centre = ((ours.shape[1] - 1) / 2,) * 2
    for pair in np.flatnonzero((turned >= _TURNED) | (shifted >= _SHIFTED)).tolist():
        if turned[pair] - _TURNED >= shifted[pair] - _SHIFTED:
            turn = cv2.getRotationMatrix2D(centre, np.degrees(angles[pair]), zooms[pair])
            yield pair, mirror_to_turn[pair], turn
        else:
            yield pair, mirror_to_shift[pair], np.column_stack([np.eye(2), shifts[pair]])


def _warped(picture: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        picture.astype(np.float32), matrix, (SIDE, SIDE), None, flags, cv2.BORDER_REPLICATE
    )


def _detail_agrees(first: np.ndarray, second: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """Compared spot by spot, so that the light may change anyhow but a mouth may not."""
    # Brightening burns detail out.
    lost = outside | (np.maximum(first, second) > _GLARE)
    lost = blur(lost.astype(np.float32), 1.5)[:, _MIDDLE] > 0.15
    # With too little left to judge by, judge by everything.
    lost &= lost.mean(axis=1, keepdims=True) < 0.6
    ours, theirs = ((blur(each, 0.9) - blur(each, 1.8)) * _MIDDLE for each in (first, second))
    *energies, shared = (
        blur(product, 1.5)[:, _MIDDLE] + 0.02 for product in (ours**2, theirs**2, ours * theirs)
    )
    correlation = np.where(lost, 1, shared / np.sqrt(energies[0] * energies[1]))
    means = np.mean(energies, axis=2, keepdims=True)
    unshared = (energies / means).max(axis=0) * (1 - correlation.clip(0) ** 2)
    return (
        (means.min(axis=0)[:, 0] >= _LEAST_DETAIL)
        & ((correlation < _MOSTLY).sum(axis=1) <= 0.2 * (~lost).sum(axis=1))
        & (unshared.max(axis=1) <= _WORST_SPOT)
    )


def _grain(first: np.ndarray, second: np.ndarray, outside: np.ndarray) -> np.ndarray:
    both = np.stack([first, second])
    softened = blur(both, 0.8)
    edges = blur((both - softened) ** 2, 0.8)[..., _MIDDLE]
    busy = (edges / (edges.mean(axis=2, keepdims=True) + 1e-6)).sum(axis=0)
    busy[(outside | (both.max(axis=0) > _GLARE))[:, _MIDDLE]] += 100
    smooth = busy <= np.quantile(busy, 0.35, axis=1, keepdims=True)
    ours, theirs = (blur(both, 0.5) - softened)[..., _MIDDLE]
    *energies, shared = (
        product.mean(axis=1, where=smooth) + 0.01 for product in (ours**2, theirs**2, ours * theirs)
    )
    return shared / np.sqrt(energies[0] * energies[1])
