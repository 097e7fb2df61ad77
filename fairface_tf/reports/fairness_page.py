"""Lays out a FairnessReport as metrics.json and report.html."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from fairface_tf.fairness import FairnessReport
from fairface_tf.fairness.finding import group_finding, percent, span
from fairface_tf.fairness.groupings import group_name
from fairface_tf.fairness.intervals import ENOUGH_EVIDENCE
from fairface_tf.fairness.privacy import MIN_ESTIMATED_CELL
from fairface_tf.reports import fairness_tables as tables
from fairface_tf.reports import figures
from fairface_tf.reports.blind_spots_section import blind_spots_section, wrong_labels_section
from fairface_tf.reports.cautions import cautions
from fairface_tf.reports.cells import Cell
from fairface_tf.reports.estimated_names import Numbers, with_numbers
from fairface_tf.reports.fairness_tables import Entry, by_name, entries_of, values_name
from fairface_tf.reports.name_key import name_key
from fairface_tf.reports.page import Section, write_page
from fairface_tf.reports.repair_section import repair_section
from fairface_tf.reports.style import BLUE, ORANGE, PALE

MAX_BARS = 40
MAX_CURVES = 14
MAX_HEAT_MAPS = 3
_CHARTED = {"accuracy": "Accuracy", "fpr": "False-positive rate", "fnr": "False-negative rate"}


def write_report(
    report: FairnessReport,
    folder: Path,
    *,
    title: str,
    notes: Sequence[str] = (),
    histories: Mapping[str, Mapping[str, Sequence[float]]] | None = None,
    class_sizes: Mapping[str, int] | None = None,
    sections: Sequence[Section] = (),
    details: Mapping[str, Any] | None = None,
    facts: Mapping[str, str] | None = None,
    evidence: Sequence[Section] = (),
    numbers: Numbers | None = None,
) -> None:
    """Write metrics.json, figures/, tables/ and report.html.

    `histories` are Keras histories by name, `class_sizes` the training faces of each class, and
    `details` extra top-level keys for metrics.json. `facts`, such as the data's name, head the
    page. `evidence` follows the blind spots, and `sections` go last. `numbers` are those of the
    estimated groups that have names.
    """
    folder, result = Path(folder), report.to_dict()
    extra = {key: value for key, value in (details or {}).items() if key not in result}
    names = [name for entry in result["groups"] for pair in entry["group"].items() for name in pair]
    parts = [
        repair_section(result),
        blind_spots_section(result),
        *evidence,
        wrong_labels_section(result),
        groups_section(report, result),
        name_key([*report.classes, *names]),
        _too_small(result),
        _gaps(result),
        _roc(report, result),
        _classes(report, result, class_sizes),
        _intersections(result),
        training_section(histories or {}),
        *sections,
        _method(result),
    ]
    write_page(
        folder,
        title=title,
        finding=report.summary(),
        facts=facts,
        notes=[*notes, *cautions(result, most=4)],
        sections=[part for part in parts if part],
        headlines=_headlines(result),
        records={"metrics.json": with_numbers(result, numbers) | extra},
    )


def _headlines(result: Entry) -> dict[str, Cell]:
    overall, group, cell = result["overall"], result["worst_group"], result["worst_cell"]

    def tile(value: float, interval: list[float], about: str = "") -> Cell:
        return Cell(percent(value), f"{span(interval)}\n{about}".strip())

    tiles = {
        tables.HEADINGS[key]: tile(overall[key], overall["intervals"][key])
        for key in ("accuracy", "balanced_accuracy")
        if overall[key] is not None
    }
    if group:
        name = group_name(group["group"], group["estimated"])
        tiles["Worst group"] = tile(group["accuracy"], group["intervals"]["accuracy"], name)
    if cell:
        name = f"{cell['label']}\n{group_name(cell['group'], cell['estimated'])}"
        tiles["Lowest recall"] = tile(cell["recall"], cell["interval"], name)
    if overall["mafr"] is not None:
        first = result["groupings"][0]
        name = f"mean AFR over {by_name(first['columns'], first['estimated'])}"
        tiles["MAFR"] = tile(overall["mafr"], overall["intervals"]["mafr"], name)
    return tiles


def groups_section(report: FairnessReport, result: Entry) -> Section:
    drawn = {}
    marks = tables.standings(result)
    for grouping in _single_columns(result):
        entries = [
            entry | {"mark": marks.get(tuple(entry["group"].items()))}
            for entry in entries_of(result, grouping)
        ]
        by = by_name(grouping["columns"], grouping["estimated"])
        if len(entries) > MAX_BARS:
            entries.sort(key=lambda e: (e["mark"] == tables.TOO_SMALL, e["accuracy"]))
            entries = entries[:MAX_BARS]
            by += f", the {MAX_BARS} least accurate"
        for key, name in _CHARTED.items():
            if result["overall"][key] is not None:
                drawn[f"{name} by {by}"] = _bars(entries, key, name, result)
    text = "Rates are in percent, with the 95% interval and the count beneath."
    if drawn:
        text = (
            "Black lines are 95% intervals and the dashed line is all faces together. Orange marks "
            "groups that are behind in some error rate by more than chance; pale ones are too "
            "small to judge. Tables are in percent, with the interval and the count beneath."
        )
    if result["positive"] is not None:
        text += f" The positive class is {result['positive']}."
    title = "Groups" if result["groups"] else "Overall"
    shown = {"Groups": tables.shown_groups(result)}
    text = f"{group_finding(result)}\n\n{text}"
    return Section(title, text, {"Groups": report.table()}, drawn, shown)


def _bars(entries: list[Entry], key: str, label: str, result: Entry) -> Figure:
    rows = pd.DataFrame(
        [(entry[key], *(entry["intervals"][key] or (None, None))) for entry in entries],
        columns=["value", "low", "high"],
        dtype=float,
    )
    colours = {tables.BEHIND: ORANGE, tables.TOO_SMALL: PALE}
    rows["colour"] = [colours.get(entry["mark"], BLUE) for entry in entries]
    rows["name"] = [f"{values_name(entry['group'])} ({entry['n']:,})" for entry in entries]
    return figures.group_bars(rows, result["overall"][key], label)


def _too_small(result: Entry) -> Section | None:
    if not result["too_small"]:
        return None
    text = (
        "These show no clear failure, but could hide one: with less evidence than "
        f"{ENOUGH_EVIDENCE} independent faces give, an interval can be over 45 points wide. More "
        "faces help only if they are of other people."
    )
    title = "Too small to judge"
    shown = {title: tables.shown_too_small(result)}
    return Section(title, text, {title: tables.too_small_table(result)}, shown=shown)


def _gaps(result: Entry) -> Section | None:
    table = tables.gap_table(result)
    if table.empty:
        return None
    text = (
        "A gap is the highest group's rate minus the lowest's, leaving out those too small "
        "to judge; its interval includes them. Even a model that treats all groups "
        "alike shows gaps, and more groups make them wider. A gap is beyond chance only if its "
        "interval starts above 0, after allowing for every comparison in this table. Not beyond "
        "chance does not mean fair: the interval's upper end is how large the gap could be.\n\n"
        "Demographic parity compares how often a class is predicted, so it also differs when the "
        "class is truly more common in one group. Equal opportunity compares recall. Equalized "
        "odds takes the larger of the gaps in recall and in false-positive rate."
    )
    return Section("Gaps", text, {"Gaps": table}, shown={"Gaps": tables.shown_gaps(result)})


def _roc(report: FairnessReport, result: Entry) -> Section | None:
    drawn = {}
    for grouping in _single_columns(result):
        curves, by = (
            report.roc(grouping["columns"][0]),
            by_name(grouping["columns"], grouping["estimated"]),
        )
        if curves.shape[1] > MAX_CURVES:
            sizes = {values_name(e["group"]): e["n"] for e in entries_of(result, grouping)}
            curves = curves[sorted(curves, key=lambda name: -sizes[name])[:MAX_CURVES]]
            by += f", the {MAX_CURVES} largest"
        if not curves.empty:
            drawn[f"ROC by {by}"] = figures.roc_curves(curves)
    if not drawn and not report.roc().empty:
        drawn["ROC"] = figures.roc_curves(report.roc())
    text = "How well the scores rank faces at any threshold. Nearer the top left is better."
    if result["positive"] is None:
        text += " Each curve is the mean over classes, each against the rest."
    return Section("ROC", text, figures=drawn) if drawn else None


def _classes(report: FairnessReport, result: Entry, sizes: Mapping[str, int] | None) -> Section:
    def matrix(group: dict[str, str] | None) -> Figure:
        return figures.confusion_matrix(report.confusion(group, unanswered=True), report.classes)

    drawn = {"Confusion matrix": matrix(None)}
    worst = result["worst_group"]
    if worst and not worst["estimated"] and worst["n"] < result["overall"]["n"]:
        caption = f"Confusion matrix of the worst group: {group_name(worst['group'])}"
        drawn[caption] = matrix(worst["group"])
    points = pd.DataFrame(
        [
            (name, sizes.get(name, 0) if sizes else cell["n"], cell["recall"], *cell["interval"])
            for name, cell in result["overall"]["per_class"].items()
            if cell["n"]
        ],
        columns=["name", "size", "value", "low", "high"],
    ).query("size > 0")
    if len(points):
        label = "Training faces in the class" if sizes else "Evaluated faces in the class"
        drawn["Recall against class size"] = figures.recall_against_size(points, label)
    text = (
        "A confusion matrix counts faces, and is shaded by their share of the row. Recall is the "
        "share of a class's faces that the model gets right, and precision the share of its "
        "answers of that class that are right."
    )
    if result["positive"] is None and any(each["estimated"] for each in result["groupings"]):
        text += f" In estimated groups, classes of under {MIN_ESTIMATED_CELL} people are withheld."
    caption, second = "Recall by class", "Precision by class"
    shown = {caption: tables.shown_recall(result), second: tables.shown_precision(result)}
    kept = {caption: tables.recall_table(result), second: tables.precision_table(result)}
    return Section("Classes", text, kept, drawn, shown)


def _intersections(result: Entry) -> Section | None:
    pairs = [each for each in result["groupings"] if len(each["columns"]) == 2]
    pairs.sort(key=lambda each: -(each["accuracy_gap"] or {"value": 0})["value"])
    drawn = {}
    for grouping in pairs[:MAX_HEAT_MAPS]:
        cells = pd.DataFrame(
            (*e["group"].values(), e["accuracy"], f"{100 * e['accuracy']:.1f}\nn={e['n']:,}")
            for e in entries_of(result, grouping)
        )
        order = {"index": cells[0].unique(), "columns": cells[1].unique()}
        grids = [cells.pivot(index=0, columns=1, values=part).reindex(**order) for part in (2, 3)]
        first, second = grouping["columns"]
        values, texts = (grid.rename_axis(index=first, columns=second) for grid in grids)
        if values.shape[1] > values.shape[0]:
            values, texts = values.T, texts.T
        caption = f"Accuracy by {by_name(grouping['columns'], grouping['estimated'])}"
        drawn[caption] = figures.heat_map(values, texts)
    text = (
        "Accuracy in percent where two group columns cross; paler is lower. Small cells vary a "
        "lot by chance, so check their intervals under Groups."
    )
    return Section("Intersections", text, figures=drawn) if drawn else None


def training_section(histories: Mapping[str, Mapping[str, Sequence[float]]]) -> Section | None:
    drawn = {
        f"Training curves: {name}": figures.training_curves(history)
        for name, history in histories.items()
        if history
    }
    return Section("Training", figures=drawn) if drawn else None


def _method(result: Entry) -> Section:
    fnr, fpr = result["afr_weights"].values()
    people = (
        f"The faces are of {result['people']:,} people or photos, and the intervals allow for that."
        if result["people"]
        else "Each face counts as another person. If people repeat, the intervals are too narrow."
    )
    averaged = (
        " FPR, FNR and AUC set each class against the rest and are averaged over the classes "
        "where they are defined."
        if result["positive"] is None
        else ""
    )
    return Section(
        "Method",
        "FPR and FNR are the false-positive and false-negative rates. AFR, the average false "
        f"rate, weighs FNR by {fnr:g} and FPR by {fpr:g}; MAFR is its mean over groups.{averaged} "
        "A face without an answer is a miss of its class and a false alarm of every other. "
        "A rate with no faces to measure it on is n/a.\n\n"
        "Intervals of single rates are Clopper-Pearson's, and those of averages a beta "
        "approximation that extends them. Gaps use the MOVER method, with Bonferroni's correction "
        "for the lower end. "
        f"{people} Intervals cover the luck of the test faces, not of training. The worst of many "
        "groups tends to look a little worse than it is.",
    )


def _single_columns(result: Entry) -> list[Entry]:
    return [each for each in result["groupings"] if len(each["columns"]) == 1]
