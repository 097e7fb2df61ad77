"""Collects what the debiasing methods need to know about the training faces."""

from functools import partial
from typing import Any

import cv2
import numpy as np
import pandas as pd

from fairface_tf.data.faces import Faces
from fairface_tf.data.feed import Computed
from fairface_tf.debiasing import hints
from fairface_tf.debiasing.methods import Clues
from fairface_tf.debiasing.probe import components
from fairface_tf.recipes import Recipe
from fairface_tf.training.diversity import DiversityClassifier

_THUMBNAIL = 12


def collect(
    recipe: Recipe,
    faces: Faces,
    rows: np.ndarray,
    features: np.ndarray,
    looks: Any,
    diversity: DiversityClassifier | None,
) -> Clues:
    """`features` has a row for each of `rows`. `looks` are features to cluster by, or None."""
    nothing = np.zeros((len(rows), 0), int)
    estimated, soft, clusters = nothing, None, nothing
    if diversity:
        shares = [each[rows] for each in diversity.probabilities(faces).values()]
        estimated = np.array([each.argmax(axis=1) for each in shares]).T
        soft = np.hstack(shares) if recipe.debias.estimates == "soft" else None
    if looks is not None:
        clusters = hints.clusterings(components([looks], rows, hints.DIMENSIONS, False)[0])
    return Clues(
        np.eye(len(faces.classes), dtype="float32")[faces.labels[rows]],
        faces.clusters[rows],
        features,
        hints.group_codes(_given(recipe, faces.groups.iloc[rows])),
        estimated,
        clusters,
        soft,
        balance_classes=not recipe.head.prior_correction,
    )


def thumbnails(crops: np.ndarray) -> Computed:
    """Colour, light and pose. A network trained on the label would cluster faces by their label."""
    shrink = partial(cv2.resize, dsize=(_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA)
    return Computed(lambda rows: np.array([shrink(crops[row]) for row in rows]))


def _given(recipe: Recipe, groups: pd.DataFrame) -> pd.DataFrame:
    """Columns that tell training faces apart. `auto` would be misled by a mostly empty one."""
    known = groups.replace("", None)[recipe.debias.columns(list(groups))]
    least = 0.5 if recipe.debias.method == "auto" else 0
    return known.loc[:, (known.nunique() > 1) & (known.notna().mean() >= least)]
