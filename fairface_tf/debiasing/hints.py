"""A face's hint: the class shares that its group, or its neighbourhood, would lead one to expect.

A model that follows the hints has learned who is in the picture, not what the label means.
"""

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from fairface_tf.data.samplers import spread

# Hints are never surer than this, which bounds how far one face can be weighted.
_LEAST_SHARE = 0.005
# An intersection needs about this many faces before it counts for more than its columns do.
_INTERSECTION_FACES = 5
DIMENSIONS = 32  # of the space that is clustered
_CLUSTERS, _CLUSTERINGS, _FACES_PER_CLUSTER, _MOST_CLUSTERED = 16, 4, 40, 5000


def group_codes(groups: pd.DataFrame) -> np.ndarray:
    """A number for each value: faces x columns. Missing values form a group of their own."""
    codes = [pd.factorize(values, use_na_sentinel=False)[0] for _, values in groups.items()]
    return np.array(codes, int).reshape(len(codes), len(groups)).T


def class_prior(targets: np.ndarray) -> np.ndarray:
    return (targets.sum(axis=0) + 1) / (len(targets) + targets.shape[1])


def from_groups(codes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """From any number of group columns, and their intersection. With none, the class prior."""
    prior = class_prior(targets)
    hints = np.tile(prior, (len(targets), 1))
    for column in codes.T:
        hints *= _shares(column, targets, prior, 1)[column] / prior
    if codes.shape[1] > 1:
        cell = np.unique(codes, axis=0, return_inverse=True)[1]
        expected = normalised(hints)[np.unique(cell, return_index=True)[1]]
        hints = _shares(cell, targets, expected, _INTERSECTION_FACES)[cell]
    return _bounded(hints, prior)


def from_estimates(probabilities: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """From soft group estimates, by regression: counting them would blur a skew."""
    from sklearn.linear_model import LogisticRegression

    labels, hints = targets.argmax(axis=1), np.zeros(targets.shape)
    if len(present := np.unique(labels)) > 1:
        fitted = LogisticRegression(C=3, solver="newton-cholesky").fit(probabilities, labels)
        hints[:, present] = fitted.predict_proba(probabilities)
    return _bounded(hints + 1e-9, class_prior(targets))


def from_clusters(clusters: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each class's density around a face, over that of all classes: a mean over clusterings."""
    prior = class_prior(targets)
    hints = sum(_shares(column, targets, prior, 1)[column] for column in clusters.T)
    return _bounded(np.asarray(hints), prior)


def clusterings(latents: np.ndarray) -> np.ndarray:
    """Several k-means partitions, faces x partitions. The latents' scale does not matter."""
    from sklearn.cluster import KMeans

    sample = latents[spread(np.arange(len(latents)), _MOST_CLUSTERED)]
    count = min(_CLUSTERS, len(latents) // _FACES_PER_CLUSTER, len(np.unique(sample, axis=0)))
    if count < 2:
        return np.zeros((len(latents), 1), int)
    # Threads would add in any order, and a resumed run must find the same clusters.
    with threadpool_limits(1, "openmp"):
        fits = [KMeans(count, max_iter=30, random_state=n).fit(sample) for n in range(_CLUSTERINGS)]
    return np.array([fit.predict(latents) for fit in fits]).T


def with_class_boost(hints: np.ndarray, targets: np.ndarray, most: float) -> np.ndarray:
    """Hints that raise a rare class's share of the weight by at most `most`; 1 raises none."""
    prior = class_prior(targets)
    boost = np.minimum(1 / (len(prior) * prior), most) if most > 1 else 1
    return normalised(hints / (prior * boost).astype(hints.dtype))


def normalised(rows: np.ndarray) -> np.ndarray:
    return rows / (rows @ np.ones(rows.shape[1], rows.dtype))[:, None]


def _shares(cell: np.ndarray, targets: np.ndarray, expected: np.ndarray, faces: int) -> np.ndarray:
    """Class shares in each cell, as if it also held some `faces` of the `expected` shares."""
    classes = targets.shape[1]
    counts = np.bincount(cell * classes + targets.argmax(axis=1), None, (cell.max() + 1) * classes)
    return normalised(counts.reshape(-1, classes) + faces * expected).astype(np.float32)


def _bounded(hints: np.ndarray, prior: np.ndarray) -> np.ndarray:
    return normalised(np.maximum(normalised(hints), np.minimum(_LEAST_SHARE, prior / 4)))
