"""Debiasing weights from plain arrays, for `model.fit(sample_weight=...)`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.debiasing import hints, weights
from fairface_tf.debiasing.probe import components
from fairface_tf.errors import InputError


def group_weights(labels: Any, groups: Any, features: Any = None) -> np.ndarray:
    """A weight per face, with a mean of one, under which a group says nothing about the label.

    Args:
        labels: a class per face, or rows of class shares.
        groups: a value per face, or a dict or DataFrame of such columns.
        features: a row per face from a pretrained model, or from yours before its last layer.
            They make the weights much more effective; see docs/debiasing.md.
    """
    targets = _one_hot(labels)
    table = pd.DataFrame(groups if isinstance(groups, Mapping) else np.asarray(groups))
    _require_rows(targets, groups=table, features=features)
    expected = hints.from_groups(hints.group_codes(table), targets)
    return weights.Correction(expected, targets).for_features(_projected(features))


def latent_weights(
    labels: Any, latents: Any, features: Any = None, *, raise_rare_classes: bool = True
) -> np.ndarray:
    """Like `group_weights`, with neighbourhoods in `latents` standing in for the groups."""
    targets, latents = _one_hot(labels), np.asarray(latents, np.float32)
    _require_rows(targets, latents=latents, features=features)
    latents = latents.reshape(len(latents), -1)
    if latents.shape[1] > hints.DIMENSIONS:
        latents = _projected(latents, hints.DIMENSIONS, False)
    correction = weights.Correction.by_density(
        hints.clusterings(latents), targets, raise_rare_classes
    )
    return correction.for_features(_projected(features))


def one_per_face(labels: Any) -> np.ndarray:
    """Labels as they are, or the largest class in each row of class shares."""
    labels = np.asarray(labels)
    return labels.argmax(axis=1) if labels.ndim == 2 and labels.shape[1] > 1 else labels.ravel()


def _one_hot(labels: Any) -> np.ndarray:
    codes, classes = pd.factorize(one_per_face(labels), sort=True)
    if not len(codes) or codes.min() < 0:
        raise InputError("Every face needs a label, and there must be at least one face.")
    return np.eye(max(2, len(classes)), dtype=np.float32)[codes]


def _projected(features: Any, *how: Any) -> Any:
    if features is None:
        return None
    return components([np.asarray(features)], np.arange(len(features)), *how)[0]


def _require_rows(targets: np.ndarray, **arrays: Any) -> None:
    for name, array in arrays.items():
        if array is not None and len(array) != len(targets):
            raise InputError(f"There are {len(targets)} labels but {len(array)} rows of {name}.")
        if array is not None and name != "groups" and not np.isfinite(np.asarray(array)).all():
            raise InputError(f"The {name} hold values that are not finite.")
