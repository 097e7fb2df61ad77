"""Trains the two-head diversity classifier, on race x gender cells of one size."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import keras
import numpy as np
import pandas as pd

from fairface_tf.data import samplers
from fairface_tf.data.augment import augment
from fairface_tf.data.faces import Faces
from fairface_tf.data.feed import Computed, Feed, Joined
from fairface_tf.data.splits import Split
from fairface_tf.models.backbones.loaded import load_backbone, shared_backbone
from fairface_tf.models.building import DiversityDesign, build_diversity_model
from fairface_tf.models.diversity import HEADS, FrozenDiversity
from fairface_tf.models.features import frozen_features, pixel_keys, predict
from fairface_tf.storage.cache import digest
from fairface_tf.training.fitting import History, fit
from fairface_tf.training.options import Job, Optimisation

# The part of a crop's height that holds brows, eyes and nose.
_EYES_AND_NOSE = (0.22, 0.6)


@dataclass(frozen=True)
class DiversityTraining:
    """Everything that decides a diversity classifier, apart from its faces."""

    design: DiversityDesign
    optimisation: Optimisation
    cell_target: int | None = None
    region: str = "face"
    seed: int = 0


@dataclass
class TrainedDiversity:
    classifier: FrozenDiversity
    history: History
    cells: pd.DataFrame  # what sampling did to each race x gender cell
    test_probabilities: dict[str, np.ndarray]


def head_values(faces: Faces) -> dict[str, list[str]]:
    """The values of the first two group columns, in the order of the heads' outputs."""
    usable = faces.groups.iloc[faces.usable, : len(HEADS)]
    return {column: sorted(values.unique()) for column, values in usable.items()}


def head_labels(faces: Faces) -> dict[str, np.ndarray]:
    """Class numbers for both heads."""
    return {
        head: pd.Index(values).get_indexer(faces.groups[column])
        for head, (column, values) in zip(HEADS, head_values(faces).items(), strict=True)
    }


def train_diversity(
    training: DiversityTraining, faces: Faces, split: Split, job: Job
) -> TrainedDiversity:
    """The first two group columns of `faces` are race and gender."""
    design, seed = training.design, training.seed
    settings = training.optimisation.for_faces(len(split.train))
    frozen, store = design.backbone.pretrained, faces.store
    keras.utils.set_random_seed(seed)
    load = shared_backbone if frozen else load_backbone
    backbone = load(design.backbone, store.crops.shape[-1])
    labels = head_labels(faces)
    cells = labels["race"] * (labels["gender"].max() + 1) + labels["gender"]

    # Copies are made after splitting and from training faces alone, so none can leak.
    target = training.cell_target or samplers.cell_target(cells[split.train])
    copied = split.train[samplers.oversample(cells[split.train], target, seed)]
    copies = augment(store.crops[copied], np.random.default_rng(seed))
    crops: Any = Joined(store.crops, copies)
    keys: Any = np.concatenate([store.keys, pixel_keys(copies, np.arange(len(copies)))])
    if training.region == "eyes_and_nose":
        crops, keys = Computed(partial(_eyes_and_nose, crops)), None
    # From here on a "position" indexes these: training faces, their copies, validation faces.
    rows = np.concatenate([split.train, len(cells) + np.arange(len(copied)), split.validation])
    origins = np.concatenate([split.train, copied, split.validation])
    pool = cells[origins[: len(split.train) + len(copied)]]

    def plan(rng: np.random.Generator) -> np.ndarray:
        # Undersampling anew each epoch balances the cells without wasting the larger ones' faces.
        kept = samplers.undersample(pool, target, rng)
        return kept[samplers.stratified(pool[kept], settings.batch_size, rng)]

    inputs: Any = Computed(lambda positions: crops[rows[positions]])
    if frozen:
        # One view is enough to learn from, and halves the longest step of a run.
        inputs = frozen_features(backbone, design.layers, crops, rows, keys=keys, to_train_on=True)
    counts = {head: int(values.max()) + 1 for head, values in labels.items()}
    model = build_diversity_model(
        design, backbone, counts, crops, rows[: len(pool)], keys=keys, seed=seed
    )
    targets = {head: np.eye(counts[head], dtype="float32")[labels[head][origins]] for head in HEADS}
    feed = Feed(
        (inputs, targets),
        plan,
        settings.batch_size,
        seed=seed,
        augmentation=settings.augment,
    )
    validation = np.arange(len(pool), len(rows))
    history = fit(model.with_parts(mirror=False), feed, validation, settings, job)

    if not frozen:
        backbone.key = digest(*backbone.network.get_weights())
        backbone.network.trainable = False
    test = frozen_features(
        backbone, design.layers, crops, split.test, keys=keys, mirror=design.mirror
    )
    return TrainedDiversity(
        FrozenDiversity(backbone, design.layers, model.head, design.mirror),
        history,
        _sampling_table(faces, split.train, copied, target),
        predict(model, test, np.arange(len(split.test))),
    )


def _sampling_table(
    faces: Faces, train: np.ndarray, copied: np.ndarray, target: int
) -> pd.DataFrame:
    cells = faces.groups.iloc[np.concatenate([train, copied]), :2]
    is_copy = np.arange(len(cells)) >= len(train)
    table = cells.assign(faces=~is_copy, copies=is_copy).groupby(list(cells), as_index=False).sum()
    table["per epoch"] = (table["faces"] + table["copies"]).clip(upper=target)
    return table


def _eyes_and_nose(crops: Joined, rows: np.ndarray) -> np.ndarray:
    """The crops with everything else greyed out."""
    part = crops[rows]
    top, bottom = (round(edge * part.shape[1]) for edge in _EYES_AND_NOSE)
    part[:, :top] = part[:, bottom:] = 128
    return part
