"""A folder per class, with any folders for splits, people or storage above or below."""

import re
from itertools import islice
from pathlib import Path

import pandas as pd

from fairface_tf.data.readers.layout import read_layout
from fairface_tf.data.readers.listing import Listing, split_name
from fairface_tf.errors import InputError
from fairface_tf.faces.photo_files import visible
from fairface_tf.storage.outputs import written_in
from fairface_tf.tabular.formats import TABLE_SUFFIXES
from fairface_tf.tabular.roles import names_photo
from fairface_tf.tabular.tables import read_table

# CK+ names frames after the subject, and frames of one subject are near copies.
_CK_PLUS_SUBJECT = r"(?:^|/)(S\d{3})_\d{3}_\d{8}\.[^/]+$"
_TEXT = (".csv", ".tsv", ".txt", ".json", ".jsonl")
_MOST_FOLDERS, _MOST_TABLES, _MOST_BYTES = 50, 8, 200_000  # How far to look for a label table.


def read(folder: Path, files: list[str]) -> Listing | None:
    """`files` are the folder's photos, relative to it."""
    codes, parents = pd.factorize(pd.Series([file.rpartition("/")[0] for file in files], dtype=str))
    rows = pd.DataFrame({"file": files, "label": ""}, dtype=str)
    try:
        layout, notes = read_layout(folder, [Path(parent).parts for parent in parents])
    except InputError:
        _question_tables(folder, list(parents), rows)
        raise
    rows = rows[["file"]].join(layout.iloc[codes].reset_index(drop=True))
    _question_tables(folder, list(parents), rows)
    if not (rows["label"] != "").any():
        return None
    loose = (rows["label"] == "") & (rows["split"] == "")
    if loose.mean() > 0.5 and not rows["split"].any():
        raise InputError(
            f"Most photos in {folder}, such as {rows['file'][loose].iloc[0]}, are in no class's "
            "folder. Sort them in, move them out, or name a table of labels as the source."
        )
    subjects = rows["file"].str.extract(_CK_PLUS_SUBJECT)[0]
    rows["identity"] = subjects.fillna(rows["identity"])
    return Listing(rows, folder, groups=None, notes=notes)


def _question_tables(folder: Path, parents: list[str], rows: pd.DataFrame) -> None:
    """A table that lists the photos may hold their real labels, so is never passed over."""
    places = {place for parent in parents for place in (Path(parent), *Path(parent).parents)}
    for place in sorted(places, key=lambda place: (len(place.parts), place))[:_MOST_FOLDERS]:
        outputs = written_in(folder / place)
        files = (path for path in sorted((folder / place).glob("*.*")) if path.name not in outputs)
        files = (path for path in files if visible(path))
        tables = (path for path in files if path.suffix.lower() in (*_TEXT, *TABLE_SUFFIXES))
        for table in islice(tables, _MOST_TABLES):
            if table.is_file() and _lists_photos(table, rows) and not _adds_nothing(table, rows):
                raise InputError(
                    f"{table} lists the photos in {folder}. To use its labels and groups, name "
                    "that table as the source. To use the folders as classes, move it out."
                )


def _lists_photos(table: Path, rows: pd.DataFrame) -> bool:
    try:
        if table.suffix.lower() in _TEXT:
            with table.open("rb") as file:
                text = file.read(_MOST_BYTES).replace(b"\0", b"").decode(errors="ignore")
        else:
            text = read_table(table, telling=names_photo).head(2_000).to_csv(index=False)
    except (InputError, OSError):
        return False
    cells = set(re.split(r"""[\s,;|"'/\\]+""", text))
    names = [re.split(r"[\s,/]", file)[-1] for file in rows["file"]]
    stems = {name.rpartition(".")[0] for name in names}
    # Any table holds numbers, so they count as photos only in one that is named for labels.
    if not re.search(r"label|annot|train", table.name.lower()):
        stems = {stem for stem in stems if not stem.isdigit()}
    return len(cells & {*names, *stems} - {""}) >= min(5, max(2, len(set(names)) // 2))


def _adds_nothing(table: Path, rows: pd.DataFrame) -> bool:
    """Whether the table is a step's output, or says only what the folders say."""
    try:
        listed = read_table(table, telling=names_photo)
    except InputError:
        return False
    if {"file", "reason"} == set(listed) or {"file", "status", "prediction"} <= set(listed):
        return True
    for name in filter(names_photo, listed):
        both = rows.set_index("file").reindex(listed[name].str.replace("\\", "/"))
        if both["label"].notna().all() and both["label"].any():
            others = (listed[other] for other in listed if other != name)
            return all(_repeats(column, both["label"]) for column in others) and (
                "split" not in listed or bool(both["split"].any())
            )
    return False


def _repeats(column: pd.Series, classes: pd.Series) -> bool:
    pairs = len(set(zip(column, classes, strict=True)))
    return pairs == column.nunique() == classes.nunique() or all(map(split_name, column.unique()))
