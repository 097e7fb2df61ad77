"""Puts a report's result into one sentence."""

from collections.abc import Sequence
from typing import Any

from fairface_tf.fairness.groupings import MIN_RANKED, group_name

# Demographic parity is left out: it also moves with how common the label is in each group.
ERROR_GAPS = ("accuracy_gap", "equal_opportunity_gap", "equalized_odds_gap")
RATE_NAMES = {
    "accuracy": "it is",
    "recall": "recall of class {} is",
    "fpr": "the false-positive rate of class {} is",
}


def percent(value: float) -> str:
    return f"{100 * value:.1f}%"


def span(interval: Sequence[float]) -> str:
    return f"{100 * interval[0]:.1f} to {100 * interval[1]:.1f}"


def state_finding(result: dict[str, Any]) -> str:
    overall, worst = result["overall"], result["worst_group"]
    opening = (
        f"Accuracy is {percent(overall['accuracy'])} (95% interval "
        f"{span(overall['intervals']['accuracy'])}) on {overall['n']:,} faces"
    )
    if not result["groups"]:
        if (cell := result["worst_cell"]) is None:
            return f"{opening}."
        return f"{opening}, and recall is lowest for {cell['label']}, at {percent(cell['recall'])}."
    if overall["accuracy_gap"] is None:
        return (
            f"{opening}; fewer than two groups have the {MIN_RANKED} faces needed to compare them."
        )
    gaps = [(each[key], each) for each in result["groupings"] for key in ERROR_GAPS if each[key]]
    gap, grouping = max(gaps, key=lambda pair: pair[0]["interval"][0])
    if not gap["beyond_chance"]:
        most = overall["intervals"]["accuracy_gap"][1]
        return (
            f"{opening} and lowest for {group_name(worst['group'], worst['estimated'])}, at "
            f"{percent(worst['accuracy'])}; no gap in errors is larger than chance would give, "
            f"though one of up to {100 * most:.1f} points in accuracy cannot be ruled out."
        )
    evidence = gap["evidence"]
    rate = RATE_NAMES[evidence["rate"]].format(evidence["class"])
    lowest, highest = (
        f"{percent(end['value'])} for {group_name(end['group'], grouping['estimated'])}"
        for end in (evidence["lowest"], evidence["highest"])
    )
    return f"{opening}, but {rate} {lowest} against {highest}, a gap larger than chance would give."
