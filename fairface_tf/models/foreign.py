"""Gives a user's `.keras` model or a KerasHub preset the layers `mid` and `avgpool`."""

from pathlib import Path

import keras
import numpy as np
from keras import layers

from fairface_tf.errors import InputError
from fairface_tf.models.saved import load_model

_MEANS, _SPREADS = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
_IMAGENET = (1 / 255 / _SPREADS).tolist(), (-_MEANS / _SPREADS).tolist()


def from_file(path: Path, size: int) -> keras.Model:
    """It takes pixels from 0 to 255. Its last feature map and its output are the features."""
    model = load_model(path)
    inputs = getattr(model, "inputs", None) or []
    if len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].shape[-1] not in (1, 3):
        raise InputError(f"{path} should be a functional model of one grey or RGB image.")
    # A nested model's `output` belongs to its own graph, not to this one.
    tensors = [each.output for each in model.layers[1:] if not isinstance(each, keras.Model)]
    maps = [t for t in keras.tree.flatten([tensors, model.outputs]) if len(t.shape) == 4]
    last = model.outputs[-1]
    inner = keras.Model(inputs[0], {"mid": maps[-1] if maps else last, "last": last})
    _, height, width, channels = inputs[0].shape
    pixels = keras.Input((height or size, width or size, channels))
    return _named(pixels, **inner(pixels))


def from_hub(preset: str, size: int) -> keras.Model:
    try:
        import keras_hub
    except ImportError as error:
        raise InputError('KerasHub presets need the extra: pip install ".[hub]"') from error
    try:
        converter = keras_hub.layers.ImageConverter.from_preset(preset)
        model = keras_hub.models.Backbone.from_preset(preset, image_shape=(size, size, 3))
    except (ValueError, OSError, KeyError) as error:
        cause = str(error).strip().splitlines()[0]
        raise InputError(f"KerasHub cannot load the preset '{preset}': {cause}") from error
    # Convolutional presets list their stages; the last but one plays FaceNet's block17.
    stages = list((getattr(model, "pyramid_outputs", None) or {}).values())
    mid = stages[-2] if len(stages) > 1 and len(model.output.shape) == 4 else model.output
    inner = keras.Model(model.input, {"mid": mid, "last": model.output})
    pixels = keras.Input((size, size, 3))
    # Some presets, DINOv2 among them, come without a converter and expect ImageNet's scaling.
    scale, offset = (converter.scale or 1.0, converter.offset or 0.0) if converter else _IMAGENET
    images = layers.Rescaling(scale, offset)(pixels)
    return _named(pixels, **inner(keras.tree.map_structure(lambda _: images, model.input)))


def _named(
    pixels: keras.KerasTensor, mid: keras.KerasTensor, last: keras.KerasTensor
) -> keras.Model:
    pool = {3: layers.GlobalAveragePooling1D, 4: layers.GlobalAveragePooling2D}
    if len(mid.shape) == 3:
        # A vision transformer's patches come last, after its class and register tokens.
        side = int(mid.shape[1] ** 0.5)
        mid = layers.Reshape((side, side, -1))(layers.Cropping1D((mid.shape[1] - side**2, 0))(mid))
    pooled = pool.get(len(last.shape), layers.Identity)(name="avgpool")(last)
    return keras.Model(pixels, [layers.Identity(name="mid")(mid), pooled])
