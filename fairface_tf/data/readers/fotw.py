"""Faces of the World: `gender_fex_trset.csv` and `gender_fex_valset.csv`, each near its photos."""

from pathlib import Path

import pandas as pd

from fairface_tf.data.readers.listing import BOX, Listing, decoded
from fairface_tf.faces.photo_files import find_images
from fairface_tf.tabular.tables import read_table

_TABLES = {"train": "gender_fex_trset.csv", "validation": "gender_fex_valset.csv"}
_COLUMNS = {"image_name": "file", **{f"b{name}": name for name in BOX}}
_GENDERS = {"0": "male", "1": "female", "2": "unsure"}


def read(folder: Path) -> Listing | None:
    parts = [
        _read_part(folder, table, split)
        for split, name in _TABLES.items()
        for table in [*folder.glob(name), *sorted(folder.glob(f"*/{name}"))][:1]
    ]
    if not parts:
        return None
    return Listing(
        pd.concat(parts),
        folder,
        label="smile",
        groups=("gender",),
        demographic=("gender",),
        credit="Faces of the World (ChaLearn Looking at People, Escalera et al. 2016).",
    )


def _read_part(folder: Path, table: Path, split: str) -> pd.DataFrame:
    rows = read_table(table, [*_COLUMNS, "gender", "smile"]).rename(columns=_COLUMNS)
    # The archives unpack into folders of several names, so photos are found by name below the
    # table. Both parts may use one name: then the folder that is named for this part wins.
    marks = ("trset", "train") if split == "train" else ("val",)
    found = sorted(
        (path.relative_to(folder) for path in find_images(table.parent)),
        key=lambda path: any(mark in str(path.parent).lower() for mark in marks),
    )
    places = {path.name: path.as_posix() for path in found}
    rows["file"] = [places.get(name, name) for name in rows["file"]]
    return rows.assign(split=split, gender=decoded(rows["gender"], _GENDERS))
