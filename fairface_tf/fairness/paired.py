"""Tests and intervals for two methods judged on the same faces."""

import numpy as np
from scipy import special

from fairface_tf.fairness.intervals import ALPHA, t_quantile


def mcnemar(only_first: float, only_second: float) -> dict[str, float]:
    """McNemar's test from the faces that only one model gets right: exact, and as chi-squared.

    The counts may be effective, fractional numbers of independent faces.
    """
    differing = only_first + only_second
    if differing == 0:
        return {"p_exact": 1.0, "chi_squared": 0.0, "p_corrected": 1.0}
    statistic = max(abs(only_first - only_second) - 1, 0) ** 2 / differing
    fewer, more = sorted([only_first, only_second])
    return {
        "p_exact": min(1.0, 2 * float(special.betainc(more, fewer + 1, 0.5))),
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


def faces_margin(pulls: np.ndarray, stakes: np.ndarray, seeds: int, alpha: float = ALPHA) -> float:
    """Half the interval that the luck of the test faces gives.

    Both arrays have an entry per person: how far they pull the figure, and how far it would move
    if all their answers changed.
    """
    # Two imagined people whose answers changed, one each way, so that neither a few disagreements
    # nor a cell whose answers are all alike looks certain.
    typical = (stakes**2).sum() / stakes.sum()
    variance = (pulls**2).sum() + max((pulls**2).max(), typical**2) + typical**2
    people = stakes.sum() / typical
    # One seed's figure moves by whole people, so it gets a continuity correction.
    step = typical / 2 if seeds == 1 else 0
    return float(t_quantile(people - 1, alpha) * np.sqrt(variance) + step)


def paired_margin(
    differences: np.ndarray, by_faces: float, overlap: float, alpha: float = ALPHA
) -> float:
    """Half the interval of a mean difference, from its value per seed and its `faces_margin`.

    More seeds do not average away the luck of which people are in the test set, so the two
    sources of noise are added. With one seed only the faces count: it is about those two models.
    """
    if len(differences) == 1:
        return by_faces
    both = np.hypot(seed_margin(differences, 0, alpha), by_faces)
    return float(np.maximum(both, seed_margin(differences, overlap, alpha)))
