"""`tfds:NAME`: a TensorFlow Datasets set that is already prepared in the TFDS data directory."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from fairface_tf.data.readers.listing import SPLIT_NAMES, Listing
from fairface_tf.errors import InputError, suggestion
from fairface_tf.tabular.tables import column_key


def read(name: str, image_key: str) -> Listing:
    """Every scalar feature becomes a column; a nested one is named like `attributes/Smiling`."""
    import tensorflow_datasets as tfds

    stay_local()
    try:
        # TFDS itself reads this variable only when it is first imported.
        builder = tfds.builder(name, data_dir=os.environ.get("TFDS_DATA_DIR"))
    except (tfds.core.registered.DatasetNotFoundError, ValueError) as error:
        raise InputError(f"TFDS has no set '{name}'. Is TFDS_DATA_DIR right?") from error
    if not builder.is_prepared():
        raise InputError(f"The TFDS set '{name}' is not prepared. Run: tfds build {name}")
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
            known = split in SPLIT_NAMES
            rows.append({"file": f"{name}#{len(rows)}", "split": split if known else "", **row})
            encoded.append(example[image_key])
    table = pd.DataFrame(rows, dtype=str)
    credit = f"TensorFlow Datasets: {name}."
    return Listing(table, Path(), demographic=["attributes/male"], pixels=encoded, credit=credit)


def stay_local() -> None:
    """TFDS would otherwise ask a Google bucket about every set, local ones included."""
    import tensorflow_datasets as tfds

    tfds.core.utils.gcs_utils._is_gcs_disabled = True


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
