"""A user's own table: a photo column, a label, and optional split, person, box and groups."""

import re
from pathlib import Path

import pandas as pd

from fairface_tf.data.readers.layout import evident_classes
from fairface_tf.data.readers.listing import RESERVED, Listing, split_name
from fairface_tf.errors import InputError, suggestion
from fairface_tf.faces.images import file_problem
from fairface_tf.tabular import labels, roles
from fairface_tf.tabular.tables import column_key, read_table, refuse_repeated

_BOX = re.compile(r"b?box_?(x|y|width|height|w|h)")
_SIDES = {"w": "width", "h": "height"}
_SAMPLE = 200  # Rows that are enough to tell which column holds the paths.


def read(path: Path, label: str | None) -> Listing:
    return as_listing(read_rows(path, label), path.parent, label)


def read_rows(path: Path, label: str | None) -> pd.DataFrame:
    """The table with its photo column named `file`."""
    rows = read_table(path, telling=roles.names_photo)

    def used(name: str) -> bool:
        fixed = name in (*RESERVED, column_key(label or "label")) or labels.smile_class(name)
        tests = (roles.names_photo, roles.names_person, roles.describes_people)
        return bool(fixed) or any(test(name) for test in tests)

    # A user's column of that name does not mean what ours does.
    rows = rows.drop(columns="reason", errors="ignore")
    refuse_repeated(path, rows, used)
    return with_box_names(rows).rename(columns={_photo_column(path, rows): "file"})


def with_box_names(rows: pd.DataFrame) -> pd.DataFrame:
    """Columns such as `bbox_w` under the names in BOX."""
    boxes = {n: f"box_{_SIDES.get(m[1], m[1])}" for n in rows if (m := _BOX.fullmatch(n))}
    return rows.rename(columns={old: new for old, new in boxes.items() if new not in rows})


def as_listing(rows: pd.DataFrame, root: Path, label: str | None) -> Listing:
    listing = Listing(rows, root, label or _label_column(rows), groups=None)
    if not label and listing.label not in rows:
        folders = rows["file"].str.extract(r"([^/\\]+)[/\\][^/\\]+$")[0].fillna("")
        if evident_classes(set(folders) - {""}):
            rows["label"] = folders
    if "split" not in rows:
        _find_split(listing)
    find_people(listing)
    return listing


def find_people(listing: Listing) -> None:
    """Makes a column such as `subject_id` the identity, unless the rows have one."""
    rows = listing.rows
    others = rows.columns.difference([*RESERVED, column_key(listing.label)], sort=False)
    people = [name for name in others if roles.holds_people(name, rows[name].unique())]
    if not people and "name" in others and _repeats_like_people(rows["name"], listing):
        people = ["name"]
    listing.not_groups = [*listing.not_groups, *people]
    if not people or ("identity" in rows and (rows["identity"] != "").any()):
        return
    # `subject_id` and `subject_name` may tell the same people apart.
    codes = pd.DataFrame({name: labels.read_identities(rows[name]) for name in people})
    known = codes[(codes >= 0).all(axis=1)].drop_duplicates()
    if (known.nunique() < len(known)).any():
        raise InputError(
            f"Each of {', '.join(people)} could say who is in the photo. "
            "Rename the one that does to 'identity'."
        )
    fullest = str((codes >= 0).sum().idxmax())
    rows["identity"] = rows[fullest]
    listing.notes.append(f"'{fullest}' is the identity: a person stays on one side of a split.")


def _repeats_like_people(names: pd.Series, listing: Listing) -> bool:
    """`name` may also be a second name of the photo, or of its class."""
    classes = listing.rows.get(column_key(listing.label))
    return (0 if classes is None else classes.nunique()) < names.nunique() < len(names)


def _photo_column(path: Path, rows: pd.DataFrame) -> str:
    if "file" in rows:
        return "file"
    named = [name for name in rows if roles.names_photo(name)]
    if len(named) == 1:
        return named[0]
    sample = rows.iloc[:: len(rows) // _SAMPLE + 1]
    found = [
        name
        for name in named or rows.columns
        if any(
            not file_problem(path.parent / cell.replace("\\", "/"))
            for cell in sample[name].unique()
            if "." in cell[-6:]
        )
    ]
    if len(found) == 1:
        return found[0]
    if either := found or named:
        raise InputError(
            f"{path}: each of {', '.join(either)} could name the photo. Rename one to 'file'."
        )
    raise InputError(f"{path} has no column 'file'. {suggestion('file', rows.columns)}")


def _label_column(rows: pd.DataFrame) -> str:
    smiles = [name for name in rows if labels.smile_class(name)]
    usual = [name for name in ("label", "smile", "smiling") if name in rows]
    return next(iter(usual), smiles[0] if len(smiles) == 1 else "label")


def _find_split(listing: Listing) -> None:
    """A column that holds only `train`, `test` and the like is the split under any name."""
    rows = listing.rows
    for name in rows.columns.difference([*RESERVED, column_key(listing.label)], sort=False):
        cells = rows[name].unique()
        if len(cells) <= 10:
            parts = {split_name(cell) for cell in set(cells) - labels.missing_names(cells)}
            if "train" in parts and len(parts) > 1 and "" not in parts:
                if "split" in rows:
                    raise InputError(
                        f"'{listing.not_groups[-1]}' and '{name}' both hold a split. "
                        "Rename the one to use to 'split'."
                    )
                rows["split"] = rows[name]
                listing.not_groups = [*listing.not_groups, name]
