"""`tfds:NAME`: a TensorFlow Datasets set that is already prepared in the TFDS data directory."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from fairface_tf.data.readers.listing import Listing, split_name
from fairface_tf.data.readers.own_table import find_people
from fairface_tf.errors import InputError, suggestion
from fairface_tf.tabular.roles import describes_people
from fairface_tf.tabular.tables import column_key


def read(name: str, label: str | None, image_key: str) -> Listing:
    """Every scalar feature becomes a column; a nested one is named like `attributes/Smiling`."""
    import tensorflow_datasets as tfds

    try:
        # TFDS itself reads this variable only when it is first imported.
        builder = tfds.builder(name, data_dir=os.environ.get("TFDS_DATA_DIR"))
    except (tfds.core.registered.DatasetNotFoundError, ValueError) as error:
        raise InputError(f"TFDS has no set '{name}'. Is TFDS_DATA_DIR right?") from error
    if not builder.is_prepared():
        # Not `tfds build`, which needs Apache Beam.
        code = f"import tensorflow_datasets as tfds; tfds.builder({name!r}).download_and_prepare()"
        raise InputError(f"The TFDS set '{name}' is not prepared. Run: python -c \"{code}\"")
    features = _flatten(builder.info.features)
    pictures = [
        key for key, feature in features.items() if isinstance(feature, tfds.features.Image)
    ]
    if image_key not in pictures:
        raise InputError(
            f"data.image_key: '{name}' has no '{image_key}'. {suggestion(image_key, pictures)}"
        )
    scalars = {key: feature for key, feature in features.items() if feature.shape == ()}
    # Images stay encoded: they take less memory, and go through the same decoder as files do.
    decoders: Any = tfds.decode.SkipDecoding()
    for part in reversed(image_key.split("/")):
        decoders = {part: decoders}
    rows: list[dict[str, str]] = []
    encoded = []
    for split in builder.info.splits:
        for example in map(_flatten, tfds.as_numpy(builder.as_dataset(split, decoders=decoders))):
            row = {column_key(key): _text(example[key], scalars[key]) for key in scalars}
            rows.append({"file": f"{name}#{len(rows)}", "split": split_name(split), **row})
            encoded.append(example[image_key])
    table = pd.DataFrame(rows, dtype=str)
    credit = f"TensorFlow Datasets: {name}."
    listing = Listing(table, Path(), label or "label", None, pixels=encoded, credit=credit)
    # Published sets have dozens of attributes. Those about people are the groups.
    listing.not_groups = [column for column in table if not describes_people(column)]
    find_people(listing)
    return listing


def _flatten(nested: Any, prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        flat |= (
            _flatten(value, f"{prefix}{key}/") if hasattr(value, "items") else {prefix + key: value}
        )
    return flat


def _text(value: Any, feature: Any) -> str:
    if hasattr(feature, "int2str"):
        return feature.int2str(value) if value >= 0 else ""
    return value.decode().strip() if isinstance(value, bytes) else str(value)
