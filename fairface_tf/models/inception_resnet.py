"""FaceNet (David Sandberg's Inception-ResNet-v1) as a Keras functional model.

Batch norm is folded into the convolutions on loading. The network is used frozen or fine-tuned on
small batches, and in both cases its statistics should stay as they were trained.
"""

from collections.abc import Mapping
from pathlib import Path

import keras
import numpy as np
from keras import KerasTensor, layers

from fairface_tf.errors import InputError

SMALLEST_INPUT = 75
_SCOPE = "InceptionResnetV1/"
_BATCH_NORM_EPSILON = 1e-3
# What a residual block's update is multiplied by, by the first part of the block's name.
_SCALES = {"Repeat": 0.17, "Repeat_1": 0.1, "Repeat_2": 0.2, "Block8": 1.0}

# A branch is a list of (layer name, filters); the name ends with the kernel's shape.
_Branch = list[tuple[str, int]]
_BLOCK35: list[_Branch] = [
    [("1x1", 32)],
    [("0a_1x1", 32), ("0b_3x3", 32)],
    [("0a_1x1", 32), ("0b_3x3", 32), ("0c_3x3", 32)],
]
_BLOCK17: list[_Branch] = [[("1x1", 128)], [("0a_1x1", 128), ("0b_1x7", 128), ("0c_7x1", 128)]]
_BLOCK8: list[_Branch] = [[("1x1", 192)], [("0a_1x1", 192), ("0b_1x3", 192), ("0c_3x1", 192)]]
_MIXED_6A: list[_Branch] = [[("1a_3x3", 384)], [("0a_1x1", 192), ("0b_3x3", 192), ("1a_3x3", 256)]]
_MIXED_7A: list[_Branch] = [
    [("0a_1x1", 256), ("1a_3x3", 384)],
    [("0a_1x1", 256), ("1a_3x3", 256)],
    [("0a_1x1", 256), ("0b_3x3", 256), ("1a_3x3", 256)],
]


def facenet(weights: Path, size: int = 160, frozen: bool = True) -> keras.Model:
    """RGB pixels from 0 to 255 in, the 1,792 average-pooled features out.

    The outputs of the blocks are the layers `block35_1..5`, `mixed_6a`, `block17_1..10`,
    `mixed_7a` and `block8_1..6`.

    A `frozen` one has the residual scales folded into its weights, so that a block's last steps
    run as one. In training that would make those weights move up to ten times as fast.
    """
    model = architecture(size, frozen)
    constants = _read_constants(weights)
    for layer in model.layers:
        if isinstance(layer, layers.Conv2D):
            scope = _SCOPE + layer.name.replace(".", "/")
            folded = frozen and "Branch" not in layer.name
            scale = _SCALES.get(layer.name.split(".")[0], 1.0) if folded else 1.0
            try:
                layer.set_weights([scale * each for each in _kernel_and_bias(constants, scope)])
            except (KeyError, ValueError) as error:
                raise InputError(
                    f"{weights} is not a FaceNet graph: its layer {scope} is missing or differs."
                ) from error
    return model


def architecture(size: int = 160, frozen: bool = True) -> keras.Model:
    """The layers alone, with random weights."""
    if size < SMALLEST_INPUT:
        raise InputError(f"FaceNet needs faces of {SMALLEST_INPUT} pixels or more; got {size}.")
    pixels = keras.Input((size, size, 3))
    x = layers.Rescaling(1 / 128, offset=-127.5 / 128)(pixels)
    x = _conv(x, "Conv2d_1a_3x3", 32, stride=2, padding="valid")
    x = _conv(x, "Conv2d_2a_3x3", 32, padding="valid")
    x = _conv(x, "Conv2d_2b_3x3", 64)
    x = layers.MaxPooling2D(3, strides=2)(x)
    x = _conv(x, "Conv2d_3b_1x1", 80)
    x = _conv(x, "Conv2d_4a_3x3", 192, padding="valid")
    x = _conv(x, "Conv2d_4b_3x3", 256, stride=2, padding="valid")
    for n in range(1, 6):
        x = _residual(x, f"Repeat.block35_{n}", _BLOCK35, frozen)
        x = layers.ReLU(name=f"block35_{n}")(x)
    x = _reduction(x, "Mixed_6a", _MIXED_6A)
    for n in range(1, 11):
        x = _residual(x, f"Repeat_1.block17_{n}", _BLOCK17, frozen)
        x = layers.ReLU(name=f"block17_{n}")(x)
    x = _reduction(x, "Mixed_7a", _MIXED_7A)
    for n in range(1, 6):
        x = _residual(x, f"Repeat_2.block8_{n}", _BLOCK8, frozen)
        x = layers.ReLU(name=f"block8_{n}")(x)
    x = layers.Identity(name="block8_6")(_residual(x, "Block8", _BLOCK8, frozen))
    return keras.Model(pixels, layers.GlobalAveragePooling2D(name="avgpool")(x), name="facenet")


def _conv(
    x: KerasTensor, name: str, filters: int, stride: int = 1, padding: str = "same"
) -> KerasTensor:
    kernel = int(name[-3]), int(name[-1])
    if max(kernel) > x.shape[1]:
        # oneDNN's gradient is ten times slower when it has to pad a map narrower than the kernel.
        x, padding = layers.ZeroPadding2D((kernel[0] // 2, kernel[1] // 2))(x), "valid"
    return layers.Conv2D(filters, kernel, stride, padding, activation="relu", name=name)(x)


def _branches(x: KerasTensor, scope: str, branches: list[_Branch]) -> list[KerasTensor]:
    outputs = []
    for number, branch in enumerate(branches):
        y = x
        for suffix, filters in branch:
            name = f"{scope}.Branch_{number}.Conv2d_{suffix}"
            halves = suffix.startswith("1a")
            y = _conv(y, name, filters, 2, "valid") if halves else _conv(y, name, filters)
        outputs.append(y)
    return outputs


def _residual(x: KerasTensor, scope: str, branches: list[_Branch], frozen: bool) -> KerasTensor:
    mixed = layers.Concatenate()(_branches(x, scope, branches))
    update = layers.Conv2D(x.shape[-1], 1, name=f"{scope}.Conv2d_1x1")(mixed)
    if not frozen:
        update = layers.Rescaling(_SCALES[scope.split(".")[0]])(update)
    return layers.Add()([x, update])


def _reduction(x: KerasTensor, scope: str, branches: list[_Branch]) -> KerasTensor:
    pooled = layers.MaxPooling2D(3, strides=2)(x)
    return layers.Concatenate(name=scope.lower())([*_branches(x, scope, branches), pooled])


def _read_constants(path: Path) -> dict[str, np.ndarray]:
    # Imported here so that the models package loads without TensorFlow.
    import tensorflow as tf
    from google.protobuf.message import DecodeError

    try:
        graph = tf.compat.v1.GraphDef.FromString(path.read_bytes())
    except DecodeError as error:
        raise InputError(f"{path} is not a frozen graph; was its download cut short?") from error
    return {n.name: tf.make_ndarray(n.attr["value"].tensor) for n in graph.node if n.op == "Const"}


def _kernel_and_bias(constants: Mapping[str, np.ndarray], scope: str) -> list[np.ndarray]:
    kernel = constants[f"{scope}/weights"]
    for bias in ("biases", "Conv2D_bn_offset"):
        if f"{scope}/{bias}" in constants:
            return [kernel, constants[f"{scope}/{bias}"]]
    beta, mean, variance = (
        constants[f"{scope}/BatchNorm/{part}"]
        for part in ("beta", "moving_mean", "moving_variance")
    )
    scale = 1 / np.sqrt(variance + _BATCH_NORM_EPSILON)
    return [kernel * scale, beta - mean * scale]
