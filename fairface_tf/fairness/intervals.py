"""Intervals for rates, for means of rates and for gaps between rates. NaN means undefined."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special  # scipy.stats would add half a second to every start.

ALPHA = 0.05


class Estimate(NamedTuple):
    """Values with the ends of their intervals, as arrays of one shape."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def complement(self) -> "Estimate":
        return Estimate(1 - self.value, 1 - self.high, 1 - self.low)


@dataclass(frozen=True)
class Rate:
    """`count` out of `total`, where `design_effect` faces are worth one independent face."""

    count: np.ndarray
    total: np.ndarray
    design_effect: np.ndarray

    @property
    def value(self) -> np.ndarray:
        return divide(self.count, self.total)

    def estimate(self, alpha: float = ALPHA) -> Estimate:
        return clopper_pearson(self.value, self.total / self.design_effect, alpha)

    def complement(self) -> "Rate":
        return Rate(self.total - self.count, self.total, self.design_effect)

    def __getitem__(self, index: Any) -> "Rate":
        return Rate(self.count[index], self.total[index], self.design_effect[index])


def divide(top: np.ndarray | float, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.nan)


def t_quantile(freedom: np.ndarray | float, alpha: float = ALPHA) -> np.ndarray:
    return special.stdtrit(np.maximum(freedom, 1), 1 - alpha / 2)


def clopper_pearson(value: np.ndarray, size: np.ndarray, alpha: float = ALPHA) -> Estimate:
    """The exact binomial interval; `size` may be an effective, fractional number of faces."""
    hits, misses = value * size, (1 - value) * size
    low = np.where(value == 0, 0, special.betaincinv(hits, misses + 1, alpha / 2))
    high = np.where(value == 1, 1, special.betaincinv(hits + 1, misses, 1 - alpha / 2))
    return Estimate(value, low, high)


def weighted_mean(parts: Estimate, weights: np.ndarray, stretch: float = 1.0) -> Estimate:
    """Combine independent estimates along the last axis (MOVER). Weight 0 leaves a part out."""
    shares = divide(weights, weights.sum(axis=-1, keepdims=True))

    def scaled(values: np.ndarray) -> np.ndarray:
        return np.where(shares == 0, 0, shares * values)

    value = np.clip(scaled(parts.value).sum(axis=-1), 0, 1)
    below = stretch * np.linalg.norm(scaled(parts.value - parts.low), axis=-1)
    above = stretch * np.linalg.norm(scaled(parts.high - parts.value), axis=-1)
    return Estimate(value, np.maximum(value - below, 0), np.minimum(value + above, 1))


def range_interval(rates: Rate, alpha: float) -> tuple[float, float, tuple[int, int]]:
    """Bounds on the highest true rate minus the lowest, from the difference of every pair.

    Any pair could raise the lower bound by luck, so `alpha` is shared among them. The upper bound
    fails only if it fails for the one truly widest pair, so it needs no correction.
    Also returns the higher and lower group of the pair that sets the lower bound.
    """
    groups = len(rates.total)
    value, low, high = rates.estimate(alpha / (groups * (groups - 1) / 2))
    differences = value[:, None] - value
    least = differences - np.hypot((value - low)[:, None], high - value)
    value, low, high = rates.estimate()
    most = differences + np.hypot((high - value)[:, None], value - low)
    np.fill_diagonal(most, 0)
    clearest = divmod(int(least.argmax()), groups)
    return max(float(least.max()), 0.0), min(float(most.max()), 1.0), clearest
