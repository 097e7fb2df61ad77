"""The faces that both sides of a comparison work on."""

import shutil
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd

from fairface_tf.data import synthetic
from fairface_tf.data.augment import augment
from fairface_tf.data.faces import Faces
from fairface_tf.data.readers import locate
from fairface_tf.data.samplers import spread
from fairface_tf.data.splits import Split
from fairface_tf.recipes import Recipe, load_recipe, recipe_for_source
from fairface_tf.workflows.sources import make_splits, open_faces


def photos(folder: Path, count: int) -> Path:
    """GENKI-4K photos in two class folders. Alignment was tuned on MTFL."""
    files = sorted(Path(locate("genki4k"), "files").glob("*.jpg"))
    for place, row in enumerate(spread(np.arange(len(files)), count)):
        (target := folder / f"photos{count}" / "ab"[place % 2]).mkdir(parents=True, exist_ok=True)
        shutil.copy(files[row], target)
    return folder / f"photos{count}"


def synthetic_table(folder: Path, count: int) -> Path:
    """A CSV of `count` different JPEG crops, made by varying the drawn faces."""
    (folder / "img").mkdir(parents=True)
    table, pictures = synthetic.make("smile")
    rng, rows = np.random.default_rng(0), np.arange(count) % len(table)
    for number, row in enumerate(rows):
        blotches = cv2.resize(rng.normal(0, 12, (6, 6, 3)), pictures.shape[1:3])
        picture = (augment(pictures[[row]], rng)[0] + blotches).clip(0, 255).astype(np.uint8)
        cv2.imwrite(str(folder / f"img/{number}.jpg"), picture)
    listed = table.iloc[rows].assign(file=[f"img/{number}.jpg" for number in range(count)])
    listed.to_csv(folder / "faces.csv", index=False)
    return folder / "faces.csv"


def small_backbone(path: str) -> None:
    """Random weights: it stands in for FaceNet, whose cost per face is timed on its own."""
    from fairface_tf.models.backbones.paper_cnn import PaperCnn

    PaperCnn("paper_cnn").build((48, 48, 3), frozen=False).save(path)


def smiles(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Aligned GENKI-4K crops and their labels."""
    faces = open_faces(recipe_for_source("genki4k"))
    rows = spread(faces.usable, count)
    return np.array(faces.store.crops[rows]), faces.labels[rows]


def probe_accuracy(features: np.ndarray, labels: np.ndarray) -> float:
    """That of a linear model on these features, over four fixed folds."""
    from sklearn.linear_model import RidgeClassifierCV
    from sklearn.model_selection import cross_val_score

    probe = RidgeClassifierCV(np.geomspace(1, 1e4, 9))
    return float(cross_val_score(probe, features.astype("float64"), labels, cv=4).mean())


def paper_split(*overrides: str) -> tuple[Recipe, Faces, Split]:
    recipe = load_recipe("expression_paper", overrides)
    faces = open_faces(recipe)
    return recipe, faces, make_splits(recipe, faces)[0]


def balanced_accuracy(labels: np.ndarray, scores: Any) -> float:
    return float(pd.Series(scores.argmax(axis=1) == labels).groupby(labels).mean().mean())
