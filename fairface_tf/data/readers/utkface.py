"""UTKFace: the labels are in the file names, `AGE_GENDER_RACE_STAMP.jpg.chip.jpg`."""

from pathlib import Path

import pandas as pd

from fairface_tf.data.groups import age_band
from fairface_tf.data.readers.listing import Listing, decoded

# A few published names lack a field. With one code left, nothing says which, so both are missing.
_NAME = r"(?:^|/)(?P<years>\d{1,3})_(?:(?P<gender>\d?)_(?P<race>\d?)_|\d?_)\d{14,} ?\.?jpg[^/]*$"
_GENDERS = {"0": "male", "1": "female"}
_RACES = {"0": "White", "1": "Black", "2": "Asian", "3": "Indian", "4": "other"}


def read(folder: Path, photos: list[str]) -> Listing | None:
    """`photos` are the folder's, relative to it."""
    files = pd.Series(photos, dtype=str)
    rows = files.str.lower().str.extract(_NAME).fillna("")
    named = rows["years"] != ""
    if not named.any() or named.mean() < 0.5:
        return None
    rows["file"] = files
    rows["gender"], rows["race"] = decoded(rows["gender"], _GENDERS), decoded(rows["race"], _RACES)
    rows["age"] = [age_band(int(years)) if years else "" for years in rows["years"]]
    rows["reason"] = ["" if ok else "the name is not AGE_GENDER_RACE_STAMP" for ok in named]
    return Listing(
        rows,
        folder,
        label="age",
        groups=("race", "gender"),
        demographic=("race", "gender"),
        credit="UTKFace (Zhang, Song and Qi, CVPR 2017), for non-commercial research.",
    )
