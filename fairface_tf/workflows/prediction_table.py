"""Turns a table of anyone's predictions into a FairnessReport."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairface_tf.errors import InputError
from fairface_tf.fairness import FairnessReport
from fairface_tf.fairness.groupings import MISSING
from fairface_tf.fairness.outcomes import MAX_CLASSES
from fairface_tf.reports.fairness_page import write_report
from fairface_tf.reports.page import PAGE_FILES, Section
from fairface_tf.storage.ledger import REPORT
from fairface_tf.storage.outputs import Output
from fairface_tf.tabular import labels as parser
from fairface_tf.tabular.columns import to_numbers, unify_spelling
from fairface_tf.tabular.tables import column_key, read_table
from fairface_tf.workflows.repeated_faces import NOBODY, find_units

if TYPE_CHECKING:
    from fairface_tf.workflows.table_photos import PhotoSearch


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
    search: "PhotoSearch | None" = None,
) -> tuple[FairnessReport, list[str]]:
    """Write the report of a table to `out`. Returns it, with notes that its reader should see."""
    Output(out, REPORT).check(["metrics.json", *PAGE_FILES])
    identity = columns.identity and column_key(columns.identity)
    people = [identity] if identity and identity != NOBODY else []
    needed = [] if columns.prediction or columns.scores else ["prediction"]
    needed += [search.column] if search else []
    table = read_table(
        path,
        [*columns.outcomes(), *needed, *columns.groups, *people],
        optional=[] if columns.prediction else ["prediction"],
    )
    if not columns.prediction and "prediction" in set(table) - set(columns.outcomes()):
        columns = replace(columns, prediction="prediction")
    groups = pd.DataFrame(
        {key: unify_spelling(table[key]) for key in map(column_key, columns.groups)}, table.index
    )
    codes, names = parser.read_labels(table[column_key(columns.label)])
    labelled = pd.Series(codes >= 0, table.index)
    if not labelled.any():
        raise InputError(f"{path} has no row with a label in '{columns.label}'.")
    labels = pd.Series(pd.Categorical.from_codes(codes, names), table.index)
    predictions = table[column_key(columns.prediction)] if columns.prediction else None
    classes, scores = _scores(table, labelled, columns, names, positive)
    others = table.drop(columns=list(set(columns.outcomes()) - set(people)))
    units, notes = find_units(others, identity, list(groups))
    case: dict[str, Any] = {
        "labels": labels,
        "predictions": predictions,
        "scores": scores,
        "groups": groups,
        "classes": classes,
        "positive": positive,
        "identities": units,
        "afr_weights": afr_weights,
    }
    # Without the photos first, so that a mistake in the table shows at once.
    report, page = FairnessReport(**case), dict[str, Any]()
    if search:
        report, page = search.report(path, table, columns.label, case)
    notes, sections = [*_cautions(report), *notes], []
    if left_out := int((~labelled).sum()):
        notes.append(
            f"Left out for having no label: {left_out:,} of {len(table):,} rows. They are listed "
            "in tables/rejected.csv."
        )
        sections.append(_rejected(groups, labelled))
    title = f"Fairness report: {path.name}"
    write_report(
        report, out, title=title, notes=notes, sections=sections, facts={"Data": path.name}, **page
    )
    return report, notes


def _scores(
    table: pd.DataFrame,
    labelled: pd.Series,
    columns: Columns,
    labels: list[str],
    positive: str | None,
) -> tuple[list[str] | None, np.ndarray | None]:
    """The classes, if the score columns name them, and the scores. A missing one is NaN."""

    def numbers(key: str) -> np.ndarray:
        absent = table[key].str.lower().isin([*parser.MISSING, "none"])
        return to_numbers(table[key].mask(absent | ~labelled, ""))

    keys = [column_key(name) for name in columns.scores]
    if len(keys) < 2:
        return None, numbers(keys[0]) if keys else None
    named = _classes_of(keys, labels[: MAX_CLASSES + 1], positive)
    classes = parser.order_classes(named)
    if len(classes) == 2 and positive and not parser.positive_class(classes):
        yes = parser.match_classes([positive], classes).get(positive)
        classes.sort(key=lambda name: name == yes)  # So that a label of 1 stands for it.
    return classes, np.column_stack([numbers(named[name]) for name in classes])


def _classes_of(keys: list[str], labels: list[str], positive: str | None) -> dict[str, str]:
    """Class to score column. The columns are named as the classes, with one prefix or suffix."""
    spelled = {column_key(name): name for name in labels}
    prefix, suffix = _shared_start(keys), _shared_start([key[::-1] for key in keys])
    for start, end in product(range(prefix, -1, -1), range(suffix, -1, -1)):
        middles = [key[start : len(key) - end] for key in keys]
        named = {
            spelled.get(middle, middle): key for middle, key in zip(middles, keys, strict=True)
        }
        if set(labels) <= set(named):
            return named
        # Such as the labels 0 and 1 beside p_smiling and p_not_smiling.
        words = all(
            f"_{middle}_" in f"_{key}_" and middle.strip("_") for middle, key in named.items()
        )
        matched = parser.match_classes(labels, list(named), positive=positive) if words else {}
        if len(matched) == len(labels):
            return named
    wanted = ", ".join(f"p_{key}" for key in list(spelled)[:10])
    raise InputError(
        f"Cannot tell which class each score column ({', '.join(keys)}) is for. "
        f"Give one for every class, named after it, such as: {wanted}."
    )


def _shared_start(names: list[str]) -> int:
    return max(end for end in range(len(names[0]) + 1) if len({n[:end] for n in names}) == 1)


def _cautions(report: FairnessReport) -> list[str]:
    notes = []
    counts = report.confusion(unanswered=True)
    never = (counts.sum(axis=1) == 0) & (counts.sum(axis=0)[:-1] > 0)
    unlabelled = np.array(report.classes)[never]
    if len(unlabelled):
        notes.append(f"Predicted but never a label, so always wrong: {', '.join(unlabelled[:10])}.")
    interval = report.to_dict()["overall"]["intervals"]["auc"]
    if interval and interval[1] < 0.5 and report.positive is not None:
        notes.append(f"AUC is under 0.5. Is the score really that of {report.positive}?")
    return notes


def _rejected(groups: pd.DataFrame, labelled: pd.Series) -> Section:
    tables = {}
    if len(groups.columns):
        tables["Rows left out by group"] = pd.DataFrame(
            [
                (column, value or MISSING, len(kept), int((~kept).sum()))
                for column in groups
                for value, kept in labelled.groupby(groups[column])
            ],
            columns=["by", "group", "rows", "left_out"],
        )
    tables["Rejected"] = pd.DataFrame({"line": labelled.index[~labelled], "reason": "empty label"})
    text = "These rows count towards no rate. Losses that fall mostly on one group are a bias too."
    return Section("Rows left out", text, tables)
