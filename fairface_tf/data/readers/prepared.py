"""A folder that the `prepare` step wrote: `table.csv`, a crop per row, and `store.json`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fairface_tf.data.readers.listing import Listing
from fairface_tf.data.readers.own_table import find_people
from fairface_tf.errors import InputError
from fairface_tf.faces.alignment import CropSettings
from fairface_tf.storage.files import array_writer, read_versioned, write_json
from fairface_tf.storage.outputs import settle
from fairface_tf.tabular.columns import to_numbers
from fairface_tf.tabular.roles import describes_people
from fairface_tf.tabular.tables import column_key, read_table, write_table

if TYPE_CHECKING:
    from fairface_tf.data.faces import Faces

TABLE, CROPS, MANIFEST = "table.csv", "crops.npy", "store.json"
FORMAT_VERSION = 1


def write(folder: Path, faces: "Faces") -> None:
    """Writes the three files of a store into an empty folder.

    Besides the usable faces it keeps those without a majority, unlabelled, with their votes.
    """
    kept = faces.undecided & (faces.store.problems == "")
    kept &= faces.rows["reason"].isin(["", "no label"]).to_numpy()
    rows, crops = np.union1d(faces.usable, np.flatnonzero(kept)), faces.store.crops
    with array_writer(folder / CROPS, (len(rows), *crops.shape[1:]), np.uint8) as append:
        for row in rows:
            append(crops[row])
    table = faces.rows.drop(columns="reason").join(faces.groups)
    table["label"] = table["label"].mask(faces.undecided, "")
    table = table.assign(**{label.name: label.names() for label in faces.several})
    if faces.votes is not None:
        table = table.join(faces.votes.add_prefix("votes_"))
    write_table(folder / TABLE, table.iloc[rows].assign(crop=np.arange(len(rows))))
    manifest = {
        "format_version": FORMAT_VERSION,
        "classes": faces.classes,
        "labels": [label.name for label in faces.several],
        "groups": list(faces.groups.columns),
        "balanced_groups": faces.balanced_groups,
        "votes": [] if faces.votes is None else list(faces.votes.columns),
        "demographic": [column_key(name) for name in faces.demographic],
        "from_photos": not faces.crop.aligned,
        "eye_distance": faces.crop.eye_distance,
        "framing": faces.framing,
        "credit": faces.credit,
    }
    write_json(folder / MANIFEST, manifest)


def read(folder: Path) -> Listing | None:
    settle(folder)
    if not (folder / MANIFEST).is_file():
        return None
    manifest = read_versioned(folder / MANIFEST, FORMAT_VERSION)
    voted = {name: f"votes_{name}" for name in manifest.get("votes", ())}
    used = ["split", "identity", "found", *manifest["groups"]]
    rows = read_table(folder / TABLE, ["file", "label", "crop", *voted.values()], optional=used)
    crops = np.load(folder / CROPS, mmap_mode="r")
    # Rows point at their crops, so a user may sort the table or delete from it.
    numbers = to_numbers(rows["crop"])
    if len(wrong := rows["crop"][~np.isin(numbers, np.arange(len(crops)))]):
        raise InputError(
            f"{folder / TABLE}: the store has no crop '{wrong.iloc[0]}'. Leave that column alone."
        )
    listing = Listing(
        rows.drop(columns=["crop", *voted.values()]),
        folder,
        groups=manifest["groups"],
        demographic=manifest["demographic"],
        class_order=list(voted) or manifest["classes"],
        pixels=[crops[int(number)] for number in numbers],
        aligned=True,
        from_photos=manifest["from_photos"],
        several_labels=manifest.get("labels", ()),
        eye_distance=manifest.get("eye_distance", CropSettings.eye_distance),
        framing=manifest.get("framing"),
        votes={name: np.nan_to_num(to_numbers(rows[column])) for name, column in voted.items()},
        credit=manifest["credit"],
    )
    find_people(listing)
    balanced = _balanced(manifest, listing)
    listing.reported_only = [name for name in manifest["groups"] if name not in balanced]
    return listing


def _balanced(manifest: dict[str, Any], listing: Listing) -> list[str]:
    if "balanced_groups" in manifest:
        return list(manifest["balanced_groups"])
    # Stores of releases 0.1 and 0.2 do not say. Only a known set has a credit.
    return [
        name
        for name in manifest["groups"]
        if listing.credit or describes_people(name, set(listing.rows.get(column_key(name), ())))
    ]
