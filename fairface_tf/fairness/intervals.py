"""Intervals for rates and for means of rates. NaN means undefined."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special  # scipy.stats would add half a second to every start.

ALPHA = 0.05
# The independent faces at which an interval is at most 23 points either way, whatever the rate.
# It is the widest interval that decides, or a group would be judged only when it is unlucky.
ENOUGH_EVIDENCE = 20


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

    @property
    def evidence(self) -> np.ndarray:
        """The number of independent faces that would give the same interval."""
        return np.round(self.total / self.design_effect, 9)

    @property
    def judged(self) -> np.ndarray:
        """Where the interval is narrow enough for the measured value to stand."""
        return self.evidence >= ENOUGH_EVIDENCE

    def estimate(self, alpha: float = ALPHA) -> Estimate:
        return clopper_pearson(self.value, self.evidence, alpha)

    def complement(self) -> "Rate":
        return Rate(self.total - self.count, self.total, self.design_effect)

    def __getitem__(self, index: Any) -> "Rate":
        return Rate(self.count[index], self.total[index], self.design_effect[index])


def join_rates(rates: Iterable[Rate], axis: int = 0) -> Rate:
    parts = [(rate.count, rate.total, rate.design_effect) for rate in rates]
    return Rate(*(np.concatenate(part, axis=axis) for part in zip(*parts, strict=True)))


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


def weighted_mean(rates: Rate, weights: np.ndarray) -> Estimate:
    """A mean of independent rates along the last axis. Weight 0 leaves a rate out."""
    shares = divide(weights, weights.sum(axis=-1, keepdims=True))
    values = np.where(weights == 0, 0, rates.value)
    sizes = rates.total / rates.design_effect
    value = np.clip((shares * values).sum(axis=-1), 0, 1)
    low, high = 1 - _upper_limit(1 - values, sizes, shares), _upper_limit(values, sizes, shares)
    return Estimate(value, np.minimum(low, value), np.maximum(high, value))


def _upper_limit(values: np.ndarray, sizes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Clopper and Pearson's limit is a beta quantile after one more hit. For a mean, that hit goes
    to the rate where it counts most, and a beta is fitted to the mean's two moments."""
    gains = (1 - values) / (sizes + 1)
    chosen = np.arange(values.shape[-1]) == (shares * gains).argmax(axis=-1, keepdims=True)
    values = values + chosen * gains
    # One face says nothing of a rate's variance, so it gets the largest possible.
    variances = np.where(sizes > 1, values * (1 - values) / np.maximum(sizes - 1, 1), 0.25)
    variances = np.where(chosen, values * (1 - values) / (sizes + 2), variances)
    mean, variance = (shares * values).sum(axis=-1), (shares**2 * variances).sum(axis=-1)
    size = divide(mean * (1 - mean), variance) - 1
    limit = special.betaincinv(mean * size, (1 - mean) * size, 1 - ALPHA / 2)
    return np.where(np.isnan(limit) & ~np.isnan(mean), 1, limit)
