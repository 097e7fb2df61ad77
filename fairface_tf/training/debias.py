"""What `debias.method` does to training: each method is an epoch plan or sample weights."""

from typing import Any

import numpy as np

from fairface_tf.data import samplers
from fairface_tf.data.faces import Faces
from fairface_tf.data.feed import Feed
from fairface_tf.recipes import Recipe
from fairface_tf.training.resampling import LatentResampler

# `augment_rare` draws the rarest quarter of the faces twice as often as the rest, augmented.
_RARE_SHARE, _RARE_WEIGHT = 0.25, 2.0


def make_feed(
    recipe: Recipe,
    faces: Faces,
    rows: np.ndarray,
    inputs: Any,
    targets: np.ndarray,
    rarity: np.ndarray | None = None,
) -> Feed:
    """An epoch has as many draws under every method. `rarity`, per row, is for `augment_rare`."""
    method, train = recipe.debias.method, recipe.train
    if method == "latent_paper":
        return LatentResampler(
            inputs,
            targets,
            train.batch_size,
            rows=rows,
            class_names=faces.classes,
            seed=recipe.seed,
            augmentation=train.augment,
        )
    arrays, weights = [inputs, targets], np.ones(len(rows))
    augmentation = np.full(len(targets), train.augment)
    if method == "balanced_batches":
        weights = samplers.balancing_weights(faces.labels[rows])
    elif method == "class_weights":
        arrays.append(np.zeros(len(targets), "float32"))
        arrays[2][rows] = samplers.balancing_weights(faces.labels[rows])
    elif rarity is not None:
        rare = np.argsort(-rarity, kind="stable")[: round(_RARE_SHARE * len(rows))]
        weights[rare] = _RARE_WEIGHT
        augmentation[rows[rare]] = max(train.augment, 1.0)
    return Feed(
        arrays,
        lambda rng: rows[samplers.weighted(weights, rng)],
        train.batch_size,
        seed=recipe.seed,
        augmentation=augmentation,
    )


def learned_prior(feed: Feed) -> np.ndarray:
    """The class shares that the model saw in the last epoch, counting sample weights."""
    rows = feed.rows.ravel()
    weights = feed.arrays[2][rows] if len(feed.arrays) > 2 else np.ones(len(rows))
    # One more of each, since a resampled epoch can miss a class.
    seen = weights @ feed.arrays[1][rows] + 1
    return seen / seen.sum()
