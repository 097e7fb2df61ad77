"""Picks the label and groups out of a listing and gives every column its one clean form."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairface_tf.data.readers.listing import BOX, RESERVED, SMILE_CLASSES, SPLIT_NAMES, Listing
from fairface_tf.errors import InputError, suggestion
from fairface_tf.tabular.columns import to_flags, to_numbers, unify_spelling, value_key
from fairface_tf.tabular.tables import column_key

MAX_CLASSES = 100
MAX_GROUP_VALUES = 200
MAX_GROUP_COLUMNS = 6  # Reports take eight, and a run may add two of estimates.
_OUTPUT_COLUMNS = ("label", "prediction", "found", "crop", "fold", "row")


@dataclass
class Table:
    """A row per listed face, usable or not."""

    rows: pd.DataFrame  # file, label, split, identity and reason ("" for a usable face)
    groups: pd.DataFrame
    classes: list[str]
    boxes: np.ndarray  # (n, 4), NaN where none is given
    shares: np.ndarray | None  # (n, classes) vote shares, where they were asked for


def build_table(
    listing: Listing,
    label: str | None = None,
    groups: Sequence[str] | None = None,
    *,
    smile: bool = False,
    votes: bool = False,
) -> Table:
    """`smile` says that a yes/no label without a telling name is about smiling.

    `votes` asks for vote shares, if the source has them.
    """
    listed = listing.rows.reset_index(drop=True)
    if listed.empty:
        raise InputError("The source lists no faces.")
    rows = listed.reindex(columns=["file", "split", "identity", "reason"], fill_value="")
    rows["file"] = rows["file"].str.replace("\\", "/")
    rows["identity"] = unify_spelling(rows["identity"])
    label = label or listing.label
    rows["label"] = _class_names(_column(listed, label, "data.label"), smile)
    rows["split"] = _split_names(rows["split"])

    votes = votes and bool(listing.votes) and column_key(label) == listing.label
    if votes:
        # Training can learn from faces that no majority agreed on; scoring cannot use them.
        ballots = pd.DataFrame(listing.votes)
        split_vote = (rows["label"] == "") & (rows["split"] == "train") & ballots.any(axis=1)
        rows.loc[split_vote, "label"] = ballots.idxmax(axis=1)
    for reason, lacking in {
        "no file name": rows["file"] == "",
        "no label": rows["label"] == "",
        "no split": (rows["split"] == "") & (rows["split"] != "").any(),
    }.items():
        rows.loc[lacking & (rows["reason"] == ""), "reason"] = reason

    classes = _ordered(set(rows["label"]) - {""}, listing.class_order)
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"The label '{label}' has {len(classes)} values; the limit is {MAX_CLASSES}."
        )
    if groups is None:
        groups = [name for name in listing.groups if column_key(name) != column_key(label)]
    shares = None
    if votes:
        counts = ballots[classes].to_numpy(np.float32)
        shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    # As one column, so that a decimal comma in any of the four tells how to read the others.
    corners = listing.rows.reindex(columns=BOX, fill_value="").astype(str)
    boxes = to_numbers(pd.concat([corners[name] for name in BOX]).rename("box")).reshape(4, -1).T
    return Table(rows, _groups(listed, groups), classes, boxes, shares)


def _column(listed: pd.DataFrame, name: str, setting: str) -> pd.Series:
    known = [column for column in listed.columns if column not in RESERVED]
    if column_key(name) not in known:
        hint = suggestion(column_key(name), known) if known else ""
        raise InputError(f"{setting}: the source has no column '{name}'. {hint}")
    return unify_spelling(listed[column_key(name)])


def _class_names(labels: pd.Series, smile: bool) -> pd.Series:
    name = str(labels.name).split("/")[-1]
    about_smiles = "smil" in name or (smile and name == "label")
    # Among yes/no answers these can only mean that there is none.
    unanswered = labels.str.casefold().isin(["na", "n/a", "#n/a", "nan", "null", "none", "?", "-"])
    if (flags := to_flags(labels.mask(unanswered, ""))) is not None:
        no, yes = SMILE_CLASSES if about_smiles else (f"not_{name}", name)
        return flags.map({False: no, True: yes}).fillna("").astype(str)
    # "Smile" and "non smile", in any of their usual spellings.
    matches = {
        value: re.fullmatch(r"(not?|non|un)?[ _-]?smil(e|es|ing)", value_key(value))
        for value in labels.unique()
        if value
    }
    if all(matches.values()):
        return labels.replace({v: SMILE_CLASSES[not m[1]] for v, m in matches.items() if m})
    return labels


def _ordered(classes: set[str], preferred: Sequence[str]) -> list[str]:
    """With two classes the second is the positive one, so `not_x` comes before `x`."""
    if classes <= set(preferred):
        return [name for name in preferred if name in classes]
    return sorted(classes, key=lambda name: (not name.startswith("not_"), name.casefold()))


def _split_names(splits: pd.Series) -> pd.Series:
    names = splits.str.casefold().map({**SPLIT_NAMES, "": ""})
    if names.isna().any():
        odd = splits[names.isna()].iloc[0]
        raise InputError(f"The split {odd!r} is none of train, validation and test.")
    return names.astype(str)


def _groups(listed: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    if len(names) > MAX_GROUP_COLUMNS:
        raise InputError(f"data.groups has {len(names)} columns; the limit is {MAX_GROUP_COLUMNS}.")
    groups = pd.DataFrame(index=listed.index)
    for name in names:
        values = _column(listed, name, "data.groups")
        if column_key(name) in _OUTPUT_COLUMNS:
            raise InputError(
                f"data.groups: outputs have a column '{name}' of their own; rename it."
            )
        if values.nunique() > MAX_GROUP_VALUES:
            raise InputError(
                f"data.groups: '{name}' has {values.nunique()} values; the limit is "
                f"{MAX_GROUP_VALUES}. Put them in bands."
            )
        groups[name] = values
    return groups
