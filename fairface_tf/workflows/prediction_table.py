"""Turns a CSV of anyone's predictions into a FairnessReport."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from fairface_tf.errors import InputError
from fairface_tf.fairness import FairnessReport
from fairface_tf.fairness.groupings import MISSING
from fairface_tf.fairness.inputs import MAX_CLASSES, encode_outcomes, natural_order
from fairface_tf.reports.fairness_page import write_report
from fairface_tf.reports.page import Section
from fairface_tf.storage.folders import locked, refuse_run
from fairface_tf.tabular.columns import FLAGS, to_flags, to_numbers, unify_spelling, value_key
from fairface_tf.tabular.tables import column_key, read_table


@dataclass(frozen=True)
class Columns:
    """Which columns of the file hold what. `scores` is one column, or one for each class.

    Unless another is named, predictions are in `prediction`; failing that, the scores decide.
    """

    label: str = "label"
    prediction: str | None = None
    scores: Sequence[str] = ()
    groups: Sequence[str] = ()
    identity: str | None = None

    def outcomes(self) -> list[str]:
        return [column_key(name) for name in (self.label, self.prediction, *self.scores) if name]


def evaluate_table(
    path: Path,
    columns: Columns,
    out: Path,
    *,
    positive: str | None = None,
    afr_weights: Sequence[float] = (1.0, 1.0),
) -> tuple[FairnessReport, list[str]]:
    """Write the report of a CSV to `out`. Returns it, with notes that its reader should see."""
    people = [columns.identity] if columns.identity else []
    needed = [] if columns.prediction or columns.scores else ["prediction"]
    table = read_table(path, [*columns.outcomes(), *needed, *columns.groups, *people])
    if not columns.prediction and "prediction" in set(table) - set(columns.outcomes()):
        columns = replace(columns, prediction="prediction")
    groups = pd.DataFrame(
        {key: unify_spelling(table[key]) for key in map(column_key, columns.groups)}, table.index
    )
    empty = table[list(dict.fromkeys(columns.outcomes()))] == ""
    usable = ~empty.any(axis=1)
    if not usable.any():
        raise InputError(f"{path} has no row with a value in each of: {', '.join(empty)}.")
    rows = table[usable]
    labels, predictions = _outcomes(rows, columns)
    found = list(
        dict.fromkeys([*labels.unique(), *(() if predictions is None else predictions.unique())])
    )
    classes, scores = _scores(rows, columns, found)
    report = FairnessReport(
        labels,
        predictions,
        scores=scores,
        groups=groups[usable],
        classes=classes,
        positive=_positive(positive, classes, found),
        identities=_identities(rows[column_key(columns.identity)]) if columns.identity else None,
        afr_weights=afr_weights,
    )
    notes, sections = _cautions(report), []
    if left_out := int((~usable).sum()):
        notes.append(
            f"Left out for an empty label, prediction or score: {left_out:,} of {len(table):,} "
            "rows. They are listed in tables/rejected.csv."
        )
        sections.append(_rejected(empty[~usable], groups, usable))
    details = {"rows_left_out": left_out}
    title = f"Fairness report: {path.name}"
    refuse_run(out)
    with locked(out):
        write_report(report, out, title=title, notes=notes, sections=sections, details=details)
    return report, notes


def _outcomes(rows: pd.DataFrame, columns: Columns) -> tuple[pd.Series, pd.Series | None]:
    """Labels and predictions, with each class spelled one way: the labels' way."""
    for key in map(column_key, filter(None, [columns.label, columns.prediction])):
        if (count := rows[key].nunique()) > 10 * MAX_CLASSES:  # Too many to be spellings.
            raise InputError(
                f"The column '{key}' has {count:,} different values; the limit is {MAX_CLASSES} "
                "classes. Probabilities go in as scores."
            )
    labels = unify_spelling(rows[column_key(columns.label)])
    labels = labels.map({value: _plain(value) for value in labels.unique()})
    predictions = rows[column_key(columns.prediction)] if columns.prediction else None
    flags = to_flags(labels)
    predicted_flags = None if predictions is None else to_flags(predictions)
    if flags is not None and (predictions is None or predicted_flags is not None):
        # yes/no labels may meet 0/1 predictions. A side that no label has keeps the other spelling.
        names: dict[bool, str] = {}
        for column, sides in [(predictions, predicted_flags), (labels, flags)]:
            if column is not None and sides is not None:
                names |= {side: _plain(column[sides == side].mode()[0]) for side in sides.unique()}
        return flags.map(names), None if predicted_flags is None else predicted_flags.map(names)
    if predictions is None:
        return labels, None
    spelled = {value_key(value): value for value in labels.unique()}
    predictions = unify_spelling(predictions)
    return labels, predictions.map(
        {v: spelled.get(value_key(v), _plain(v)) for v in predictions.unique()}
    )


def _plain(value: str) -> str:
    """1.0 as 1, and TRUE as true; names stay as they are."""
    key = value_key(value)
    return key if key in FLAGS or key.lstrip("-").isdigit() else value


def _scores(
    rows: pd.DataFrame, columns: Columns, found: list[str]
) -> tuple[list[str] | None, np.ndarray | None]:
    keys = [column_key(name) for name in columns.scores]
    if len(keys) < 2:
        return None, to_numbers(rows[keys[0]]) if keys else None
    named = _classes_of(keys, found)
    classes = natural_order(named)
    return classes, np.column_stack([to_numbers(rows[named[name]]) for name in classes])


def _classes_of(keys: list[str], found: list[str]) -> dict[str, str]:
    """Class to score column. The columns are named as the classes, with one prefix or suffix."""
    classes = {column_key(name): name for name in found[: MAX_CLASSES + 1]}
    prefix, suffix = _shared_start(keys), _shared_start([key[::-1] for key in keys])
    for start in range(prefix, -1, -1):
        for end in range(suffix, -1, -1):
            middles = {key[start : len(key) - end]: key for key in keys}
            if classes.keys() <= middles.keys():
                return {classes.get(middle, middle): key for middle, key in middles.items()}
    wanted = ", ".join(f"p_{key}" for key in list(classes)[:10])
    raise InputError(
        f"Cannot tell which class each score column ({', '.join(keys)}) is for. "
        f"Give one for every class, named after it, such as: {wanted}."
    )


def _shared_start(names: list[str]) -> int:
    return max(end for end in range(len(names[0]) + 1) if len({n[:end] for n in names}) == 1)


def _positive(given: str | None, classes: list[str] | None, found: list[str]) -> str | None:
    names = classes or found
    if given is None:
        # Score columns come in no meaningful order, so they must not decide the positive class.
        guess = encode_outcomes(classes, classes) if classes else None
        return None if guess is None or guess.positive is None else guess.classes[guess.positive]
    key = value_key(given)
    same = [name for name in names if value_key(name) == key]
    if key in FLAGS and all(name in FLAGS for name in names):
        same += [name for name in names if FLAGS[name] == FLAGS[key]]
    return same[0] if same else given


def _identities(column: pd.Series) -> pd.Series:
    # Not unify_spelling, which is slow on a column where most values are distinct.
    return column.str.lower().str.replace(r"\s+", " ", regex=True)


def _cautions(report: FairnessReport) -> list[str]:
    notes = []
    counts = report.confusion()
    unlabelled = np.array(report.classes)[(counts.sum(axis=1) == 0) & (counts.sum(axis=0) > 0)]
    if len(unlabelled):
        notes.append(f"Predicted but never a label, so always wrong: {', '.join(unlabelled[:10])}.")
    interval = report.to_dict()["overall"]["intervals"]["auc"]
    if interval and interval[1] < 0.5 and report.positive is not None:
        notes.append(f"AUC is under 0.5. Is the score really that of {report.positive}?")
    return notes


def _rejected(empty: pd.DataFrame, groups: pd.DataFrame, usable: pd.Series) -> Section:
    tables = {}
    if len(groups.columns):
        tables["Rows left out by group"] = pd.DataFrame(
            [
                (column, value or MISSING, len(kept), int((~kept).sum()))
                for column in groups
                for value, kept in usable.groupby(groups[column])
            ],
            columns=["by", "group", "rows", "left_out"],
        )
    reasons = "empty " + empty.idxmax(axis=1)
    tables["Rejected"] = pd.DataFrame({"line": empty.index, "reason": reasons.to_numpy()})
    text = "These rows count towards no rate. Losses that fall mostly on one group are a bias too."
    return Section("Rows left out", text, tables)
