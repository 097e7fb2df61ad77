"""Who is in a data set, how its labels lean by group, and what leaks between its splits."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import contingency

from fairface_tf.data.faces import Faces
from fairface_tf.faces.alignment import MISSES
from fairface_tf.fairness.groupings import Grouper, by_column
from fairface_tf.recipes import Recipe
from fairface_tf.reports.page import PAGE_FILES, Section, write_page
from fairface_tf.storage.ledger import AUDIT
from fairface_tf.storage.outputs import Output
from fairface_tf.tabular.tables import write_table
from fairface_tf.workflows.audit_traits import trait_tables
from fairface_tf.workflows.diversity_run import diversity_for, estimated_names, load_diversity
from fairface_tf.workflows.preparing import open_usable_faces
from fairface_tf.workflows.run_folder import REJECTED
from fairface_tf.workflows.sources import checked_traits, require_one_label

FORMAT_VERSION = 1
_RECORD, _LEAKS = "audit.json", "leaks.csv"
_FILES = (_RECORD, _LEAKS, REJECTED, *PAGE_FILES)
_CAPTIONS = {
    "tied_to": "Kinds of face in which a class is commoner than elsewhere",
    "scarce": "Kinds of face that look scarce",
    "counts": "Faces and detector misses",
    "labels_by_group": "Labels by group",
    "correlation": "How far the label depends on each group column",
    "rejected": "Rejected rows",
    "leaks": "Faces that repeat an earlier split",
}


def audit(recipe: Recipe, out: Path) -> tuple[str, dict[str, pd.DataFrame]]:
    """Writes audit.json, report.html, rejected.csv and leaks.csv; gives the finding and tables."""
    output = Output(out, AUDIT)
    output.check(_FILES)
    faces = open_usable_faces(recipe, output)
    require_one_label(faces, "audit")
    options = checked_traits(recipe, faces)
    diversity, estimates, names = diversity_for(recipe, out), pd.DataFrame(), dict[str, str]()
    if diversity:
        estimates = load_diversity(diversity).estimated_groups(faces.store)
        names = estimated_names(diversity) if recipe.report.name_estimates else {}
    by_trait, notes = trait_tables(faces, estimates.replace(names), options)
    leaks, losses = find_leaks(faces), faces.losses
    tables = (
        by_trait
        | _group_tables(faces, estimates)
        | {
            "rejected": losses.loc[
                losses["rejected"] > 0, ["column", "value", "listed", "rejected"]
            ],
            "leaks": leaks.groupby(["kind", "split", "repeats split"], as_index=False).size(),
        }
    )
    copies = len(faces.usable) - len(np.unique(faces.store.copies[faces.usable]))
    finding = _finding(faces, copies, leaks, tables["correlation"]) + _tie(tables["tied_to"])
    record: dict[str, Any] = {"format_version": FORMAT_VERSION, "faces": len(faces.usable)}
    record |= {"copies": copies, "finding": finding, "estimated_names": names, "notes": notes}
    record |= {name: json.loads(table.to_json(orient="records")) for name, table in tables.items()}
    captioned = {_CAPTIONS[name]: table.replace({"value": names}) for name, table in tables.items()}
    with output.replacing(_FILES) as staging:
        write_table(staging / REJECTED, faces.rejected)
        write_table(staging / _LEAKS, leaks)
        write_page(
            staging,
            title="Data audit",
            finding=finding,
            notes=list(filter(None, [faces.credit, *faces.notes, *notes])),
            facts={"Data": Path(recipe.data.source).name},
            sections=[Section(k, tables={k: t}) for k, t in captioned.items() if not t.empty],
            records={_RECORD: record},
        )
    return finding, captioned


def find_leaks(faces: Faces) -> pd.DataFrame:
    """A row for each face whose image or person is also in an earlier split."""
    rows = faces.rows.assign(image=faces.store.copies).iloc[faces.usable]
    rows["order"] = pd.Index(["train", "validation", "test"]).get_indexer(rows["split"])
    found = []
    for kind, column in {"copy": "image", "identity": "identity"}.items():
        known = rows[rows[column] != ""].sort_values("order", kind="stable")
        first = known.groupby(column)[["file", "split"]].transform("first")
        repeats = known[["file", "split"]].join(first.add_prefix("repeats ")).assign(kind=kind)
        found.append(repeats[repeats["split"] != repeats["repeats split"]].sort_index())
    return pd.concat(found)


def _group_tables(faces: Faces, estimates: pd.DataFrame) -> dict[str, pd.DataFrame]:
    rows, groups = faces.rows.iloc[faces.usable], faces.groups.join(estimates).iloc[faces.usable]
    missed = rows["found"].isin(MISSES).to_numpy()
    counts, crossed, correlation = [], [], []
    labels, splits = by_column("label", rows["label"]), by_column("split", rows["split"])
    # The grouper pools estimates about too few people, alone and crossed with the label.
    people = faces.units[faces.usable]
    grouper = Grouper(groups, len(rows), list(estimates), people, labels=labels)
    groupings = {"label": labels, **({"split": splits} if rows["split"].any() else {})}
    for name, own in (groupings | grouper.singles).items():
        sizes = zip(own.values, np.bincount(own.codes), np.bincount(own.codes, missed), strict=True)
        counts += [(name, value, n, n / len(rows), int(misses)) for (value,), n, misses in sizes]
        if name in groups:
            both = grouper.cross([own, labels])
            crossed += [
                (name, *cell, n)
                for cell, n in zip(both.values, np.bincount(both.codes), strict=True)
            ]
            cells = pd.crosstab(own.codes, rows["label"].to_numpy()).to_numpy()
            if min(cells.shape) > 1:
                p_value = contingency.chi2_contingency(cells).pvalue
                correlation.append((name, contingency.association(cells), p_value))
    return {
        "counts": pd.DataFrame(
            counts, columns=["column", "value", "faces", "share", "no face found"]
        ),
        "labels_by_group": pd.DataFrame(crossed, columns=["column", "value", "label", "faces"]),
        "correlation": pd.DataFrame(correlation, columns=["column", "Cramer's V", "p"]),
    }


def _finding(faces: Faces, copies: int, leaks: pd.DataFrame, correlation: pd.DataFrame) -> str:
    parts = [f"Usable faces: {len(faces.usable):,}", f"copies of another: {copies:,}"]
    if (faces.rows["split"] != "").any():
        parts.append(f"images or people from an earlier split: {leaks.index.nunique():,}")
    if not correlation.empty:
        name, strength, _ = correlation.loc[correlation["Cramer's V"].idxmax()]
        parts.append(f"the label depends most on {name} (Cramer's V {strength:.2f})")
    return "; ".join(parts) + "."


def _tie(tied: pd.DataFrame) -> str:
    if tied.empty:
        return ""
    first = tied.iloc[0]
    return (
        f' Of {first["whom"]}, {first["share"]:.0%} are "{first["label"]}", against '
        f"{first['share elsewhere']:.0%} of others; a model may learn that as a shortcut."
    )
