"""Logit adjustment: a multiple of the log class prior comes off, which favours rare classes."""

import keras
import numpy as np

from fairface_tf.models.heads import LOGITS

_STRENGTHS = np.linspace(0, 1.5, 31)


def choose_strength(
    probabilities: np.ndarray, labels: np.ndarray, prior: np.ndarray, accuracy_to_spend: float
) -> float:
    """The strength with the best balanced accuracy among those that cost little plain accuracy."""
    right = np.array([(probabilities / prior**t).argmax(axis=1) == labels for t in _STRENGTHS])
    balanced = np.mean(
        [right[:, labels == label].mean(axis=1) for label in np.unique(labels)], axis=0
    )
    affordable = right.mean(axis=1) >= right[0].mean() - accuracy_to_spend
    return round(float(_STRENGTHS[np.where(affordable, balanced, -1).argmax()]), 2)


def correct(head: keras.Model, prior: np.ndarray, strength: float) -> None:
    """Builds the correction into the head's bias, so that every copy and export has it."""
    bias = head.get_layer(LOGITS).bias
    bias.assign(bias - (strength * np.log(prior)).astype("float32"))
