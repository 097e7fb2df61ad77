"""The bias-only prior: the class shares that a face's group, or its cluster, leads one to expect.

A model that follows it has learned who is in the picture, not what the label means. Each is an
array of (faces, classes).
"""

import numpy as np
import pandas as pd

from fairface_tf.debiasing.class_prior import class_shares, leaving_rare_classes, normalised
from fairface_tf.debiasing.evidence import Evidence

# The prior is never surer than this, which bounds how far one face can be weighted.
_LEAST_SHARE = 0.005
# An intersection needs about this many faces before it counts for more than its columns do.
_INTERSECTION_FACES = 5


def group_codes(groups: pd.DataFrame) -> np.ndarray:
    """A number for each value: faces x columns. Missing values form a group of their own."""
    codes = [pd.factorize(values, use_na_sentinel=False)[0] for _, values in groups.items()]
    return np.array(codes, int).reshape(len(codes), len(groups)).T


def of_groups(faces: Evidence, given: bool) -> np.ndarray:
    """From the given groups, or else the estimated ones."""
    if given or faces.soft_estimates is None:
        prior = from_groups(faces.given if given else faces.estimated, faces.targets)
    else:
        prior = from_estimates(faces.soft_estimates, faces.targets)
    return prior if faces.balance_classes else leaving_rare_classes(prior, faces.targets)


def from_groups(codes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """From any number of group columns, and their intersection. With none, the classes' shares."""
    overall = class_shares(targets)
    prior = np.tile(overall, (len(targets), 1))
    for column in codes.T:
        prior *= _shares(column, targets, overall, 1)[column] / overall
    if codes.shape[1] > 1:
        cell = np.unique(codes, axis=0, return_inverse=True)[1]
        expected = normalised(prior)[np.unique(cell, return_index=True)[1]]
        prior = _shares(cell, targets, expected, _INTERSECTION_FACES)[cell]
    return bounded(prior, overall)


def from_estimates(probabilities: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """From soft group estimates, by regression: counting them would blur a skew."""
    from sklearn.linear_model import LogisticRegression

    labels, prior = targets.argmax(axis=1), np.zeros(targets.shape)
    if len(present := np.unique(labels)) > 1:
        fitted = LogisticRegression(C=3, solver="newton-cholesky").fit(probabilities, labels)
        prior[:, present] = fitted.predict_proba(probabilities)
    return bounded(prior + 1e-9, class_shares(targets))


def from_clusters(clusters: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each class's density around a face, over that of all classes: a mean over clusterings."""
    overall = class_shares(targets)
    prior = sum(_shares(column, targets, overall, 1)[column] for column in clusters.T)
    return bounded(np.asarray(prior), overall)


def _shares(cell: np.ndarray, targets: np.ndarray, expected: np.ndarray, faces: int) -> np.ndarray:
    """Class shares in each cell, as if it also held some `faces` of the `expected` shares."""
    classes = targets.shape[1]
    counts = np.bincount(cell * classes + targets.argmax(axis=1), None, (cell.max() + 1) * classes)
    return normalised(counts.reshape(-1, classes) + faces * expected).astype(np.float32)


def bounded(prior: np.ndarray, overall: np.ndarray) -> np.ndarray:
    return normalised(np.maximum(normalised(prior), np.minimum(_LEAST_SHARE, overall / 4)))
