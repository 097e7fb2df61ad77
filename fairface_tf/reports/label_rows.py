"""A row per label of a model with several, and what they show together."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.fairness.finding import clear_gaps, listing, percent
from fairface_tf.fairness.groupings import group_name
from fairface_tf.reports.cells import Cell, rate_cell

# By label, the contents of its metrics.json.
Results = Mapping[str, dict[str, Any]]


def finding_of_labels(results: Results) -> str:
    accuracy = {name: result["overall"]["accuracy"] for name, result in results.items()}
    lowest = min(accuracy, key=accuracy.__getitem__)
    sentences = [
        f"Over {len(results)} labels, mean accuracy is {percent(np.mean([*accuracy.values()]))}, "
        f"and the lowest is {percent(accuracy[lowest])}, for {lowest}."
    ]
    if behind := [f"{name} ({_behind(each)})" for name, each in results.items() if _behind(each)]:
        sentences.append(f"A group is behind by more than chance in {listing(behind)}.")
    elif not any(result["groups"] for result in results.values()):
        sentences.append("No groups were measured.")
    if idle := [name for name, each in results.items() if each["majority"]["beaten"] is False]:
        sentences.append(
            f"Not shown to be more accurate than the majority answer: {listing(idle)}."
        )
    return " ".join(sentences)


def label_table(results: Results) -> pd.DataFrame:
    rows = []
    for name, result in results.items():
        overall, row = result["overall"], {"label": name, "n": result["overall"]["n"]}
        for key in ("accuracy", "balanced_accuracy"):
            low, high = overall["intervals"][key] or (None, None)
            row |= {key: overall[key], f"{key}_low": low, f"{key}_high": high}
        rows.append(row | {"majority": result["majority"]["accuracy"], "behind": _behind(result)})
    return pd.DataFrame(rows)


def shown_labels(results: Results) -> pd.DataFrame:
    rows = []
    for name, result in results.items():
        overall, behind = result["overall"], _behind(result)
        rates = [
            rate_cell(overall[key], overall["intervals"][key])
            for key in ("accuracy", "balanced_accuracy")
        ]
        majority = rate_cell(result["majority"]["accuracy"])
        verdict = Cell(behind or "none shown", tone="bad" if behind else "quiet", numeric=False)
        rows.append([name, overall["n"], *rates, majority, verdict])
    columns = ["Label", "Faces", "Accuracy", "Balanced", "Majority", "Group behind"]
    return pd.DataFrame(rows, columns=columns)


def _behind(result: dict[str, Any]) -> str:
    """The group that is most clearly behind, if any is by more than chance."""
    if gaps := clear_gaps(result):
        gap, grouping = gaps[0]
        return group_name(gap["behind"][0], grouping["estimated"])
    for worst in (result["worst_group"], result["worst_cell"]):
        if worst and worst["small"] and worst["group"]:  # A small one is worst only if clearly so.
            return group_name(worst["group"], worst["estimated"])
    return ""
