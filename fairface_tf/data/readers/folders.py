"""A folder per class, at the top or under `train/`, `validation/` and `test/`."""

from pathlib import Path

import pandas as pd

from fairface_tf.data.readers.listing import SPLIT_NAMES, Listing
from fairface_tf.faces.photo_files import find_images

# CK+ names frames after the subject, and frames of one subject are near copies.
_CK_PLUS_SUBJECT = r"(?:^|/)(S\d{3})_\d{3}_\d{8}\.[^/]+$"


def read(folder: Path) -> Listing | None:
    rows = []
    for path in find_images(folder):
        *parents, _ = path.relative_to(folder).parts
        split = parents.pop(0) if parents and parents[0].casefold() in SPLIT_NAMES else ""
        rows.append((path.relative_to(folder).as_posix(), split, parents[0] if parents else ""))
    table = pd.DataFrame(rows, columns=["file", "split", "label"], dtype=str)
    if not (table["label"] != "").any():
        return None
    table["identity"] = table["file"].str.extract(_CK_PLUS_SUBJECT)[0].fillna("")
    return Listing(table, folder)
