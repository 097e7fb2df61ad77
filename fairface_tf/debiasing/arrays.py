"""Debiasing weights from plain arrays, for `model.fit(sample_weight=...)`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.debiasing.bias_prior import group_codes
from fairface_tf.debiasing.evidence import Evidence
from fairface_tf.debiasing.methods.groups import Groups
from fairface_tf.debiasing.methods.latent import Latent
from fairface_tf.errors import InputError
from fairface_tf.models.projection import components
from fairface_tf.traits.clusters import clusters_of


def group_weights(labels: Any, groups: Any, features: Any = None) -> np.ndarray:
    """A weight per face, with a mean of one, under which a group says nothing about the label.

    Args:
        labels: a class per face, or rows of class shares.
        groups: a value per face, or a dict or DataFrame of such columns.
        features: a row per face from a pretrained model, or from yours before its last layer.
            They make the weights much more effective; see docs/debiasing.md.
    """
    targets = one_hot(labels)
    table = pd.DataFrame(groups if isinstance(groups, Mapping) else np.asarray(groups))
    _require_rows(targets, groups=table, features=features)
    # Without a column, everyone is in one group.
    given = group_codes(table) if len(table.columns) else np.zeros((len(targets), 1), int)
    return Groups().weights(Evidence.of(targets, given=given, features=_projected(features))).draws


def latent_weights(
    labels: Any, latents: Any, features: Any = None, *, raise_rare_classes: bool = True
) -> np.ndarray:
    """Like `group_weights`, with clusters of `latents`, (faces, ...), standing in for groups."""
    targets, latents = one_hot(labels), np.asarray(latents, np.float32)
    _require_rows(targets, latents=latents, features=features)
    faces = Evidence.of(
        targets,
        clusters=clusters_of(latents, np.arange(len(latents))),
        features=_projected(features),
        balance_classes=raise_rare_classes,
    )
    return Latent().weights(faces).draws


def one_per_face(labels: Any) -> np.ndarray:
    """Labels as they are, or the largest class in each row of class shares."""
    labels = np.asarray(labels)
    return labels.argmax(axis=1) if labels.ndim == 2 and labels.shape[1] > 1 else labels.ravel()


def one_hot(labels: Any) -> np.ndarray:
    codes, classes = pd.factorize(one_per_face(labels), sort=True)
    if not len(codes) or codes.min() < 0:
        raise InputError("Every face needs a label, and there must be at least one face.")
    return np.eye(max(2, len(classes)), dtype=np.float32)[codes]


def _projected(features: Any) -> Any:
    if features is None:
        return None
    return components([np.asarray(features)], np.arange(len(features)))[0]


def _require_rows(targets: np.ndarray, **arrays: Any) -> None:
    for name, array in arrays.items():
        if array is not None and len(array) != len(targets):
            raise InputError(f"There are {len(targets)} labels but {len(array)} rows of {name}.")
        if array is not None and name != "groups" and not np.isfinite(np.asarray(array)).all():
            raise InputError(f"The {name} hold values that are not finite.")
