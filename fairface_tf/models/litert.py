"""Turns a model into LiteRT's format, and runs one. On a CPU that beats TensorFlow."""

import tempfile
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ai_edge_litert.interpreter import Interpreter

from fairface_tf.errors import InputError
from fairface_tf.runtime.process import quiet_stderr

if TYPE_CHECKING:
    import keras

SIGNATURE = "pixels"


def converted(
    model: "keras.Model", answer: Callable[[Any], dict[str, Any]], faces: int, int8: bool = False
) -> bytes:
    """It takes `images`, that many uint8 crops. `answer` maps float crops to named outputs.

    With `int8` the weights are kept, and multiplied, in eight bits.
    """
    import keras
    import tensorflow as tf

    archive = keras.export.ExportArchive()
    archive.track(model)
    crops = tf.TensorSpec((faces, *model.input.shape[1:]), tf.uint8, "images")
    archive.add_endpoint(SIGNATURE, lambda images: answer(tf.cast(images, tf.float32)), [crops])
    with tempfile.TemporaryDirectory() as folder:
        archive.write_out(folder, verbose=False)
        try:
            converter = tf.lite.TFLiteConverter.from_saved_model(folder, [SIGNATURE])
            converter.optimizations = [tf.lite.Optimize.DEFAULT] if int8 else []
            with quiet_stderr():
                return bytes(converter.convert())
        except Exception as error:  # The converter's error class is not public.
            cause = " ".join(str(error).split())[:200]
            raise InputError(f"LiteRT cannot express this model: {cause}") from error


def runner(content: bytes, threads: int = 1) -> Callable[..., dict[str, Any]]:
    """A function of `images`. It is for one thread at a time."""
    with quiet_stderr():  # It announces its kernels there.
        interpreter = Interpreter(model_content=content, num_threads=threads)
        interpreter.allocate_tensors()
    run: Callable[..., dict[str, Any]] = interpreter.get_signature_runner(SIGNATURE)
    return run
