"""Trains a model with TensorFlow's quicker kernels for a while. Its layers and results stay.

Keras spells batch norm out in a dozen passes over the activations, where one kernel will do. A
1x1 convolution trains faster as a matrix product, but LiteRT runs it faster as a convolution.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import keras
from keras import layers, ops

from fairface_tf.models.precision import leaves


@contextmanager
def quick_kernels(model: keras.Model) -> Iterator[None]:
    """Enter it after any change of precision, and before the first training step is traced."""
    found = set(leaves(model)) if keras.backend.backend() == "tensorflow" else set()
    # In bfloat16 the fused batch norm is the slower one.
    found = {layer for layer in found if layer.trainable and layer.compute_dtype == "float32"}
    norms, pointwise = list(filter(_is_usual_norm, found)), list(filter(_is_pointwise, found))
    for layer in norms:
        layer.call = partial(_fused_norm, layer)
    for layer in pointwise:
        layer.convolution_op = _product
    try:
        yield
    finally:
        for layer in norms:
            del layer.call
        for layer in pointwise:
            del layer.convolution_op


def _is_usual_norm(layer: keras.Layer) -> bool:
    if type(layer) is not layers.BatchNormalization:
        return False
    # The kernel sees one replica's faces only, so it cannot be synchronized.
    special = layer.synchronized or layer.get_config().get("renorm")
    return layer.axis == -1 and layer.scale and layer.center and not special


def _is_pointwise(layer: keras.Layer) -> bool:
    if type(layer) is not layers.Conv2D or layer.use_bias:  # TensorFlow fuses one with its bias.
        return False
    plain = layer.groups == 1 and layer.data_format == "channels_last"
    return plain and layer.kernel_size == layer.strides == (1, 1)


def _product(x: Any, kernel: Any) -> Any:
    return ops.matmul(x, kernel[0, 0])


def _fused_norm(layer: keras.Layer, x: Any, training: Any = None, mask: Any = None) -> Any:
    import tensorflow as tf

    if not training or mask is not None or len(x.shape) != 4:
        return layers.BatchNormalization.call(layer, x, training, mask)
    y, mean, variance = tf.compat.v1.nn.fused_batch_norm(
        x, layer.gamma.value, layer.beta.value, epsilon=layer.epsilon
    )
    # The kernel reports the unbiased variance, and Keras keeps the biased one.
    variance *= 1 - 1 / tf.cast(tf.size(x) // x.shape[-1], x.dtype)
    for moving, batch in ((layer.moving_mean, mean), (layer.moving_variance, variance)):
        moving.assign(moving * layer.momentum + batch * (1 - layer.momentum))
    return y
