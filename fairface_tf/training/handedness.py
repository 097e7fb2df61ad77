"""Tells whether mirroring a face would change its label, as it does for `looks left`."""

import re

import cv2
import numpy as np
from scipy import special

from fairface_tf.data.faces import Faces
from fairface_tf.data.label import Label
from fairface_tf.data.samplers import spread

_SIDE, _DIRECTIONS, _MOST_FACES, _FEWEST_FACES = 16, 12, 2000, 30
# A class is lopsided if its mean lies this many standard deviations out, and not by chance.
_LEAST_SHIFT, _CHANCE = 0.7, 1e-4
_SIDE_WORD = re.compile(r"(?<![a-z])(left|right)(?![a-z])", re.IGNORECASE)


def handed_labels(faces: Faces, rows: np.ndarray) -> list[str]:
    """The labels that name a side, or of which a class leans to one among the `rows`."""
    # One face of each person, or their own lopsidedness would pass for the label's.
    rows = rows[np.sort(np.unique(faces.units[rows], return_index=True)[1])]
    return [
        label.name
        for label in faces.each_label
        if _SIDE_WORD.search(" ".join([label.name, *label.classes]))
        or _has_lopsided_class(faces, label, spread(label.known(rows), _MOST_FACES))
    ]


def _has_lopsided_class(faces: Faces, label: Label, rows: np.ndarray) -> bool:
    if len(rows) < _FEWEST_FACES:
        return False
    asymmetry = np.array([_asymmetry(faces.store.crops[row]) for row in rows])
    # The main directions in which faces differ from their mirror images, each with a spread of one.
    directions = np.linalg.svd(asymmetry - asymmetry.mean(axis=0), full_matrices=False)[0]
    scores, targets = directions[:, :_DIRECTIONS] * np.sqrt(len(rows)), label.take(rows).one_hot()
    inside = targets.sum(axis=0).clip(1, len(rows) - 1)
    # How far each class's mean is from that of the other faces, and that in standard errors.
    shifts = np.linalg.norm(targets.T @ scores, axis=1) / (inside * (1 - inside / len(rows)))
    chances = special.chdtrc(_DIRECTIONS, shifts**2 * inside * (1 - inside / len(rows)))
    return bool(((shifts > _LEAST_SHIFT) & (chances < _CHANCE)).any())


def _asymmetry(crop: np.ndarray) -> np.ndarray:
    """The middle of the crop less its mirror image, at unit length so that no face stands out."""
    margin = len(crop) // 4
    middle = cv2.resize(
        crop[margin:-margin, margin:-margin], (_SIDE, _SIDE), None, 0, 0, cv2.INTER_AREA
    )
    grey = np.atleast_3d(middle).mean(axis=2)
    difference = (grey - grey[:, ::-1])[:, : _SIDE // 2].ravel()
    return difference / (np.linalg.norm(difference) + 1)
