"""The report of a model with several labels: a row for each, then each one's groups."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from fairface_tf.fairness import FairnessReport
from fairface_tf.fairness.report import FORMAT_VERSION
from fairface_tf.reports.cautions import cautions
from fairface_tf.reports.fairness_page import groups_section, training_section
from fairface_tf.reports.label_rows import finding_of_labels, label_table, shown_labels
from fairface_tf.reports.name_key import name_key
from fairface_tf.reports.page import Section, write_page


def write_labels_report(
    reports: Mapping[str, FairnessReport],
    folder: Path,
    *,
    title: str,
    notes: Sequence[str],
    histories: Mapping[str, Mapping[str, Sequence[float]]],
    sections: Sequence[Section],
    details: Mapping[str, Any],
) -> None:
    """As `write_report`. metrics.json has each label's report under `labels`."""
    results = {name: report.to_dict() for name, report in reports.items()}
    text = (
        "Rates are in percent, with 95% intervals. A face counts for each label that it has. What "
        "is called beyond chance allows for there being several labels."
    )
    tables: dict[str, pd.DataFrame] = {"Labels": label_table(results)}
    parts: list[Section | None] = [
        Section("Labels", text, tables, shown={"Labels": shown_labels(results)})
    ]
    parts += [_label_section(name, reports[name], result) for name, result in results.items()]
    groups = [entry["group"] for result in results.values() for entry in result["groups"]]
    parts.append(name_key([name for group in groups for pair in group.items() for name in pair]))
    parts += [training_section(histories), *sections]
    finding = finding_of_labels(results)
    metrics = {"format_version": FORMAT_VERSION, "finding": finding, "labels": results, **details}
    write_page(
        folder,
        title=title,
        finding=finding,
        notes=notes,
        sections=[part for part in parts if part],
        records={"metrics.json": metrics},
    )


def _label_section(name: str, report: FairnessReport, result: dict[str, Any]) -> Section:
    section = groups_section(report, result)

    def named(parts: Mapping[str, Any]) -> dict[str, Any]:
        return {f"{name}: {caption}": part for caption, part in parts.items()}

    return replace(
        section,
        title=name,
        text="\n\n".join([result["finding"], *cautions(result, most=4), section.text]),
        tables=named(section.tables),
        figures=named(section.figures),
        shown=named(section.shown),
    )
