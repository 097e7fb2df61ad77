"""Picks the label and groups out of a listing and gives every column its one clean form."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fairface_tf.data.groups import (
    MAX_GROUP_COLUMNS,
    MAX_GROUP_VALUES,
    OUTPUT_COLUMNS,
    GroupColumns,
    default_groups,
)
from fairface_tf.data.label import Label
from fairface_tf.data.readers.listing import BOX, RESERVED, Listing, split_name
from fairface_tf.errors import InputError, suggestion
from fairface_tf.faces.images import file_problem
from fairface_tf.tabular import labels
from fairface_tf.tabular.columns import to_numbers, unify_spelling
from fairface_tf.tabular.tables import column_key

MAX_CLASSES = 100
NO_LABEL = "no label"
# A label with no usable face is dropped if it has at most this many rows. With more, it is a class
# whose photos are lost, and splitting stops with its name.
MOST_STRAY_ROWS = 9


@dataclass
class Table:
    """A row per listed face, usable or not."""

    rows: pd.DataFrame  # file, label, split, identity and reason ("" for a usable face)
    groups: pd.DataFrame
    balanced_groups: list[str]  # the group columns that training may balance on
    classes: list[str]
    boxes: np.ndarray  # (n, 4), NaN where none is given
    votes: pd.DataFrame | None  # a count per class, if voters gave the label
    shares: np.ndarray | None  # (n, classes) vote shares, where they were asked for
    undecided: np.ndarray  # (n,) True where the votes gave no majority
    notes: list[str]  # what the user should know about how the source was read
    label_name: str
    several: list[Label] = field(default_factory=list)  # every label, if there is more than one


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
    notes = list(listing.notes)
    rows = listed.reindex(columns=["file", "split", "identity", "reason"], fill_value="")
    rows["file"] = rows["file"].str.replace("\\", "/")
    known = labels.read_identities(rows["identity"]) >= 0
    rows["identity"] = unify_spelling(rows["identity"].where(known, ""))
    label = label or listing.label
    cells = _column(listed, label, "data.label")
    if (count := cells.nunique()) > 10 * MAX_CLASSES:
        raise _too_many_classes(label, count)
    stray = _without_photos(cells, rows["file"], listing)
    rows["label"] = _class_names(cells.mask(stray, ""), smile).mask(stray, cells)
    rows["split"] = _split_names(rows["split"])

    voted = bool(listing.votes) and column_key(label) == listing.label
    ballots = pd.DataFrame(listing.votes) if voted else None
    undecided = np.zeros(len(rows), bool)
    if ballots is not None:
        undecided = ((rows["label"] == "") & ballots.any(axis=1)).to_numpy()
        if votes:
            # Training can learn from faces that no majority agreed on; scoring cannot use them.
            rows.loc[undecided & (rows["split"] == "train"), "label"] = ballots.idxmax(axis=1)
    elif votes:
        advice = " Prepare the store again to keep FER+'s." if "FER+" in listing.credit else ""
        notes.append(
            "data.votes has no effect: the source has no votes for this label."
            + (advice if not listing.votes else "")
        )
    for reason, lacking in {
        "no file name": rows["file"] == "",
        NO_LABEL: rows["label"] == "",
        "no split": (rows["split"] == "") & (rows["split"] != "").any(),
    }.items():
        rows.loc[lacking & (rows["reason"] == ""), "reason"] = reason

    classes = _ordered(set(rows["label"][~stray].unique()) - {""}, listing.class_order)
    if len(classes) > MAX_CLASSES:
        raise _too_many_classes(label, len(classes))
    shares = None
    if votes and ballots is not None:
        if unvoted := [name for name in classes if name not in ballots]:
            raise InputError(f"The class '{unvoted[0]}' has no votes. Set data.votes=false.")
        counts = ballots[classes].to_numpy(np.float32)
        shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    chosen = _groups(listing, listed, groups, column_key(label), rows["label"].mask(stray, ""))
    return Table(
        rows,
        chosen.columns,
        chosen.balanced,
        classes,
        read_boxes(listing.rows),
        ballots,
        shares,
        undecided,
        notes + chosen.notes,
        column_key(label),
    )


def _column(listed: pd.DataFrame, name: str, setting: str) -> pd.Series:
    known = [column for column in listed.columns if column not in RESERVED]
    if column_key(name) not in known:
        advice = suggestion(column_key(name), known) if known else ""
        raise InputError(f"{setting}: the source has no column '{name}'. {advice}")
    return listed[column_key(name)]


def _too_many_classes(label: str, count: int) -> InputError:
    return InputError(f"The label '{label}' has {count} values; the limit is {MAX_CLASSES}.")


def _without_photos(cells: pd.Series, files: pd.Series, listing: Listing) -> pd.Series:
    """Rows of a value that no photo has, such as a footnote. It must not change the classes."""
    if listing.pixels is not None:
        return cells.isin([])
    absent = [
        value
        for value, names in files.groupby(cells)
        if value
        and len(names) <= MOST_STRAY_ROWS
        and all(file_problem(listing.root / name) for name in names)
    ]
    # With fewer than two classes left, the photos are what is wrong, and a later message says so.
    enough = cells[cells != ""].nunique() - len(absent) >= 2
    return cells.isin(absent if enough else [])


def _class_names(cells: pd.Series, smile: bool) -> pd.Series:
    column = str(cells.name).split("/")[-1]
    codes, names = labels.read_labels(cells)
    if flags := labels.read_flags(names):
        no, yes = labels.flag_classes("smile" if smile and column == "label" else column)
        names = [yes if flags[name] else no for name in names]
    elif all(smiles := [labels.smile_class(name) or "" for name in names]):
        names = smiles
    return pd.Series(np.array([*names, ""], object)[codes], cells.index, dtype=str)


def _ordered(classes: set[str], preferred: Sequence[str]) -> list[str]:
    """With two classes the second is the positive one, so `not_x` comes before `x`."""
    if classes <= set(preferred) and not labels.positive_class(list(classes)):
        return [name for name in preferred if name in classes]
    return labels.order_classes(classes)


def _split_names(splits: pd.Series) -> pd.Series:
    absent = labels.missing_names(splits.unique())
    names = {cell: "" if cell in absent else split_name(cell) for cell in splits.unique()}
    for cell, name in names.items():
        if not name and cell not in absent:
            raise InputError(f"The split {cell!r} is none of train, validation and test.")
    return splits.map(names).astype(str)


def read_boxes(rows: pd.DataFrame) -> np.ndarray:
    """(rows, 4), NaN where none is given."""
    # As one column, so that a decimal comma in any of the four tells how to read the others.
    corners = rows.reindex(columns=BOX, fill_value="").astype(str)
    cells = pd.concat([corners[name] for name in BOX]).rename("box")
    return to_numbers(cells.mask(cells.str.lower().isin(labels.MISSING), "")).reshape(4, -1).T


def _groups(
    listing: Listing,
    listed: pd.DataFrame,
    named: Sequence[str] | None,
    label: str,
    classes: pd.Series,
) -> GroupColumns:
    if named is not None:
        return GroupColumns(_named_groups(listed, named), list(named))
    if listing.groups is None:
        others = listed.columns.difference([*RESERVED, *listing.not_groups, label], sort=False)
        # A row without a photo, such as one of units, must not add values.
        return default_groups(listed[others].mask(listed["file"] == "", "", axis=0), classes)
    own = [name for name in listing.groups if column_key(name) != label]
    balanced = [name for name in own if name not in listing.reported_only]
    return GroupColumns(_named_groups(listed, own), balanced)


def _named_groups(listed: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    if len(names) > MAX_GROUP_COLUMNS:
        raise InputError(f"data.groups has {len(names)} columns; the limit is {MAX_GROUP_COLUMNS}.")
    groups = pd.DataFrame(index=listed.index)
    for name in names:
        values = unify_spelling(_column(listed, name, "data.groups"))
        if column_key(name) in OUTPUT_COLUMNS:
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
