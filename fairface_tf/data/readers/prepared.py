"""A folder that the `prepare` step wrote: `table.csv`, a crop per row, and `store.json`."""

from pathlib import Path

import numpy as np

from fairface_tf.data.readers.listing import Listing
from fairface_tf.errors import InputError
from fairface_tf.storage.files import read_versioned
from fairface_tf.tabular.columns import to_numbers
from fairface_tf.tabular.tables import read_table

TABLE, CROPS, MANIFEST = "table.csv", "crops.npy", "store.json"
FORMAT_VERSION = 1


def read(folder: Path) -> Listing | None:
    if not (folder / MANIFEST).is_file():
        return None
    manifest = read_versioned(folder / MANIFEST, FORMAT_VERSION)
    rows = read_table(folder / TABLE, ["file", "label", "crop"])
    crops = np.load(folder / CROPS, mmap_mode="r")
    # Rows point at their crops, so a user may sort the table or delete from it.
    numbers = to_numbers(rows["crop"])
    if len(wrong := rows["crop"][~np.isin(numbers, np.arange(len(crops)))]):
        raise InputError(
            f"{folder / TABLE}: the store has no crop '{wrong.iloc[0]}'. Leave that column alone."
        )
    return Listing(
        rows.drop(columns="crop"),
        folder,
        groups=manifest["groups"],
        demographic=manifest["demographic"],
        class_order=manifest["classes"],
        pixels=[crops[int(number)] for number in numbers],
        aligned=True,
        from_photos=manifest["from_photos"],
        framing=manifest.get("framing"),
        credit=manifest["credit"],
    )
