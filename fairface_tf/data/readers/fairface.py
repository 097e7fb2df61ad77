"""FairFace: `fairface_label_train.csv` and `fairface_label_val.csv` beside `train/` and `val/`."""

from pathlib import Path

import pandas as pd

from fairface_tf.data.readers.listing import Listing
from fairface_tf.tabular.tables import read_table

_TABLES = {"train": "fairface_label_train.csv", "validation": "fairface_label_val.csv"}
# Excel takes two of the age bands for dates.
_AGES = {"9-mar": "3-9", "09-mar": "3-9", "mar-09": "3-9", "03-sep": "3-9", "3-sep": "3-9"}
_AGES |= {"oct-19": "10-19", "19-oct": "10-19"}


def read(folder: Path) -> Listing | None:
    parts = [
        read_table(folder / name, ["file", "age", "gender", "race"]).assign(split=split)
        for split, name in _TABLES.items()
        if (folder / name).is_file()
    ]
    if not parts:
        return None
    rows = pd.concat(parts)
    rows["age"] = rows["age"].str.lower().replace(_AGES)
    return Listing(
        rows,
        folder,
        label="age",
        groups=("race", "gender"),
        demographic=("race", "gender"),
        credit="FairFace (Kärkkäinen and Joo, WACV 2021), CC BY 4.0.",
    )
