"""Writes a SavedModel that needs nothing but TensorFlow, and checks it before it counts as done."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from fairface_tf.models.litert import converted, runner
from fairface_tf.serving.answers import Answer
from fairface_tf.serving.manifest import (
    FORMAT_VERSION,
    LITERT,
    MANIFEST,
    MODEL_CARD,
    TOLERANCE,
    answers_in,
)
from fairface_tf.storage.files import write_json, write_text


def export_model(
    model: keras.Model, folder: Path, manifest: Mapping[str, Any], card: str, litert: bool
) -> None:
    """Fills the new `folder`. `model` takes crops; `manifest` holds `crop` and any labels."""
    _, size, _, channels = model.input.shape
    answers = answers_in(manifest)

    def fitted(images: tf.Tensor) -> tf.Tensor:
        # The same steps, roundings included, as data.images.resize takes in training.
        images = tf.cast(images, tf.float32)
        if channels == 1:
            images = tf.round(tf.reduce_sum(images * [0.299, 0.587, 0.114], -1, keepdims=True))
        return tf.round(tf.image.resize(images, (size, size), antialias=True))

    # Traced once, for every signature.
    @tf.function(input_signature=[tf.TensorSpec((None, size, size, channels))], autograph=False)
    def numbers(crops: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs = model(crops, training=False)
        if not answers:
            return {"features": tf.concat(keras.tree.flatten(outputs), axis=-1)}
        return {
            each.tensor("probabilities"): outputs[each.output] if each.output else outputs
            for each in answers
        }

    def answer(crops: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs = dict(numbers(crops))
        for each in answers:
            likeliest = tf.argmax(outputs[each.tensor("probabilities")], -1)
            outputs[each.tensor("prediction")] = tf.gather(each.classes, likeliest)
        return outputs

    def decoded(image: tf.Tensor) -> tf.Tensor:
        pixels = tf.cond(
            tf.io.is_jpeg(image),
            # The default, faster method differs from the decoder that training used.
            lambda: tf.io.decode_jpeg(image, 3, dct_method="INTEGER_ACCURATE"),
            lambda: tf.io.decode_image(image, 3, expand_animations=False),
        )
        return fitted(tf.ensure_shape(pixels, (None, None, 3)))

    def from_encoded(images: tf.Tensor) -> dict[str, tf.Tensor]:
        crop = tf.TensorSpec((size, size, channels))
        return answer(tf.map_fn(decoded, images, fn_output_signature=crop))

    def from_pixels(images: tf.Tensor) -> dict[str, tf.Tensor]:
        colour = tf.broadcast_to(images, tf.concat([tf.shape(images)[:3], [3]], axis=0))
        return answer(fitted(tf.ensure_shape(colour, (None, None, None, 3))))

    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint(
        "serving_default", from_encoded, [tf.TensorSpec([None], tf.string, "images")]
    )
    archive.add_endpoint("pixels", from_pixels, [tf.TensorSpec([None] * 4, tf.uint8, "images")])
    try:
        archive.write_out(str(folder), verbose=False)
        if litert:
            (folder / LITERT).write_bytes(converted(model, numbers.python_function, faces=1))
    except tf.errors.OpError as error:  # A full disk, for one.
        raise OSError(f"Cannot write the export: {error.message.splitlines()[0]}") from error
    _check(folder, model, answers)
    write_text(folder / MODEL_CARD, card)
    write_json(folder / MANIFEST, {"format_version": FORMAT_VERSION, **manifest})


def _check(folder: Path, model: keras.Model, answers: list[Answer]) -> None:
    crops = np.random.default_rng(0).integers(0, 256, (2, *model.input.shape[1:]), np.uint8)
    expected = np.concatenate(keras.tree.flatten(model.predict_on_batch(crops)), axis=-1)
    # Keras flattens a dict of outputs in the order of its keys.
    names = sorted(each.tensor("probabilities") for each in answers) or ["features"]
    loaded = tf.saved_model.load(str(folder))
    encoded = tf.stack([tf.io.encode_png(crop) for crop in crops])
    results = {LITERT: run_litert(folder / LITERT, crops)} if (folder / LITERT).is_file() else {}
    for name, images in (("pixels", tf.constant(crops)), ("serving_default", encoded)):
        outputs = loaded.signatures[name](images=images)
        results[f"{name} signature"] = np.hstack([outputs[each] for each in names])
    for name, found in results.items():
        if not np.allclose(found, expected, rtol=TOLERANCE, atol=TOLERANCE):
            raise RuntimeError(f"The export's {name} does not match the Keras model.")


def run_litert(file: Path, crops: np.ndarray) -> np.ndarray:
    """A row per crop, with the outputs side by side in the order of their names."""
    run = runner(file.read_bytes())
    results = (run(images=crop[None]) for crop in crops)
    return np.vstack([np.hstack([each[name] for name in sorted(each)]) for each in results])
