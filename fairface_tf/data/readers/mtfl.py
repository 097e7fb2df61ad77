"""MTFL: `training.txt` and `testing.txt`, a photo per line with landmarks and four attributes."""

from pathlib import Path

import pandas as pd

from fairface_tf.data.readers.listing import Listing, decoded, read_words, words_table

LANDMARK_COLUMNS = [f"{axis}{number}" for axis in "xy" for number in range(1, 6)]
_TABLES = {"train": "training.txt", "test": "testing.txt"}
_CODES = {
    "gender": {"1": "male", "2": "female"},
    "smile": {"1": "yes", "2": "no"},
    "glasses": {"1": "yes", "2": "no"},
    "pose": {"1": "left profile", "2": "left", "3": "frontal", "4": "right", "5": "right profile"},
}


def read(folder: Path) -> Listing | None:
    if not (folder / _TABLES["train"]).is_file():
        return None
    columns = ["file", *LANDMARK_COLUMNS, *_CODES]
    rows = pd.concat(
        words_table(folder / name, read_words(folder / name), columns).assign(split=split)
        for split, name in _TABLES.items()
        if (folder / name).is_file()
    )
    for column, names in _CODES.items():
        rows[column] = decoded(rows[column], names)
    # Only the LFW photos are named after their subject.
    rows["identity"] = rows["file"].str.extract(r"lfw_5590[\\/](.+)_\d+\.")[0].fillna("")
    return Listing(
        rows,
        folder,
        label="smile",
        groups=("gender",),
        demographic=("gender",),
        credit="MTFL (Zhang, Luo, Loy and Tang, ECCV 2014), for research use.",
    )
