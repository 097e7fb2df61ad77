"""Tests and intervals for two methods judged on the same faces."""

import numpy as np
from scipy import special

from fairface_tf.fairness.intervals import ALPHA, t_quantile


def mcnemar(only_first: int, only_second: int) -> dict[str, float]:
    """McNemar's test from the faces that only one model gets right: exact, and as chi-squared."""
    differing = only_first + only_second
    if differing == 0:
        return {"p_exact": 1.0, "chi_squared": 0.0, "p_corrected": 1.0}
    statistic = max(abs(only_first - only_second) - 1, 0) ** 2 / differing
    return {
        "p_exact": min(1.0, 2 * float(special.bdtr(min(only_first, only_second), differing, 0.5))),
        "chi_squared": statistic,
        "p_corrected": float(special.chdtrc(1, statistic)),
    }


def seed_margin(values: np.ndarray, overlap: float, alpha: float = ALPHA) -> float:
    """Half the t interval of a mean over seeds; NaN for one seed.

    `overlap` is Nadeau and Bengio's test/train ratio for repeated random splits, and otherwise 0.
    """
    seeds = len(values)
    if seeds < 2:
        return np.nan
    return float(t_quantile(seeds - 1, alpha) * np.sqrt((1 / seeds + overlap) * values.var(ddof=1)))


def paired_margin(
    differences: np.ndarray, pulls: np.ndarray, overlap: float, alpha: float = ALPHA
) -> float:
    """Half the interval of a mean difference, from its value per seed and each person's pull on it.

    More seeds do not average away the luck of which people are in the test set, so the two
    sources of noise are added, each with its own t quantile.
    """
    people = int(np.count_nonzero(pulls))
    # One more person like the most influential: a few disagreements are not a finding.
    variance = (pulls**2).sum() + (pulls**2).max()
    by_people = t_quantile(people - 1, alpha) * np.sqrt(variance)
    both = np.hypot(seed_margin(differences, 0, alpha), by_people)
    return float(np.maximum(both, seed_margin(differences, overlap, alpha)))
