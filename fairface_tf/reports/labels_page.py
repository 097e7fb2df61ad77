"""The report of a model with several labels: a row for each, then each one's groups."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from fairface_tf.fairness import FairnessReport
from fairface_tf.fairness.report import FORMAT_VERSION
from fairface_tf.reports.blind_spots_section import blind_spots_section, wrong_labels_section
from fairface_tf.reports.cautions import cautions
from fairface_tf.reports.estimated_names import Numbers, with_numbers
from fairface_tf.reports.fairness_page import groups_section, training_section
from fairface_tf.reports.label_rows import (
    finding_of_labels,
    label_table,
    shown_labels,
    summary_of_labels,
)
from fairface_tf.reports.name_key import name_key
from fairface_tf.reports.page import Section, write_page
from fairface_tf.reports.repair_section import repair_section


def write_labels_report(
    reports: Mapping[str, FairnessReport],
    folder: Path,
    *,
    title: str,
    notes: Sequence[str],
    histories: Mapping[str, Mapping[str, Sequence[float]]],
    sections: Sequence[Section],
    details: Mapping[str, Any],
    facts: Mapping[str, str],
    evidence: Sequence[Section],
    numbers: Numbers,
) -> None:
    """As `write_report`. metrics.json has each label's report under `labels`."""
    results = {name: report.to_dict() for name, report in reports.items()}
    finding, summary = finding_of_labels(results), summary_of_labels(results)
    text = (
        "Rates are in percent, with 95% intervals. A face counts for each label that it has. What "
        "is called beyond chance allows for there being several labels."
    )
    tables: dict[str, pd.DataFrame] = {"Labels": label_table(results)}
    parts: list[Section | None] = [
        Section("Labels", f"{finding}\n\n{text}", tables, shown={"Labels": shown_labels(results)})
    ]
    parts += [_label_section(name, reports[name], result) for name, result in results.items()]
    groups = [entry["group"] for result in results.values() for entry in result["groups"]]
    parts.append(name_key([name for group in groups for pair in group.items() for name in pair]))
    parts += [*evidence, training_section(histories), *sections]
    metrics = {"format_version": FORMAT_VERSION, "summary": summary, "finding": finding}
    labels = {name: with_numbers(result, numbers) for name, result in results.items()}
    write_page(
        folder,
        title=title,
        finding=" ".join(summary),
        facts=facts,
        notes=notes,
        sections=[part for part in parts if part],
        records={"metrics.json": {**metrics, "labels": labels, **details}},
    )


def _label_section(name: str, report: FairnessReport, result: dict[str, Any]) -> Section:
    found = (
        groups_section(report, result),
        repair_section(result),
        blind_spots_section(result),
        wrong_labels_section(result),
    )
    parts = [each for each in found if each]

    def named(kind: str) -> dict[str, Any]:
        items = (item for part in parts for item in getattr(part, kind).items())
        return {f"{name}: {caption}": each for caption, each in items}

    text = "\n\n".join([*(part.text for part in parts), *cautions(result, most=4)])
    return Section(name, text, named("tables"), named("figures"), named("shown"))
