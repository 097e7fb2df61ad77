"""Reports for the terminal."""

from collections.abc import Mapping

import pandas as pd

from fairface_tf.fairness import Comparison, FairnessReport
from fairface_tf.fairness.finding import group_finding
from fairface_tf.reports.cautions import cautions
from fairface_tf.reports.cells import Cell, rate_cell
from fairface_tf.reports.comparison_page import shown_verdicts
from fairface_tf.reports.console import print_line, print_table
from fairface_tf.reports.estimated_names import with_names
from fairface_tf.reports.fairness_tables import TONES, by_name, entries_of, standings, values_name
from fairface_tf.reports.label_rows import (
    Results,
    finding_of_labels,
    shown_labels,
    summary_of_labels,
)
from fairface_tf.reports.repair_section import repair_lines


def print_report(report: FairnessReport) -> None:
    print_metrics(report.to_dict())


def print_labels(results: Results) -> None:
    """A row for each of several labels."""
    results = {name: with_names(result) for name, result in results.items()}
    if all("summary" in result for result in results.values()):
        print_line(" ".join(summary_of_labels(results)))
    print_line(finding_of_labels(results))
    print_line("")
    print_table(shown_labels(results), "Rates in percent; the report has each label's groups")
    for name, result in results.items():
        for line in [*repair_lines(result), *cautions(result, most=3)]:
            print_line(f"{name}: {line}")


def print_metrics(result: dict) -> None:
    """`result` is the contents of a metrics.json."""
    if "labels" in result:
        print_labels(result["labels"])
        return
    result = with_names(result)
    marks = standings(result)
    rates = {"FPR": "fpr", "FNR": "fnr", "AFR": "afr"}
    if result["positive"] is None:
        rates = {"Balanced": "balanced_accuracy", **rates}

    def row(name: str, entry: dict) -> list:
        accuracy = rate_cell(entry["accuracy"], entry["intervals"]["accuracy"])
        rest = [rate_cell(entry[key]) for key in rates.values()]
        tone = TONES.get(marks.get(tuple(entry.get("group", {}).items()), ""), "")
        return [Cell(name, tone=tone, numeric=False), entry["n"], accuracy, *rest]

    rows = [row("All faces", result["overall"])]
    for grouping in result["groupings"]:
        name = by_name(grouping["columns"], grouping["estimated"])
        rows.append([Cell(name, tone="strong", numeric=False), *[Cell("")] * (2 + len(rates))])
        rows += [row(f" {values_name(e['group'])}", e) for e in entries_of(result, grouping)]
    columns = ["Group", "Faces", "Accuracy (95%)", *rates]
    positive = "" if result["positive"] is None else f"; the positive class is {result['positive']}"
    more = [f"Also: {spot['description']}" for spot in (result.get("blind_spots") or [])[1:4]]
    for line in [*result.get("summary", ()), *more, ""]:
        print_line(line)
    print_table(pd.DataFrame(rows, columns=columns), f"Rates in percent{positive}")
    for line in [group_finding(result), *repair_lines(result), *cautions(result)]:
        print_line(line)


def print_runs(results: Mapping[str, dict]) -> None:
    """Runs on the same test faces, side by side. Each value is the contents of a metrics.json."""

    def row(name: str, result: dict) -> list:
        overall, group, cell = (result[key] for key in ("overall", "worst_group", "worst_cell"))
        rates = [overall["accuracy"], group and group["accuracy"], cell and cell["recall"]]
        return [name, *map(rate_cell, [*rates, overall["equalized_odds_gap"]])]

    columns = ["debias.method", "Accuracy", "Worst group", "Worst cell", "Equalized-odds gap"]
    table = pd.DataFrame([row(*each) for each in results.items()], columns=columns)
    print_table(table, "Before and after debiasing, in percent")


def print_comparison(comparison: Comparison) -> None:
    title = "Means over seeds, in percent" if len(comparison.seeds) > 1 else "In percent"
    print_table(shown_verdicts(comparison), title)
    print_line(comparison.finding())
