"""Turns a debiasing method's weights into the epoch plan or sample weights of a `Feed`."""

from typing import Any

import keras
import numpy as np

from fairface_tf.data import samplers
from fairface_tf.data.faces import Faces
from fairface_tf.data.feed import Feed
from fairface_tf.debiasing.weights import Correction
from fairface_tf.recipes import Recipe
from fairface_tf.training.features import predict
from fairface_tf.training.resampling import LatentResampler, Resampler

# `augment_rare` draws the rarest quarter of the faces twice as often as the rest, augmented.
_RARE_SHARE, _RARE_WEIGHT = 0.25, 2.0


def resamples_latents(recipe: Recipe, method: str) -> bool:
    """Whether the weights come from the DB-VAE itself, anew each epoch."""
    return bool(recipe.vae) and method in ("latent", "latent_paper")


def make_feed(
    recipe: Recipe,
    method: str,
    faces: Faces,
    rows: np.ndarray,
    inputs: Any,
    targets: np.ndarray,
    weights: np.ndarray | Correction,
) -> Feed:
    """An epoch has as many draws under every method.

    There is a weight for each of `rows`. A correction gives new ones before each epoch.
    """
    train = recipe.train
    if resamples_latents(recipe, method):
        return LatentResampler(
            inputs,
            targets,
            train.batch_size,
            rule="paper" if method == "latent_paper" else "within_class",
            raise_rare_classes=not recipe.head.prior_correction,
            rows=rows,
            class_names=faces.classes,
            seed=recipe.seed,
            augmentation=train.augment,
        )
    if isinstance(weights, Correction):

        def by_own_errors(model: keras.Model) -> np.ndarray:
            return weights.for_logits(np.log(predict(model, inputs, rows) + 1e-12))

        return Resampler((inputs, targets), rows, by_own_errors, train.batch_size, seed=recipe.seed)
    arrays, draws = [inputs, targets], weights
    augmentation = np.full(len(targets), train.augment)
    if method == "class_weights":
        arrays.append(np.zeros(len(targets), "float32"))
        arrays[2][rows], draws = weights, np.ones(len(rows))
    elif method == "augment_rare":
        rare = np.argsort(-weights, kind="stable")[: round(_RARE_SHARE * len(rows))]
        draws = np.ones(len(rows))
        draws[rare] = _RARE_WEIGHT
        augmentation[rows[rare]] = max(train.augment, 1.0)
    return Feed(
        arrays,
        lambda rng: rows[samplers.weighted(draws, rng)],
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
