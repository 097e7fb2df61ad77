"""Chooses among a backbone's layers using training faces only."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from scipy import linalg

from fairface_tf.models.standardising import deviations

T = TypeVar("T")
_PENALTY = 0.5


def best_features(candidates: Mapping[T, Any], targets: np.ndarray) -> T:
    """The candidate, (faces, ...), from which ridge regression best predicts (faces, classes)."""
    if len(candidates) == 1:
        return next(iter(candidates))
    return min(candidates, key=lambda name: _left_out_error(np.asarray(candidates[name]), targets))


def _left_out_error(features: np.ndarray, targets: np.ndarray) -> float:
    """Leave-one-out squared error, which for ridge regression has a closed form.

    scikit-learn's RidgeCV gives the same, but decomposes the kernel and takes four times as long.
    """
    features = features.reshape(len(features), -1)
    features = (features - features.mean(axis=0)) / deviations(features)
    # The added one stands for an intercept.
    kernel = features @ features.T / features.shape[1] + 1
    inverse = linalg.inv(
        kernel + _PENALTY * np.eye(len(kernel), dtype=kernel.dtype), assume_a="pos"
    )
    return float(np.mean(np.square(inverse @ targets / np.diag(inverse)[:, None])))
