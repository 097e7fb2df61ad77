"""Runs a model over many faces, and keeps a frozen backbone's features on disk."""

from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any

import keras
import numpy as np

from fairface_tf.data.feed import gather
from fairface_tf.models.backbones import FeatureLayer
from fairface_tf.models.backbones.loaded import LoadedBackbone, by_name, with_mirror
from fairface_tf.models.precision import bfloat16_is_fast, computing_in
from fairface_tf.runtime.batches import at_least_two
from fairface_tf.runtime.progress import bar
from fairface_tf.storage.cache import digest
from fairface_tf.storage.rows import cached_rows

# Part of every cache key. Raise it with any change to what a backbone computes.
FEATURE_VERSION = 1
# Few enough images that activations stay in a CPU's cache; enough features to hide the overhead.
_BATCH_BYTES = 10_000_000
_BYTES = {"float32": 4, "bfloat16": 2}


def batches(
    model: keras.Model, inputs: Any, rows: np.ndarray, doing: str, precision: str = "float32"
) -> Iterator[Any]:
    values = sum(part.size for part in keras.tree.flatten(gather(inputs, rows[:1])))
    size = int(np.clip(_BATCH_BYTES // (values * _BYTES[precision]), 16, 256))
    with bar(doing, len(rows)) as progress:
        for start in range(0, len(rows), size):
            chunk = rows[start : start + size]
            # Filling the last batch costs less than tracing the model for a second shape.
            filled = at_least_two(np.resize(chunk, min(size, len(rows))))
            found = model.predict_on_batch(gather(inputs, filled))
            yield keras.tree.map_structure(itemgetter(slice(len(chunk))), found)
            progress.update(len(chunk))


def predict(model: keras.Model, inputs: Any, rows: np.ndarray, doing: str = "Predicting") -> Any:
    """The model's outputs for the given rows of an array or a dict of arrays."""
    results = batches(model, inputs, rows, doing)
    return keras.tree.map_structure(lambda *parts: np.concatenate(parts), *results)


def frozen_features(
    backbone: LoadedBackbone,
    wanted: Sequence[FeatureLayer],
    crops: Any,
    rows: np.ndarray,
    *,
    keys: np.ndarray | None = None,
    mirror: bool = False,
    to_train_on: bool = False,
) -> dict[str, Any]:
    """Mapped features of `crops[rows]`, by `str(layer)`. One pass computes those not yet cached.

    Args:
        keys: names the contents of each of `crops`, which spares hashing their pixels.
        mirror: take the mean over each crop and its mirror image.
        to_train_on: the features give no score, so they may be computed in bfloat16.
    """
    layers = by_name(wanted)
    precision = "bfloat16" if to_train_on and bfloat16_is_fast() else "float32"

    def compute(missing: np.ndarray, names: list[str]) -> Iterator[dict[str, np.ndarray]]:
        model = backbone.extractor(
            {name: layers[name] for name in names}, crops[rows[:1]].shape[1:]
        )
        if mirror:
            inputs = keras.Input(model.input.shape[1:])
            model = keras.Model(inputs, with_mirror(model, inputs))
        with computing_in(precision, model):
            for batch in batches(model, crops, rows[missing], "Computing features", precision):
                yield {name: values.astype(np.float32) for name, values in batch.items()}

    method = digest(FEATURE_VERSION, keras.__version__, backbone.key, mirror, precision)
    own_keys = pixel_keys(crops, rows) if keys is None else keys[rows]
    return cached_rows("features", method, own_keys, list(layers), compute)


def pixel_keys(crops: Any, rows: np.ndarray) -> np.ndarray:
    """A cache key for each of `crops[rows]`."""
    return np.array([digest(crops[rows[n : n + 1]]) for n in range(len(rows))], "S32")
