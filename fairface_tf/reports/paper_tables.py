"""The two papers' tables and figures, made from a comparison of the bundled `*_paper` variants."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairface_tf.fairness import Comparison
from fairface_tf.fairness.groupings import Grouper
from fairface_tf.reports.latent_figures import recall_regression
from fairface_tf.reports.page import Section

_TRANSFER = ["S", "S+G", "S+R", "S+R+G"]


def smile_section(
    comparison: Comparison, groups: pd.DataFrame, identities: np.ndarray | None = None
) -> Section:
    """`groups` has a row per face in the set: given columns, then estimated subgroup and gender.

    `identities` says who is in each of those faces, so that estimates are pooled by people.
    """
    *given, subgroup, gender = groups.columns
    variants = comparison.variants
    heads = [name for name in variants if name.startswith("(")]
    layers = [name for name in variants if name.startswith(("avgpool", "(a)"))]
    transfer = [name for name in _TRANSFER if name in variants]
    controls = [name for name in variants if name not in (*heads, *layers, *transfer)]
    # The paper's Table 5 and Figure 11 use true gender; the estimate stands in where there is none.
    by_gender = "gender" if "gender" in given else gender
    tables = {
        "Table 1: accuracy by feature layer": _by_group(comparison, layers, subgroup, ["accuracy"]),
        "Table 2: accuracy by head": _percent(
            comparison.summary()
            .set_index("variant")
            .loc[heads, ["accuracy", "accuracy_low", "accuracy_high"]]
        ),
        "Table 3: who is in the data": _shares(groups, [subgroup, gender], identities),
        f"Table 4: by {subgroup}": _by_group(comparison, transfer + controls, subgroup),
        f"Table 5: by {by_gender}": _by_group(comparison, transfer, by_gender),
        "Table 6: McNemar's test for each seed": comparison.mcnemar(transfer),
        "Figure 11: accuracy by intersection": _percent(
            comparison.by_group([subgroup, by_gender]).pivot_table(
                "accuracy", [subgroup, by_gender], "variant", sort=False
            )[transfer]
        ),
    }
    text = (
        "Ryu, Mitchell and Adam's tables on this data. Rates are in percent, as means over seeds."
    )
    return Section(
        "The smile paper's tables", text, {k: t for k, t in tables.items() if not t.empty}
    )


def gender_section(metrics: Mapping[str, Mapping[str, Any]]) -> Section:
    """`metrics` holds a gender head's metrics for each part of the face that it saw."""
    columns = {}
    for region, result in metrics.items():
        race = result["groupings"][0]["columns"]
        entries = {e["group"][race[0]]: e for e in result["groups"] if list(e["group"]) == race}
        columns[region] = {
            name: "{:.1f} ({:.1f} to {:.1f})".format(
                *(100 * np.array([entry["accuracy"], *entry["intervals"]["accuracy"]]))
            )
            for name, entry in {**entries, "all": result["overall"]}.items()
        }
    table = pd.DataFrame(columns).reset_index(names="race")
    text = "The paper's Figure 3 and section 4.4: percent right, with 95% intervals."
    return Section("The gender head by race", text, {"Gender accuracy by race": table})


def expression_section(comparison: Comparison, sizes: pd.Series) -> Section:
    """`sizes` are the faces of each class in the whole set, largest first."""
    by_class, summary = comparison.by_class(), comparison.summary().set_index("variant")
    overall = summary[["accuracy", "accuracy_variance", "balanced_accuracy"]].assign(
        # The paper's balanced "Var" is this, not the variance of balanced accuracy.
        mean_class_variance=by_class.groupby("variant")["recall_variance"].mean()
    )
    classes = by_class.pivot(index="class", columns="variant").loc[sizes.index]
    per_class = pd.DataFrame({"share of faces": sizes / sizes.sum()})
    figures, lines = {}, []
    for name in comparison.variants:
        recall = classes["recall", name]
        per_class[name], per_class[f"{name} variance"] = recall, classes["recall_variance", name]
        slope, intercept = np.polyfit(sizes, recall, 1) if np.ptp(sizes) else (0.0, recall.mean())
        lines.append(
            {"variant": name, "slope per 10,000 faces": 1e4 * slope, "intercept": intercept}
        )
        figures[f"Figure 2: {name}"] = recall_regression(sizes, recall, slope, intercept)
    tables = {
        "Table 2: accuracy and its variance": overall.reset_index(),
        "Table 3: recall by class": per_class.reset_index(names="class"),
        "Figure 2: regression lines": pd.DataFrame(lines),
    }
    text = 'Amigo, Rivas and Marks\'s tables on this data. Their "Bias" is the mean over splits.'
    return Section("The expression paper's tables", text, tables, figures)


def _by_group(
    comparison: Comparison,
    variants: Sequence[str],
    column: str,
    rates: Sequence[str] = ("accuracy", "afr"),
) -> pd.DataFrame:
    rows = comparison.by_group([column])
    wide = rows.pivot(index="variant", columns=column)
    table = pd.DataFrame(
        {f"{group} {rate}": wide[rate, group] for group in rows[column].unique() for rate in rates}
    )
    table["total accuracy"] = comparison.summary().set_index("variant")["accuracy"]
    if "afr" in rates:
        table["MAFR"] = wide["afr"].mean(axis=1)
    return _percent(table.loc[list(variants)])


def _shares(
    groups: pd.DataFrame, estimated: Sequence[str], identities: np.ndarray | None
) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "by": each.columns[0],
            "group": name,
            "faces": n,
            "percent": round(100 * n / len(groups), 1),
        }
        for each in Grouper(groups, len(groups), estimated, identities).singles.values()
        for (name,), n in zip(each.values, np.bincount(each.codes), strict=True)
    )


def _percent(table: pd.DataFrame) -> pd.DataFrame:
    return (100 * table.astype(float)).round(2).rename_axis(columns=None).reset_index()
