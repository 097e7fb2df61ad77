"""Lays out a Comparison as comparison.json and report.html."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from fairface_tf.fairness import Comparison
from fairface_tf.fairness.comparison import METRIC_NAMES
from fairface_tf.reports import figures
from fairface_tf.reports.cells import Cell, rate_cell
from fairface_tf.reports.fairness_tables import by_name
from fairface_tf.reports.name_key import name_key
from fairface_tf.reports.page import Section, write_page
from fairface_tf.reports.style import BLUE, GREEN, MUTED, ORANGE

TONES = {"better": "good", "worse": "bad"}
COLOURS = {"better": GREEN, "worse": ORANGE}


def write_comparison(
    comparison: Comparison,
    folder: Path,
    *,
    title: str,
    notes: Sequence[str] = (),
    sections: Sequence[Section] = (),
) -> None:
    """Write comparison.json, figures/, tables/ and report.html."""
    folder, result = Path(folder), comparison.to_dict()
    parts = [_verdicts(comparison), _summary(comparison), _breakdown(comparison), *sections]
    parts += [_mcnemar(comparison), Section("Seeds", tables={"By seed": comparison.by_seed()})]
    parts.insert(1, name_key(comparison.variants))
    sections = [part for part in parts if part]
    write_page(
        folder,
        title=title,
        finding=result["finding"],
        notes=notes,
        sections=sections,
        records={"comparison.json": result},
    )


def shown_verdicts(comparison: Comparison) -> pd.DataFrame:
    means = comparison.summary().set_index("variant")[comparison.metric]
    rows = [[comparison.baseline, rate_cell(means[comparison.baseline]), Cell(""), "baseline"]]
    rows += [
        [
            row.variant,
            rate_cell(means[row.variant]),
            rate_cell(row.difference, (row.low, row.high), sign="+"),
            Cell(row.verdict, tone=TONES.get(row.verdict, "quiet"), numeric=False),
        ]
        for row in comparison.verdicts().itertuples()
    ]
    return pd.DataFrame(
        rows, columns=["Variant", _heading(comparison.metric), "Difference", "Verdict"]
    )


def shown_summary(comparison: Comparison) -> pd.DataFrame:
    summary = comparison.summary()
    metrics = [name for name in METRIC_NAMES if summary[name].notna().any()]
    return pd.DataFrame(
        {"Variant": row["variant"]}
        | {_heading(m): rate_cell(row[m], (row[f"{m}_low"], row[f"{m}_high"])) for m in metrics}
        for row in summary.to_dict("records")
    )


def _verdicts(comparison: Comparison) -> Section | None:
    verdicts = comparison.verdicts()
    if verdicts.empty:
        return None
    metric, baseline = METRIC_NAMES[comparison.metric], comparison.baseline
    rows = 100 * verdicts[["difference", "low", "high"]].rename(columns={"difference": "value"})
    rows["name"] = verdicts["variant"]
    rows["colour"] = [COLOURS.get(verdict, MUTED) for verdict in verdicts["verdict"]]
    figure = figures.interval_dots(rows, f"Difference in {metric}, in points", line=0)
    splits = "" if comparison.same_test_faces else ", for the overlap between the seeds' splits"
    text = (
        f"Each variant minus {baseline}, on the same test faces; "
        f"{'lower' if comparison.metric == 'mafr' else 'higher'} is better. The 95% intervals "
        f"allow for the luck of seeds and of test faces{splits} and for the number of variants. "
        "A variant is better or worse only if its interval excludes 0. Not distinguishable does "
        "not mean equal: the interval shows how large a difference could have been missed."
    )
    if len(comparison.seeds) == 1:
        text = text.replace("of seeds and of test faces", "of test faces, but not of training,")
    shown = {"Verdicts": shown_verdicts(comparison)}
    drawn = {"Difference from the baseline": figure, "Mean and seeds": _levels(comparison)}
    return Section("Verdicts", text, {"Verdicts": verdicts}, drawn, shown)


def _levels(comparison: Comparison) -> figures.Figure:
    metric, summary, seeds = comparison.metric, comparison.summary(), comparison.by_seed()
    rows = 100 * summary[[metric, f"{metric}_low", f"{metric}_high"]]
    rows = rows.set_axis(["value", "low", "high"], axis=1).assign(
        name=summary["variant"], colour=BLUE
    )
    rows["each"] = [list(100 * seeds[metric][seeds["variant"] == name]) for name in rows["name"]]
    return figures.interval_dots(rows, f"{_heading(metric)}, in percent")


def _summary(comparison: Comparison) -> Section:
    text = (
        "Means in percent, with 95% intervals over seeds; the CSV adds variances. These intervals "
        "are not paired and leave out the luck of a fixed test set, so judge by the verdicts."
    )
    if len(comparison.seeds) == 1:
        text = "In percent, with 95% intervals that are not paired, so judge by the verdicts."
    shown = {"Summary": shown_summary(comparison)}
    return Section("All metrics", text, {"Summary": comparison.summary()}, shown=shown)


def _breakdown(comparison: Comparison) -> Section:
    tables = {"Recall by class": comparison.by_class()}
    shown = {"Recall by class": _across(tables["Recall by class"], "recall")}
    for column in comparison.group_columns:
        table = comparison.by_group([column])
        caption = f"Accuracy by {by_name([column], table['estimated'].any())}"
        tables[caption], shown[caption] = table, _across(table, "accuracy")
    text = "Means over seeds, in percent. These describe; they are not tested."
    return Section("Classes and groups", text, tables, shown=shown)


def _across(table: pd.DataFrame, rate: str) -> pd.DataFrame:
    """A row per variant, from a table whose second column names a class or group."""
    variants = [part for _, part in table.groupby("variant", sort=False)]
    sizes = [Cell(f"{n:,.0f}", tone="quiet") for n in variants[0]["n"]]
    rows = [[Cell("Test faces", tone="quiet", numeric=False), *sizes]]
    rows += [[part["variant"].iloc[0], *map(rate_cell, part[rate])] for part in variants]
    return pd.DataFrame(rows, columns=["Variant", *variants[0].iloc[:, 1]])


def _mcnemar(comparison: Comparison) -> Section | None:
    table = comparison.mcnemar()
    if table.empty:
        return None
    rows = [
        [variant]
        + [
            Cell(
                f"p = {row.p_bonferroni:.2g}",
                f"{row.only_second_right:,} fixed, {row.only_first_right:,} broken",
                TONES["better" if row.only_second_right > row.only_first_right else "worse"]
                if row.significant
                else "",
            )
            for row in part.itertuples()
        ]
        for variant, part in table.groupby("second", sort=False)
    ]
    shown = pd.DataFrame(rows, columns=["Variant", *(f"Seed {seed}" for seed in comparison.seeds)])
    text = (
        f"Faces that each variant fixed and broke against {comparison.baseline}, with the exact "
        "p-value after Bonferroni's correction over variants. This test compares the accuracy of "
        "two trained models, not of two methods: two seeds of one method can differ by it too."
    )
    return Section("McNemar's test", text, {"McNemar": table}, shown={"McNemar": shown})


def _heading(metric: str) -> str:
    name = METRIC_NAMES[metric]
    return name[0].upper() + name[1:]
