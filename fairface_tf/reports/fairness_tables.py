"""The tables of a fairness report: as numbers for CSV files, and as cells for reading."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from fairface_tf.fairness.finding import clear_gaps
from fairface_tf.fairness.gaps import GAP_NAMES
from fairface_tf.fairness.groupings import LOOKS, group_name
from fairface_tf.reports.cells import Cell, rate_cell

HEADINGS = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "fpr": "FPR",
    "fnr": "FNR",
    "afr": "AFR",
    "precision": "Precision",
    "auc": "AUC",
    "calibration_error": "Calibration error",
}
RATE_NAMES = {"recall": "recall", "fpr": "FPR", "selection_rate": "share predicted"}
BEHIND, TOO_SMALL = "behind by more than chance", "too small to judge"
TONES = {BEHIND: "bad", TOO_SMALL: "quiet"}

Entry = dict[str, Any]


def by_name(columns: Sequence[str], estimated: bool) -> str:
    name = " \N{MULTIPLICATION SIGN} ".join(columns)
    return f"{name} (estimated)" if estimated and "estimated" not in name else name


def values_name(group: dict[str, str]) -> str:
    return " / ".join(group.values()).replace(f" / {LOOKS}", " / look ")


def entries_of(result: Entry, grouping: Entry) -> list[Entry]:
    return [entry for entry in result["groups"] if list(entry["group"]) == grouping["columns"]]


def standings(result: Entry) -> dict[tuple, str]:
    """BEHIND or TOO_SMALL for the groups that are, under `tuple(group.items())`."""
    small = [each["group"] for each in result.get("too_small", []) if each["label"] is None]
    behind = [group for gap, _ in clear_gaps(result) for group in gap.get("behind", [])]
    if "too_small" in result:  # A small group that is not too small to judge has clearly failed.
        behind += [each["group"] for each in result["groups"] if each["small"]]
    marks = {tuple(group.items()): BEHIND for group in behind}
    return marks | {tuple(group.items()): TOO_SMALL for group in small}


def too_small_table(result: Entry) -> pd.DataFrame:
    rows = [
        (
            " x ".join(each["group"]) or "all",
            values_name(each["group"]) or "all",
            each["estimated"],
            each["label"] or "(all)",
            each["n"],
            each["correct"],
            each["more_faces"],
        )
        for each in result["too_small"]
    ]
    columns = ["by", "group", "estimated", "class", "n", "correct", "more_faces"]
    return pd.DataFrame(rows, columns=columns)


def shown_too_small(result: Entry) -> pd.DataFrame:
    rows = [
        (small_name(each), each["n"], each["correct"], each["more_faces"])
        for each in result["too_small"]
    ]
    return pd.DataFrame(rows, columns=["Group", "Faces", "Right", "More faces needed"])


def small_name(entry: Entry) -> str:
    """The name of one of a result's `too_small`."""
    name = group_name(entry["group"], entry["estimated"])
    return name if entry["label"] is None else f"class {entry['label']} in {name}"


def shown_groups(result: Entry) -> pd.DataFrame:
    overall, marks = result["overall"], standings(result)
    metrics = [name for name in HEADINGS if overall[name] is not None or name in overall["counts"]]
    return pd.DataFrame(
        {"Group": _name_cell(entry, result, marks), "Faces": entry["n"]}
        | ({"No answer": entry["unanswered"]} if overall["unanswered"] else {})
        | {
            HEADINGS[name]: rate_cell(
                entry[name], entry["intervals"].get(name), entry["counts"].get(name)
            )
            for name in metrics
        }
        for entry in [overall, *result["groups"]]
    )


def recall_table(result: Entry) -> pd.DataFrame:
    rows = []
    for entry in [result["overall"], *result["groups"]]:
        group = entry.get("group", {"all": "all"})
        names = " x ".join(group), values_name(group), entry.get("estimated", False)
        for label, cell in entry["per_class"].items():
            interval = cell["interval"] or (None, None)
            rows.append((*names, label, cell["n"], cell["correct"], cell["recall"], *interval))
    columns = ["by", "group", "estimated", "class", "n", "correct", "recall", "low", "high"]
    return pd.DataFrame(rows, columns=columns).astype({"n": "Int64", "correct": "Int64"})


def shown_recall(result: Entry) -> pd.DataFrame:
    marks = standings(result)
    rows = [
        [_name_cell(entry, result, marks)]
        + [
            Cell("withheld", tone="quiet")
            if cell["n"] is None
            else rate_cell(cell["recall"], cell["interval"], (cell["correct"], cell["n"]))
            for cell in entry["per_class"].values()
        ]
        for entry in [result["overall"], *result["groups"]]
    ]
    return pd.DataFrame(rows, columns=["Group", *result["classes"]])


def precision_table(result: Entry) -> pd.DataFrame:
    rows = [
        (label, cell["precision"], *(cell["precision_interval"] or (None, None)))
        for label, cell in result["overall"]["per_class"].items()
    ]
    return pd.DataFrame(rows, columns=["class", "precision", "low", "high"])


def shown_precision(result: Entry) -> pd.DataFrame:
    rows = [
        (label, rate_cell(cell["precision"], cell["precision_interval"]))
        for label, cell in result["overall"]["per_class"].items()
    ]
    return pd.DataFrame(rows, columns=["Class", "Precision"])


def gap_table(result: Entry) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "by": " x ".join(grouping["columns"]),
            "estimated": grouping["estimated"],
            "gap": key,
            "value": gap["value"],
            "low": gap["interval"][0],
            "high": gap["interval"][1],
            "beyond_chance": gap["beyond_chance"],
            "rate": gap["rate"],
            "class": gap["class"],
            "lowest": values_name(gap["lowest"]["group"]),
            "highest": values_name(gap["highest"]["group"]),
        }
        for grouping, key, gap in _gaps(result)
    )


def shown_gaps(result: Entry) -> pd.DataFrame:
    rows = []
    for grouping, key, gap in _gaps(result):
        rate = f"{RATE_NAMES[gap['rate']]}: {gap['class']}" if gap["class"] is not None else ""
        ends = [
            Cell(values_name(end["group"]), f"{100 * end['value']:.1f}%", numeric=False)
            for end in (gap["lowest"], gap["highest"])
        ]
        rows.append(
            [
                by_name(grouping["columns"], grouping["estimated"]),
                Cell(GAP_NAMES[key].removesuffix(" gap").replace("-", " "), rate, numeric=False),
                rate_cell(gap["value"], gap["interval"]),
                _evidence_cell(gap["evidence"]),
                *ends,
            ]
        )
    return pd.DataFrame(rows, columns=["By", "Gap", "Points", "Beyond chance", "Lowest", "Highest"])


def _evidence_cell(evidence: Entry | None) -> Cell:
    if evidence is None:
        return Cell("no", tone="quiet", numeric=False)
    ends = [values_name(evidence[end]["group"]) for end in ("lowest", "highest")]
    behind, ahead = ends[::-1] if evidence["rate"] == "fpr" else ends
    return Cell("yes", f"clearest: {behind}\nagainst {ahead}", "bad", numeric=False)


def _gaps(result: Entry) -> list[tuple[Entry, str, Entry]]:
    return [
        (each, key, each[key]) for each in result["groupings"] for key in GAP_NAMES if each[key]
    ]


def _name_cell(entry: Entry, result: Entry, marks: dict[tuple, str]) -> Cell:
    if "group" not in entry:
        return Cell("All faces", numeric=False)
    worst = entry["group"] == (result["worst_group"] or {}).get("group")
    mark = marks.get(tuple(entry["group"].items()), "")
    details = [by_name(entry["group"], entry["estimated"]), "worst group" * worst, mark]
    tone = TONES.get(mark, "strong" if worst else "")
    return Cell(values_name(entry["group"]), "\n".join(filter(None, details)), tone, numeric=False)
