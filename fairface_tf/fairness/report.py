"""One object that says how a model treats each group."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.errors import InputError
from fairface_tf.fairness.blind_spots import Searcher, blind_spot_table, find_spots
from fairface_tf.fairness.finding import state_finding
from fairface_tf.fairness.gaps import GAP_NAMES, find_gaps, widest
from fairface_tf.fairness.groupings import Grouper, Grouping, everyone
from fairface_tf.fairness.inputs import (
    as_column,
    check_afr_weights,
    check_same_index,
    encode_identities,
    group_columns,
)
from fairface_tf.fairness.intervals import ALPHA, Estimate
from fairface_tf.fairness.outcomes import encode_outcomes
from fairface_tf.fairness.proof import prove
from fairface_tf.fairness.rates import GroupRates
from fairface_tf.fairness.readings import Readings, read_figure
from fairface_tf.fairness.scores import ROC_GRID, Scores
from fairface_tf.fairness.summary import summarise
from fairface_tf.fairness.traits import TraitTable
from fairface_tf.fairness.verdict import draw_verdict

FORMAT_VERSION = 1
METRICS = (
    "accuracy",
    "balanced_accuracy",
    "fpr",
    "fnr",
    "afr",
    "selection_rate",
    "auc",
    "precision",
)

Entry = dict[str, Any]


class FairnessReport:
    """Rates with 95% intervals, overall, for each group and for each intersection of groups.

    >>> report = FairnessReport([1, 1, 0, 0], [1, 0, 0, 0], groups={"site": list("abab")})
    >>> [(each["group"], each["fnr"]) for each in report.to_dict()["groups"]]
    [({'site': 'a'}, 0.0), ({'site': 'b'}, 1.0)]

    Args:
        labels, predictions: a class per face, by name or by position in `classes`. Without
            predictions, the scores decide. A face without a label (None, NaN, "") is left out; one
            without an answer counts as wrong. Pandas objects must all have the same index.
        scores: the positive class's score, shape (faces,), or (faces, classes) in `classes` order.
        groups: column name to values. An empty value, None or NaN is the group "(missing)".
        classes: every class, in order. By default, those found, sorted.
        positive: which of two classes FPR and FNR refer to. By default `classes[1]`, or else the
            evident one (1, true, yes, smiling). Unless it is named or evident, a gate checks both.
        identities: who is in each face, one value for a person and all copies of their photos, so
            that intervals allow for repeats. "" is unknown.
        estimated: group columns that a model estimated. They are marked, and small cells pooled.
        afr_weights: the weights of FNR and FPR in the average false rate.
        one_of: how many reports are read together, as those of a model's labels are. They share
            the chance of a false alarm.
        traits: what to search for blind spots by, besides the groups. `find_blind_spots` makes it.
        unrepaired: with `traits`, the same model's predictions without its repair, to prove that.
        collect: advice on which faces would make that repair surer.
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
        one_of: int = 1,
        traits: TraitTable | None = None,
        unrepaired: Any = None,
        collect: Sequence[str] = (),
    ) -> None:
        weights = check_afr_weights(afr_weights)
        self._outcomes, labelled = encode_outcomes(labels, predictions, scores, classes, positive)
        outcomes, faces = self._outcomes, int(labelled.sum())
        columns = group_columns(groups, len(labelled))
        given = {"labels": labels, "predictions": predictions, "scores": scores}
        given |= {f"'{name}'": values for name, values in columns.items()}
        check_same_index(given | {"identities": identities})
        if faces < len(labelled):
            columns = {name: values[labelled] for name, values in columns.items()}
            if identities is not None:
                identities = as_column(identities, "identities", len(labelled))[labelled]
            traits = traits and traits.take(labelled)
        people = encode_identities(identities, faces)
        self.classes = outcomes.classes
        by_class = Grouping(("label",), [(name,) for name in self.classes], outcomes.labels)
        hidden = traits.private_halves() if traits else ()
        grouper = Grouper(columns, faces, estimated, people, labels=by_class, hidden=hidden)
        self.positive = None if outcomes.positive is None else self.classes[outcomes.positive]
        self._scores = None if outcomes.scores is None else Scores(outcomes, outcomes.scores)
        self._curves: dict[tuple[str, ...], dict[str, np.ndarray]] = {}
        self._measured = []
        for grouping in [everyone(faces), *grouper.groupings()]:
            private = grouper.private_cells(grouping, outcomes.labels, len(self.classes))
            rates = GroupRates(outcomes, grouping, people, weights, private, ALPHA / one_of)
            self._measured.append(rates)

        whole, *parts = self._measured
        (overall,) = self._entries(whole)
        summaries = [_gaps_of(rates, rates.alpha / len(parts)) for rates in parts]
        _add_headlines(overall, summaries)
        result = {
            "classes": self.classes,
            "positive": self.positive,
            "positive_evident": None if self.positive is None else not outcomes.guessed,
            "afr_weights": dict(zip(("fnr", "fpr"), weights, strict=True)),
            "people": None if people is None else int(people.max()) + 1,
            "rows_left_out": len(labelled) - faces,
            "not_crossed": grouper.naming if estimated else [],
            "overall": overall,
            "groupings": summaries,
            "groups": [entry for rates in parts for entry in self._entries(rates)],
            "confusion": self.confusion().tolist(),
            "blind_spots": None,
            "search": None,
            "repair": None,
        }
        result |= draw_verdict(result, self._measured)
        # For each blind spot, the rows that were wrong in it; None if it is of a private trait.
        self.blind_spot_errors: list[np.ndarray | None] = []
        if traits:
            # The groups' verdict may raise a false alarm too, so the search then takes less risk.
            alpha = ALPHA / one_of / (2 if parts else 1)
            searcher = Searcher.of(traits, grouper, people)
            found, errors = find_spots(searcher, outcomes, alpha)
            result |= found
            rows = np.flatnonzero(labelled)
            self.blind_spot_errors = [None if each is None else rows[each] for each in errors]
            if unrepaired is not None:
                before = encode_outcomes(labels, unrepaired, None, self.classes)[0]
                proof = prove(searcher, before, outcomes, alpha)
                result["repair"] = proof | {"collect": list(collect)}
        self._result = _concluded(result)

    def __str__(self) -> str:
        return self.summary()

    def keep_search(self, earlier: Entry) -> None:
        """Takes over the blind spots of a metrics.json, if that is of the same answers."""
        if earlier.get("search") and earlier["confusion"] == self._result["confusion"]:
            found = {key: earlier.get(key) for key in ("blind_spots", "search", "repair")}
            self._result = _concluded(self._result | found)

    def blind_spots(self) -> pd.DataFrame:
        """A row for each, clearest first. Raises InputError if there was no search."""
        if self._result["blind_spots"] is None:
            raise InputError("This report had no photos to search. Use find_blind_spots.")
        return blind_spot_table(self._result["blind_spots"])

    def to_dict(self) -> dict[str, Any]:
        """The contents of metrics.json."""
        return copy.deepcopy(self._result)

    def finding(self) -> str:
        """The result in words, with the clearest failure first."""
        return str(self._result["finding"])

    def summary(self) -> str:
        """Three short sentences: how good the model is, whom it fails, and what to do."""
        return " ".join(self._result["summary"])

    def readings(self, figure: str) -> Readings:
        """What `Thresholds` checks: each group's reading of `worst_cell`, `mafr` or the like."""
        return read_figure(figure, self._measured)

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

    def confusion(
        self, group: Mapping[str, str] | None = None, unanswered: bool = False
    ) -> np.ndarray:
        """Faces by label (rows) and prediction (columns), for everyone or for one given group.

        With `unanswered`, one more column counts the faces that got no answer.
        """
        count = len(self.classes)
        cells = self._outcomes.labels * (count + 1) + self._outcomes.predictions % (count + 1)
        if group:
            groupings = [rates.grouping for rates in self._measured]
            grouping = {each.columns: each for each in groupings if not each.estimated}[
                tuple(group)
            ]
            cells = cells[grouping.codes == grouping.values.index(tuple(group.values()))]
        counts = np.bincount(cells, minlength=count * (count + 1)).reshape(count, -1)
        return counts if unanswered else counts[:, :count]

    def roc(self, column: str | None = None) -> pd.DataFrame:
        """True-positive rates, indexed by false-positive rate, with a column per group."""
        return pd.DataFrame(self._curves.get((column,) if column else (), {}), index=ROC_GRID)

    def _entries(self, rates: GroupRates) -> list[Entry]:
        grouping, tally = rates.grouping, rates.tally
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
        recall, unanswered = rates.recall.estimate(), tally.total(self._outcomes.unanswered)
        small = ~rates.accuracy.judged
        entries = []
        for g in range(tally.groups):
            found = {name: _at(estimates.get(name), g) for name in METRICS}
            marks = {"estimated": grouping.estimated, "small": bool(small[g])}
            entries.append(
                {
                    **({"group": grouping.group(g), **marks} if grouping.columns else {}),
                    "n": int(rates.accuracy.total[g]),
                    "unanswered": int(unanswered[g]),
                    **{name: value for name, (value, _) in found.items()},
                    "calibration_error": plain(calibration[g]),
                    "intervals": {name: interval for name, (_, interval) in found.items()},
                    "counts": {
                        name: [int(rate.count[g]), int(rate.total[g])]
                        for name, rate in rates.counted.items()
                    },
                    "per_class": self._per_class(rates, recall, g),
                }
            )
        return entries

    def _per_class(self, rates: GroupRates, recall: Estimate, g: int) -> Entry:
        cells: Entry = {}
        for k, name in enumerate(self.classes):
            value, interval = _at(recall, (g, k))
            n, correct = int(rates.recall.total[g, k]), int(rates.recall.count[g, k])
            cells[name] = {"n": n, "correct": correct, "recall": value, "interval": interval}
            if not rates.grouping.columns:
                value, interval = _at(rates.precision(k).estimate(), g)
                cells[name] |= {"precision": value, "precision_interval": interval}
            # The only face of a rare class would otherwise show which estimated group it is in.
            if self.positive is None and rates.private[g, k]:
                cells[name] = dict.fromkeys(cells[name])
        return cells


def _concluded(result: Entry) -> Entry:
    words = {"summary": summarise(result), "finding": state_finding(result)}
    return {"format_version": FORMAT_VERSION, **words} | result | words


def _gaps_of(rates: GroupRates, alpha: float) -> Entry:
    mafr, interval = _at(rates.mafr(), ())
    return {
        "columns": list(rates.grouping.columns),
        "estimated": rates.grouping.estimated,
        "mafr": mafr,
        "mafr_interval": interval,
        **find_gaps(rates, alpha),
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
