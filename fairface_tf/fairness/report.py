"""One object that says how a model treats each group."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.fairness.counting import Tally
from fairface_tf.fairness.finding import state_finding
from fairface_tf.fairness.gaps import GAP_NAMES, find_gaps, widest
from fairface_tf.fairness.groupings import (
    MIN_ESTIMATED_CELL,
    MIN_RANKED,
    Grouping,
    everyone,
    make_groupings,
)
from fairface_tf.fairness.inputs import check_afr_weights, encode_identities, encode_outcomes
from fairface_tf.fairness.intervals import ALPHA, Estimate, Rate
from fairface_tf.fairness.rates import GroupRates
from fairface_tf.fairness.scores import ROC_GRID, Scores

FORMAT_VERSION = 1
METRICS = ("accuracy", "balanced_accuracy", "fpr", "fnr", "afr", "selection_rate", "auc")

Entry = dict[str, Any]


class FairnessReport:
    """Rates with 95% intervals, overall, for each group and for each intersection of groups.

    >>> report = FairnessReport([1, 1, 0, 0], [1, 0, 0, 0], groups={"site": list("abab")})
    >>> [(each["group"], each["fnr"]) for each in report.to_dict()["groups"]]
    [({'site': 'a'}, 0.0), ({'site': 'b'}, 1.0)]

    Args:
        labels, predictions: a class per face. Without predictions, the scores decide.
        scores: the positive class's score per face, or a column per class in `classes` order.
        groups: column name to values. An empty value, None or NaN is the group "(missing)".
        classes: every class, in order. By default, those found, sorted.
        positive: which of two classes FPR and FNR refer to. By default `classes[1]`, or else the
            evident one (1, true, yes, smiling).
        identities: who is in each face, so that intervals allow for repeats. "" is unknown.
        estimated: group columns that a model estimated. They are marked, and small cells pooled.
        afr_weights: the weights of FNR and FPR in the average false rate.
    """

    def __init__(
        self,
        labels: Any,
        predictions: Any = None,
        *,
        scores: Any = None,
        groups: Mapping[str, Any] | pd.DataFrame | None = None,
        classes: Sequence[Any] | None = None,
        positive: Any = None,
        identities: Any = None,
        estimated: Sequence[str] = (),
        afr_weights: Sequence[float] = (1.0, 1.0),
    ) -> None:
        self._afr_weights = check_afr_weights(afr_weights)
        self._outcomes = outcomes = encode_outcomes(labels, predictions, scores, classes, positive)
        faces = len(outcomes.labels)
        self._groupings = make_groupings(groups, faces, estimated)
        self._identities = encode_identities(identities, faces)
        self._scores = None if outcomes.scores is None else Scores(outcomes, outcomes.scores)
        self._curves: dict[tuple[str, ...], dict[str, np.ndarray]] = {}
        self.classes = outcomes.classes
        self.positive = None if outcomes.positive is None else self.classes[outcomes.positive]

        (overall,), _ = self._measure(everyone(faces))
        entries, summaries = [], []
        for grouping in self._groupings:
            measured, rates = self._measure(grouping)
            for index, entry in enumerate(measured):
                marks = {"estimated": grouping.estimated, "small": entry["n"] < MIN_RANKED}
                entries.append({"group": grouping.group(index), **marks, **entry})
            summaries.append(self._summarise(grouping, rates))
        _add_headlines(overall, summaries)
        self._result = {
            "format_version": FORMAT_VERSION,
            "finding": "",
            "classes": self.classes,
            "positive": self.positive,
            "afr_weights": dict(zip(("fnr", "fpr"), self._afr_weights, strict=True)),
            "people": None if self._identities is None else int(self._identities.max()) + 1,
            "overall": overall,
            "worst_group": _worst_group(entries),
            "worst_cell": _worst_cell(entries or [{"group": {}, "estimated": False, **overall}]),
            "groupings": summaries,
            "groups": entries,
            "confusion": self.confusion().tolist(),
        }
        self._result["finding"] = state_finding(self._result)

    def to_dict(self) -> dict[str, Any]:
        """The contents of metrics.json."""
        return copy.deepcopy(self._result)

    def finding(self) -> str:
        """The result in one sentence."""
        return str(self._result["finding"])

    def table(self) -> pd.DataFrame:
        """A row for all faces, then one per group. NaN marks an undefined rate."""
        rows = []
        whole = {"group": {"all": "all"}, "estimated": False, **self._result["overall"]}
        for entry in [whole, *self._result["groups"]]:
            row: Entry = {
                "by": " x ".join(entry["group"]),
                "group": " / ".join(entry["group"].values()),
            }
            row |= {"estimated": entry["estimated"], "n": entry["n"]}
            for metric in METRICS:
                low, high = entry["intervals"][metric] or (np.nan, np.nan)
                value = np.nan if entry[metric] is None else entry[metric]
                row |= {metric: value, f"{metric}_low": low, f"{metric}_high": high}
                if metric in entry["counts"]:
                    count, total = entry["counts"][metric]
                    row |= {f"{metric}_count": count, f"{metric}_total": total}
            rows.append(row | {"calibration_error": entry["calibration_error"]})
        return pd.DataFrame(rows).astype({"calibration_error": float})

    def confusion(self, group: Mapping[str, str] | None = None) -> np.ndarray:
        """Faces by label (rows) and prediction (columns), for everyone or for one given group."""
        count = len(self.classes)
        cells = self._outcomes.labels * count + self._outcomes.predictions
        if group:
            given = {each.columns: each for each in self._groupings if not each.estimated}
            grouping = given[tuple(group)]
            cells = cells[grouping.codes == grouping.values.index(tuple(group.values()))]
        return np.bincount(cells, minlength=count**2).reshape(count, count)

    def roc(self, column: str | None = None) -> pd.DataFrame:
        """True-positive rates, indexed by false-positive rate, with a column per group."""
        return pd.DataFrame(self._curves.get((column,) if column else (), {}), index=ROC_GRID)

    def _measure(self, grouping: Grouping) -> tuple[list[Entry], GroupRates]:
        tally = Tally(grouping, self._identities)
        rates = GroupRates(self._outcomes, tally, self._afr_weights)
        estimates = {name: rate.estimate() for name, rate in rates.counted.items()} | rates.averaged
        calibration = np.full(tally.groups, np.nan)
        if self._scores:
            estimates["auc"], curves = self._scores.auc_and_roc(tally)
            calibration = self._scores.calibration_error(tally)
            self._curves[grouping.columns] = {
                " / ".join(values) or "all": curve
                for values, curve in zip(grouping.values, curves, strict=True)
                if not np.isnan(curve[0])
            }
        recall = rates.recall.estimate()
        entries = []
        for g in range(tally.groups):
            found = {name: _at(estimates.get(name), g) for name in METRICS}
            entries.append(
                {
                    "n": int(rates.accuracy.total[g]),
                    **{name: value for name, (value, _) in found.items()},
                    "calibration_error": plain(calibration[g]),
                    "intervals": {name: interval for name, (_, interval) in found.items()},
                    "counts": {
                        name: [int(rate.count[g]), int(rate.total[g])]
                        for name, rate in rates.counted.items()
                    },
                    "per_class": self._per_class(rates.recall, recall, g, grouping.estimated),
                }
            )
        return entries, rates

    def _per_class(self, rate: Rate, recall: Estimate, g: int, estimated: bool) -> Entry:
        cells: Entry = {}
        for k, name in enumerate(self.classes):
            value, interval = _at(recall, (g, k))
            n, correct = int(rate.total[g, k]), int(rate.count[g, k])
            cells[name] = {"n": n, "correct": correct, "recall": value, "interval": interval}
            # The only face of a rare class would otherwise show which estimated group it is in.
            if estimated and self.positive is None and n < MIN_ESTIMATED_CELL:
                cells[name] = dict.fromkeys(cells[name])
        return cells

    def _summarise(self, grouping: Grouping, rates: GroupRates) -> Entry:
        mafr, interval = _at(rates.mafr(), ())
        return {
            "columns": list(grouping.columns),
            "estimated": grouping.estimated,
            "mafr": mafr,
            "mafr_interval": interval,
            **find_gaps(grouping, rates, self._outcomes, ALPHA / len(self._groupings)),
        }


def plain(value: Any) -> float | None:
    """A number as JSON holds it: undefined is None."""
    return None if np.isnan(value) else float(value)


def _at(estimate: Estimate | None, index: Any) -> tuple[float | None, list[float] | None]:
    if estimate is None or np.isnan(estimate.value[index]):
        return None, None
    return float(estimate.value[index]), [float(estimate.low[index]), float(estimate.high[index])]


def _add_headlines(overall: Entry, summaries: list[Entry]) -> None:
    """MAFR over the first group column, and each gap where it is widest."""
    overall["mafr"] = summaries[0]["mafr"] if summaries else None
    overall["intervals"]["mafr"] = summaries[0]["mafr_interval"] if summaries else None
    for name in GAP_NAMES:
        gap = widest([summary[name] for summary in summaries])
        overall[name] = gap and gap["value"]
        overall["intervals"][name] = gap and gap["interval"]


def _worst_group(entries: list[Entry]) -> Entry | None:
    ranked = [entry for entry in entries if not entry["small"]]
    return min(ranked, key=lambda entry: entry["accuracy"], default=None)


def _worst_cell(entries: list[Entry]) -> Entry | None:
    cells = [
        {"group": entry["group"], "estimated": entry["estimated"], "label": label, **cell}
        for entry in entries
        for label, cell in entry["per_class"].items()
        if (cell["n"] or 0) >= MIN_RANKED
    ]
    return min(cells, key=lambda cell: cell["recall"], default=None)
