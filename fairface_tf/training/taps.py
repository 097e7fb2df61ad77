"""Chooses among a backbone's layers using training faces only."""

from collections.abc import Mapping

import numpy as np
from scipy import linalg

from fairface_tf.data.samplers import spread
from fairface_tf.models.standardising import deviations
from fairface_tf.recipes.schema import Tap

_MOST_FACES = 2000
_PENALTY = 0.5


def best_features(
    candidates: Mapping[Tap, np.ndarray], targets: np.ndarray, rows: np.ndarray
) -> Tap:
    """The candidate from which a ridge regression best predicts the targets of `rows`."""
    if len(candidates) == 1:
        return next(iter(candidates))
    rows = spread(rows, _MOST_FACES)
    return min(candidates, key=lambda name: _left_out_error(candidates[name][rows], targets[rows]))


def _left_out_error(features: np.ndarray, targets: np.ndarray) -> float:
    """Leave-one-out squared error, which for ridge regression has a closed form."""
    features = features.reshape(len(features), -1)
    features = (features - features.mean(axis=0)) / deviations(features)
    # The added one stands for an intercept.
    kernel = features @ features.T / features.shape[1] + 1
    inverse = linalg.inv(
        kernel + _PENALTY * np.eye(len(kernel), dtype=kernel.dtype), assume_a="pos"
    )
    return float(np.mean(np.square(inverse @ targets / np.diag(inverse)[:, None])))
