"""Turns a debiasing method's weights into the epoch plan and sample weights of a `Feed`."""

from dataclasses import replace
from typing import Any

import keras
import numpy as np

from fairface_tf.data import samplers
from fairface_tf.data.feed import Feed
from fairface_tf.debiasing.method import Method
from fairface_tf.models.features import predict
from fairface_tf.training.collecting import Collector
from fairface_tf.training.resampling import Resampler, by_latents


def make_feed(
    method: Method, collector: Collector, targets: np.ndarray, emphasis: np.ndarray
) -> Feed:
    """`targets` has a row per face. `emphasis` multiplies each training face's draws."""
    training, faces, rows = collector.training, collector.faces, collector.train_rows
    inputs = faces.store.crops if collector.learner.dbvae else collector.learner.inputs
    size, strength = training.optimisation.batch_size, training.optimisation.augment
    options: dict[str, Any] = {"seed": training.seed, "augmentation": strength}

    if training.design.frozen and "logits" in method.follows:
        known = collector.evidence(rows, method.needs - {"features"})

        def by_own_errors(model: keras.Model) -> np.ndarray:
            logits = np.log(predict(model, inputs, rows) + 1e-12)
            return method.weights(replace(known, logits=logits)).draws

        return Resampler((inputs, targets), rows, by_own_errors, size, **options)
    if collector.learner.dbvae and "latents" in method.follows:
        weigh = by_latents(method, collector.evidence(rows, ()), inputs, rows)
        return Resampler((inputs, targets), rows, weigh, size, class_names=faces.classes, **options)

    weights = method.weights(collector.evidence(rows, method.needs))
    arrays: list[Any] = [inputs, targets]
    draws = weights.draws * emphasis
    if weights.loss is not None:
        arrays.append(np.zeros(len(targets), "float32"))
        arrays[2][rows] = weights.loss
    if weights.augmented is not None:
        options["augmentation"] = np.full(len(targets), strength)
        options["augmentation"][rows[weights.augmented]] = max(strength, 1.0)
    return Feed(arrays, lambda rng: rows[samplers.weighted(draws, rng)], size, **options)
