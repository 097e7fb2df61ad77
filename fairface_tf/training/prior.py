"""Logit adjustment: offsets, made from the class prior, that favour rare classes."""

import keras
import numpy as np

from fairface_tf.models.heads import LOGITS

_BONUSES = np.concatenate([[0], np.geomspace(0.001, 100, 126)])


def tilted(targets: np.ndarray, factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Targets and weights for faces in a world where each class is `factors` times as common.

    A model trained on them is brought back to this one by the offsets `-log(factors)`.
    """
    weights = targets @ factors
    return (targets * factors / np.where(weights, weights, 1)[:, None]).astype("float32"), weights


def bonus_offsets(prior: np.ndarray, bonus: float) -> np.ndarray:
    """The best rule if a right answer earns 1, plus `bonus` over its class's share.

    That is accuracy plus a multiple of balanced accuracy. Unlike a power of the prior, it leaves
    the common classes nearly even, where moving answers costs much accuracy and gains little.
    """
    return np.log1p(bonus / prior)


def choose_bonus(
    probabilities: np.ndarray, labels: np.ndarray, prior: np.ndarray, accuracy_to_spend: float
) -> float:
    """The bonus with the best balanced accuracy among those that cost little plain accuracy."""
    factors = [np.exp(bonus_offsets(prior, bonus)) for bonus in _BONUSES]
    right = np.array([(probabilities * each).argmax(axis=1) == labels for each in factors])
    balanced = np.mean(
        [right[:, labels == label].mean(axis=1) for label in np.unique(labels)], axis=0
    )
    affordable = right.mean(axis=1) >= right[0].mean() - accuracy_to_spend
    return float(_BONUSES[np.where(affordable, balanced, -1).argmax()])


def correct(head: keras.Model, offsets: np.ndarray) -> None:
    """Builds the correction into the head's bias, so that every copy and export has it."""
    bias = head.get_layer(LOGITS).bias
    bias.assign(bias + offsets.astype("float32"))
