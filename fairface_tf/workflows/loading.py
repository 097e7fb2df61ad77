"""A source's aligned crops, labels and groups as arrays, for a user's own training code."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.recipes import make_recipe
from fairface_tf.workflows.sources import make_splits, open_faces


@dataclass(frozen=True)
class Part:
    images: np.ndarray  # uint8 crops
    labels: np.ndarray  # positions in `Data.classes`
    groups: pd.DataFrame  # categorical columns, with the same categories in every part
    identities: np.ndarray  # one number for a person's faces and for copies of an image


@dataclass(frozen=True)
class Data:
    classes: list[str]
    train: Part
    validation: Part
    test: Part
    rejected: pd.DataFrame  # file and reason


def load_data(source: str | Path, *, seed: int = 0, **data: Any) -> Data:
    """Reads, aligns and splits as the steps do. Keywords are a recipe's `data` keys."""
    recipe = make_recipe({"seed": seed, "data": {"source": str(source), **data}})
    faces = open_faces(recipe)
    (split,) = make_splits(recipe, faces)
    groups = faces.groups.iloc[faces.usable].astype("category")
    parts = [
        Part(
            np.asarray(faces.store.crops[rows]),
            faces.labels[rows],
            groups.loc[rows].reset_index(drop=True),
            faces.clusters[rows],
        )
        for rows in (split.train, split.validation, split.test)
    ]
    return Data(faces.classes, parts[0], parts[1], parts[2], faces.rejected)
