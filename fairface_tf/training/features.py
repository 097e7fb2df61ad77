"""Runs a model over many faces, and keeps a frozen backbone's features on disk."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from operator import itemgetter
from typing import Any

import keras
import numpy as np

from fairface_tf.data.feed import gather
from fairface_tf.models.backbones import Backbone
from fairface_tf.models.precision import bfloat16_is_fast, computing_in
from fairface_tf.recipes.schema import Tap
from fairface_tf.runtime.progress import bar
from fairface_tf.storage.cache import digest, lock
from fairface_tf.storage.files import array_writer
from fairface_tf.storage.locations import cache_root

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
            found = model.predict_on_batch(gather(inputs, np.resize(chunk, min(size, len(rows)))))
            yield keras.tree.map_structure(itemgetter(slice(len(chunk))), found)
            progress.update(len(chunk))


def predict(model: keras.Model, inputs: Any, rows: np.ndarray, doing: str = "Predicting") -> Any:
    """The model's outputs for the given rows of an array or a dict of arrays."""
    results = batches(model, inputs, rows, doing)
    return keras.tree.map_structure(lambda *parts: np.concatenate(parts), *results)


def frozen_features(
    backbone: Backbone,
    taps: Sequence[Tap],
    crops: Any,
    crops_key: str,
    rows: np.ndarray,
    mirror: bool,
    to_train_on: bool = False,
) -> dict[str, np.ndarray]:
    """Mapped features of `rows` by `str(tap)`. Those not yet cached are computed in one pass.

    Features that are only `to_train_on`, and give no score, may be computed in bfloat16.
    """
    key = digest(backbone.key, crops_key, rows, mirror)
    precision = "bfloat16" if to_train_on and bfloat16_is_fast() else "float32"
    key += "" if precision == "float32" else f"-{precision}"
    paths = {tap: cache_root() / "features" / key / f"{tap}.npy" for tap in taps}
    with lock("features", key), ExitStack() as files:
        if missing := [tap for tap, path in paths.items() if not path.is_file()]:
            model = backbone.extractor(missing, crops[rows[:1]].shape[1:], mirror)
            append = {
                str(tap): files.enter_context(
                    array_writer(
                        paths[tap], (len(rows), *model.output[str(tap)].shape[1:]), np.float32
                    )
                )
                for tap in missing
            }
            with computing_in(precision, model):
                for batch in batches(model, crops, rows, "Computing features", precision):
                    for name, values in batch.items():
                        append[name](values.astype(np.float32))
    return {str(tap): np.load(path, mmap_mode="r") for tap, path in paths.items()}
