"""Rare classes. Everything that leans on, or corrects for, how common each class is."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

_BONUSES = np.concatenate([[0], np.geomspace(0.001, 100, 126)])


def class_shares(targets: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """From rows of class shares, with one more face of each class so that none is 0."""
    counts = (targets.sum(axis=0) if weights is None else weights @ targets) + 1
    return counts / counts.sum()


def adjustment(shares: np.ndarray, strength: float = 1.0) -> np.ndarray:
    """Logit adjustment: the offsets that take a model's lean to common classes off it."""
    return -strength * np.log(shares)


def leaving_rare_classes(
    prior: np.ndarray, targets: np.ndarray, most_boost: float = 1.0
) -> np.ndarray:
    """A bias-only prior whose correction raises a rare class at most `most_boost` times."""
    shares = class_shares(targets)
    boost = np.minimum(1 / (len(shares) * shares), most_boost) if most_boost > 1 else 1
    return normalised(prior / (shares * boost).astype(prior.dtype))


def normalised(rows: np.ndarray) -> np.ndarray:
    return rows / (rows @ np.ones(rows.shape[1], rows.dtype))[:, None]


@dataclass(frozen=True)
class RareClasses:
    """A tilt of the training towards rare classes, and the one shift of the logits after it."""

    draws: float = 0.0  # `debias.rare_class_draws`
    correction: float | Literal["auto"] = 0.0  # `head.prior_correction`
    accuracy_to_spend: float = 0.025

    def tilt(self, targets: np.ndarray) -> np.ndarray:
        """How many times as common each class becomes, given the training faces' targets."""
        return class_shares(targets) ** -self.draws

    def offsets(
        self, shares: np.ndarray, probabilities: np.ndarray, labels: np.ndarray
    ) -> tuple[np.ndarray, float | None]:
        """The correction for a model that learned these class `shares`, and any bonus chosen.

        Only `auto` reads the validation faces' `probabilities` and `labels`.
        """
        if self.correction != "auto":
            return adjustment(shares, self.correction), None
        if not len(labels):
            return np.zeros(len(shares)), None
        bonus = choose_bonus(probabilities, labels, shares, self.accuracy_to_spend)
        return bonus_offsets(shares, bonus), bonus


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
