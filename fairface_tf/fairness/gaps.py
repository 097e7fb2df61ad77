"""Gaps between the best- and worst-served groups, and whether chance explains them."""

from typing import Any

import numpy as np

from fairface_tf.fairness.groupings import MIN_RANKED, Grouping
from fairface_tf.fairness.inputs import Outcomes
from fairface_tf.fairness.intervals import Rate, range_interval
from fairface_tf.fairness.rates import GroupRates

GAP_NAMES = {
    "accuracy_gap": "accuracy gap",
    "demographic_parity_gap": "demographic-parity gap",
    "equal_opportunity_gap": "equal-opportunity gap",
    "equalized_odds_gap": "equalized-odds gap",
}
RATES_COMPARED = 4  # Accuracy, selection rate, recall and false-positive rate.

Gap = dict[str, Any]


def find_gaps(
    grouping: Grouping, rates: GroupRates, outcomes: Outcomes, alpha: float
) -> dict[str, Gap | None]:
    """The four gaps of a grouping. All their lower bounds hold together, but for `alpha`."""
    positive = outcomes.positive
    classes = range(len(outcomes.classes)) if positive is None else [positive]
    alpha /= RATES_COMPARED

    def per_class(name: str, rate: Rate) -> Gap | None:
        return widest(
            [
                _gap(grouping, rate[:, k], alpha / len(classes), name, outcomes.classes[k])
                for k in classes
            ]
        )

    recall, alarms = per_class("recall", rates.recall), per_class("fpr", rates.false_alarms)
    return {
        "accuracy_gap": _gap(grouping, rates.accuracy, alpha, "accuracy", None),
        "demographic_parity_gap": per_class("selection_rate", rates.selected),
        "equal_opportunity_gap": recall,
        "equalized_odds_gap": widest([recall, alarms]) if recall and alarms else None,
    }


def widest(gaps: list[Gap | None]) -> Gap | None:
    """The largest gap, with bounds on the largest true gap, which may be another of them."""
    defined = [gap for gap in gaps if gap]
    if not defined:
        return None
    largest = max(defined, key=lambda gap: gap["value"])
    surest = max(defined, key=lambda gap: gap["interval"][0])
    return largest | {
        "interval": [surest["interval"][0], max(gap["interval"][1] for gap in defined)],
        "beyond_chance": surest["beyond_chance"],
        "evidence": surest["evidence"],
    }


def _gap(grouping: Grouping, rate: Rate, alpha: float, name: str, label: str | None) -> Gap | None:
    ranked = np.flatnonzero(rate.total >= MIN_RANKED)
    if len(ranked) < 2:
        return None
    values = rate.value
    order = ranked[np.argsort(values[ranked], kind="stable")]
    low, high, (higher, lower) = range_interval(rate[ranked], alpha)

    def pair(lowest: int, highest: int) -> dict[str, Any]:
        return {
            "value": float(values[highest] - values[lowest]),
            "rate": name,
            "class": label,
            "lowest": {"group": grouping.group(lowest), "value": float(values[lowest])},
            "highest": {"group": grouping.group(highest), "value": float(values[highest])},
        }

    return pair(order[0], order[-1]) | {
        "interval": [low, high],
        "groups_compared": len(ranked),
        "beyond_chance": low > 0,
        # The extremes are often small groups, so the pair that rules out chance may be another.
        "evidence": pair(ranked[lower], ranked[higher]) if low > 0 else None,
    }
