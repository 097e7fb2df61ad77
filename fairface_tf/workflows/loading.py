"""A source's aligned crops, labels and groups as arrays, for a user's own training code."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.data.label import joined
from fairface_tf.recipes import make_recipe
from fairface_tf.workflows.sources import log_notes, make_splits, open_faces


@dataclass(frozen=True)
class LabelledCrops:
    """One split's faces; every field has an entry per face."""

    images: np.ndarray  # uint8 crops
    # Positions in `LoadedSplits.classes`. With several labels, a dict of those, with -1 for none.
    labels: Any
    groups: pd.DataFrame  # categorical columns, with the same categories in every part
    identities: np.ndarray  # one number for a person's faces and for copies of an image


@dataclass(frozen=True)
class LoadedSplits:
    """What `load_data` returns. With two classes, an evident positive one is the second."""

    classes: Any  # a list of names; with several labels, a dict of such lists
    train: LabelledCrops
    validation: LabelledCrops
    test: LabelledCrops
    rejected: pd.DataFrame  # file and reason


def load_data(source: str | Path, *, seed: int = 0, **data: Any) -> LoadedSplits:
    """Reads, aligns and splits as the steps do. Keywords are a recipe's `data` keys."""
    recipe = make_recipe({"seed": seed, "data": {"source": str(source), **data}})
    faces = open_faces(recipe)
    log_notes(faces)
    (split,) = make_splits(recipe, faces)
    groups = faces.groups.iloc[faces.usable].astype("category")
    labels = faces.each_label
    parts = [
        LabelledCrops(
            np.asarray(faces.store.crops[rows]),
            joined(labels, [label.codes[rows] for label in labels]),
            groups.loc[rows].reset_index(drop=True),
            faces.units[rows],
        )
        for rows in (split.train, split.validation, split.test)
    ]
    classes = joined(labels, [label.classes for label in labels])
    return LoadedSplits(classes, parts[0], parts[1], parts[2], faces.rejected)
