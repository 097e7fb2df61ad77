"""The two-head diversity classifier: training it, and what other models take from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import keras
import numpy as np
import pandas as pd

from fairface_tf.data import samplers
from fairface_tf.data.augment import augment
from fairface_tf.data.faces import Faces
from fairface_tf.data.feed import Computed, Feed, Joined, gather
from fairface_tf.data.splits import Split
from fairface_tf.models.backbones import Backbone, load_backbone
from fairface_tf.models.heads import diversity_heads, transferred
from fairface_tf.recipes import Recipe
from fairface_tf.recipes.schema import Tap
from fairface_tf.storage.cache import digest
from fairface_tf.training.features import frozen_features, predict
from fairface_tf.training.fitting import History, Job, fit

HEADS = {"race": "Subgroup", "gender": "Gender"}
# The columns that estimates get in tables, and the confidence below which a face is `Other`.
ESTIMATED = {"race": "estimated subgroup", "gender": "estimated gender"}
OTHER, LEAST_CONFIDENCE = "Other", 0.5
# The part of a crop's height that holds brows, eyes and nose.
_EYES_AND_NOSE = (0.22, 0.6)


@dataclass
class DiversityClassifier:
    backbone: Backbone
    taps: list[Tap]
    heads: keras.Model
    mirror: bool

    @classmethod
    def from_model(
        cls, model: keras.Model, key: str, taps: list[Tap], mirror: bool
    ) -> "DiversityClassifier":
        """Takes apart what `as_model` put together."""
        network = model.get_layer("features").get_layer("backbone")
        network.trainable = False
        return cls(Backbone(network, key), taps, model.get_layer("diversity_heads"), mirror)

    def as_model(self, shape: Sequence[int], features_only: bool = False) -> keras.Model:
        """Crops in; both heads' probabilities out, or their hidden layers."""
        crops = keras.Input(tuple(shape), name="crops")
        extractor = self.backbone.extractor(self.taps, shape, self.mirror)
        extractor.name = "features"
        top = transferred(self.heads, list(HEADS)) if features_only else self.heads
        return keras.Model(crops, top(extractor(crops)), name="diversity")

    def hidden(self, faces: Faces, names: Sequence[str]) -> dict[str, np.ndarray]:
        """The R and G features of every row."""
        return self._run(transferred(self.heads, names), faces)

    def probabilities(self, faces: Faces) -> dict[str, np.ndarray]:
        """Each head's output for every row. These stay in memory: see docs/responsible-use.md."""
        return self._run(self.heads, faces)

    def estimated_groups(self, faces: Faces) -> pd.DataFrame:
        """`Subgroup k` or `Other`, and `Gender k`, for every row. In memory only, likewise."""
        estimates = pd.DataFrame()
        for head, shares in self.probabilities(faces).items():
            names = np.array(class_names(head, shares.shape[1]))[shares.argmax(axis=1)]
            estimates[ESTIMATED[head]] = np.where(
                shares.max(axis=1) < LEAST_CONFIDENCE, OTHER, names
            )
        return estimates[list(ESTIMATED.values())]

    def _run(self, model: keras.Model, faces: Faces) -> dict[str, np.ndarray]:
        rows, store = np.arange(len(faces.rows)), faces.store
        features = frozen_features(
            self.backbone, self.taps, store.crops, store.key, rows, self.mirror
        )
        return predict(model, features, rows)


@dataclass
class TrainedDiversity:
    classifier: DiversityClassifier
    history: History
    cells: pd.DataFrame  # what sampling did to each race x gender cell
    test_probabilities: dict[str, np.ndarray]


def class_names(head: str, count: int) -> list[str]:
    return [f"{HEADS[head]} {number}" for number in range(1, count + 1)]


def head_labels(faces: Faces) -> dict[str, np.ndarray]:
    """Class numbers for both heads, in the alphabetical order of the first two group columns."""
    usable = faces.groups.iloc[faces.usable]
    return {
        head: pd.Index(sorted(usable[column].unique())).get_indexer(faces.groups[column])
        for head, column in zip(HEADS, faces.groups, strict=False)
    }


def train_diversity(recipe: Recipe, faces: Faces, split: Split, job: Job) -> TrainedDiversity:
    settings, frozen = recipe.diversity, recipe.backbone.pretrained
    keras.utils.set_random_seed(recipe.seed)
    backbone = load_backbone(recipe.backbone, faces.store.crops.shape[-1])
    taps, shape = list(settings.taps or backbone.pooled), faces.store.crops.shape[1:]
    labels = head_labels(faces)
    cells = labels["race"] * (labels["gender"].max() + 1) + labels["gender"]

    # Copies are made after splitting and from training faces alone, so none can leak.
    target = settings.cell_target or samplers.cell_target(cells[split.train])
    copied = split.train[samplers.oversample(cells[split.train], target, recipe.seed)]
    copies = augment(faces.store.crops[copied], np.random.default_rng(recipe.seed))
    crops: Any = Joined(faces.store.crops, copies)
    if settings.region == "eyes_and_nose":
        crops = Computed(partial(_eyes_and_nose, crops))
    key = digest(faces.store.key, copies, settings.region)
    # From here on a "position" indexes these: training faces, their copies, validation faces.
    rows = np.concatenate([split.train, len(cells) + np.arange(len(copied)), split.validation])
    origins = np.concatenate([split.train, copied, split.validation])
    pool = cells[origins[: len(split.train) + len(copied)]]

    def plan(rng: np.random.Generator) -> np.ndarray:
        # Undersampling anew each epoch balances the cells without wasting the larger ones' faces.
        kept = samplers.undersample(pool, target, rng)
        return kept[samplers.stratified(pool[kept], settings.train.batch_size, rng)]

    extractor = backbone.extractor(taps, shape)
    if frozen:
        # One view is enough to learn from, and halves the longest step of a run.
        inputs: Any = frozen_features(
            backbone, taps, crops, key, rows, mirror=False, to_train_on=True
        )
        samples = gather(inputs, samplers.spread(np.arange(len(pool)), 2000))
    else:
        inputs = Computed(lambda positions: crops[rows[positions]])
        samples = predict(extractor, crops, rows[:2])
    counts = {head: int(values.max()) + 1 for head, values in labels.items()}
    # Seeded again, so that the heads do not depend on what had to be loaded or computed above.
    keras.utils.set_random_seed(recipe.seed)
    heads = diversity_heads(
        samples,
        counts,
        settings.shared_width,
        settings.head_width,
        dropout=settings.dropout,
        standardise=frozen,
    )
    model = heads if frozen else keras.Model(extractor.input, heads(extractor.output))
    targets = {head: np.eye(counts[head], dtype="float32")[labels[head][origins]] for head in HEADS}
    feed = Feed(
        (inputs, targets),
        plan,
        settings.train.batch_size,
        seed=recipe.seed,
        augmentation=settings.train.augment,
    )
    history = fit(
        model, feed, np.arange(len(pool), len(rows)), settings.train, job, recipe.hardware
    )

    if not frozen:
        backbone.key = digest(*backbone.network.get_weights())
        backbone.network.trainable = False
    mirror = recipe.backbone.mirror
    test_key = digest(faces.store.key, settings.region)
    test = frozen_features(backbone, taps, crops, test_key, split.test, mirror)
    sampling = faces.groups.iloc[origins[: len(pool)], :2].assign(
        faces=np.arange(len(pool)) < len(split.train),
        copies=np.arange(len(pool)) >= len(split.train),
    )
    sampling = sampling.groupby(list(sampling.columns[:2]), as_index=False).sum()
    sampling["per epoch"] = (sampling["faces"] + sampling["copies"]).clip(upper=target)
    return TrainedDiversity(
        DiversityClassifier(backbone, taps, heads, mirror),
        history,
        sampling,
        predict(heads, test, np.arange(len(split.test))),
    )


def _eyes_and_nose(crops: Joined, rows: np.ndarray) -> np.ndarray:
    """The crops with everything else greyed out."""
    part = crops[rows]
    top, bottom = (round(edge * part.shape[1]) for edge in _EYES_AND_NOSE)
    part[:, :top] = part[:, bottom:] = 128
    return part
