"""A row per label of a model with several, and what they show together."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.fairness.finding import group_behind, listing, percent
from fairface_tf.fairness.summary import failure_of, measured_groups, no_groups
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
    if behind := [
        f"{name} ({group_behind(each)})" for name, each in results.items() if group_behind(each)
    ]:
        sentences.append(f"A group is behind by more than chance in {listing(behind)}.")
    elif not any(map(measured_groups, results.values())):
        sentences.append("No groups were measured.")
    if spots := [f"{name} ({_spot(each)})" for name, each in results.items() if _spot(each)]:
        sentences.append(f"There is a blind spot in {listing(spots)}.")
    if idle := [name for name, each in results.items() if each["majority"]["beaten"] is False]:
        sentences.append(
            f"Not shown to be more accurate than the majority answer: {listing(idle)}."
        )
    return " ".join(sentences)


def summary_of_labels(results: Results) -> list[str]:
    """As a single label's: how good, whom it fails, and what to do."""
    means = [
        percent(np.mean([result[key]["accuracy"] for result in results.values()]))
        for key in ("overall", "majority")
    ]
    good = (
        f"{len(results)} labels it is right on {means[0]} of faces, against {means[1]} for "
        "always giving the commonest answers"
    )
    if idle := [name for name, each in results.items() if each["majority"]["beaten"] is False]:
        good += f", which it is not shown to beat on {listing(idle, 3)}"
    first = next(iter(results.values()))
    measured = any(map(measured_groups, results.values()))
    opening = f"Over {good}." if measured else f"{no_groups(first)}: over {good}."
    if not (failing := [name for name, each in results.items() if failure_of(each)]):
        whom = "No blind spot is beyond chance in any label; each says what could have been missed."
        return [opening, whom if first["search"] else "No failure is shown.", first["summary"][2]]
    # The label whose worst blind spot stands furthest above its other faces.
    name = max(failing, key=lambda each: _margin(results[each]))
    among = f" (one of {len(failing)} that fail someone)" if failing[1:] else ""
    whom = f"Label {name}{among}: {failure_of(results[name])}"
    return [opening, whom, results[name]["summary"][2]]


def label_table(results: Results) -> pd.DataFrame:
    rows = []
    for name, result in results.items():
        overall, row = result["overall"], {"label": name, "n": result["overall"]["n"]}
        for key in ("accuracy", "balanced_accuracy"):
            low, high = overall["intervals"][key] or (None, None)
            row |= {key: overall[key], f"{key}_low": low, f"{key}_high": high}
        rows.append(
            row
            | {
                "majority": result["majority"]["accuracy"],
                "behind": group_behind(result),
                "blind_spot": _spot(result),
            }
        )
    return pd.DataFrame(rows)


def shown_labels(results: Results) -> pd.DataFrame:
    rows = []
    for name, result in results.items():
        overall = result["overall"]
        rates = [
            rate_cell(overall[key], overall["intervals"][key])
            for key in ("accuracy", "balanced_accuracy")
        ]
        majority = rate_cell(result["majority"]["accuracy"])
        verdicts = [
            Cell(whom or "none shown", tone="bad" if whom else "quiet", numeric=False)
            for whom in (group_behind(result), _spot(result))
        ]
        rows.append([name, overall["n"], *rates, majority, *verdicts])
    columns = ["Label", "Faces", "Accuracy", "Balanced", "Majority", "Group behind", "Blind spot"]
    return pd.DataFrame(rows, columns=columns)


def _spot(result: dict[str, Any]) -> str:
    return next((spot["whom"] for spot in result.get("blind_spots") or ()), "")


def _margin(result: dict[str, Any]) -> float:
    spots = (result["blind_spots"] or ())[:1]
    return next((spot["interval"][0] - spot["rest_error_rate"] for spot in spots), 0.0)
