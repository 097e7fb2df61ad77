"""A LiteRT copy of a model, for phones and other small devices."""

from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from fairface_tf.errors import InputError


def require_litert() -> type:
    try:
        from ai_edge_litert.interpreter import Interpreter
    except ImportError:
        raise InputError(
            'A LiteRT export is checked with LiteRT: pip install ".[litert]".'
        ) from None
    return Interpreter


def write_litert(
    model: keras.Model, answer: Callable[[tf.Tensor], dict[str, tf.Tensor]], target: Path
) -> None:
    """It takes one uint8 crop of the training size. `answer` maps float crops to named outputs."""
    archive, staging = keras.export.ExportArchive(), target.with_suffix(".staging")
    archive.track(model)
    crop = tf.TensorSpec((1, *model.input.shape[1:]), tf.uint8, "images")
    archive.add_endpoint("pixels", lambda images: answer(tf.cast(images, tf.float32)), [crop])
    archive.write_out(str(staging), verbose=False)
    try:
        converted = tf.lite.TFLiteConverter.from_saved_model(str(staging), ["pixels"]).convert()
    except Exception as error:  # The converter's error class is not public.
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"LiteRT cannot express this model: {cause}") from error
    tf.io.gfile.rmtree(str(staging))
    target.write_bytes(converted)


def run_litert(file: Path, crops: np.ndarray) -> np.ndarray:
    """A row per crop, with the outputs side by side in the order of their names."""
    run = require_litert()(model_path=str(file)).get_signature_runner("pixels")
    results = (run(images=crop[None]) for crop in crops)
    return np.vstack([np.hstack([each[name] for name in sorted(each)]) for each in results])
