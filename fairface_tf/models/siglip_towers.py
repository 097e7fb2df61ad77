"""SigLIP's two towers as Keras functional models, from weights in Transformers' layout.

Attention is written out in Dense layers. Unlike those inside Keras's MultiHeadAttention, they can
be frozen one by one and switched to bfloat16.
"""

import math
from itertools import count

import cv2
import keras
import numpy as np
from keras import KerasTensor, layers, ops

from fairface_tf.models.tensors import Tensors

_HEAD_WIDTH = 64
_EPSILON = 1e-6


def image_tower(tensors: Tensors, grid: int, patch: int) -> keras.Model:
    """RGB pixels from 0 to 255 in, `grid` patches a side; the embedding out, not of unit length.

    The outputs of the blocks are the layers `block1..12`, each (faces, grid, grid, width).
    """
    tower = _Tower(tensors, "vision_model.", tensors.shape("vision_model.head.probe")[-1])
    pixels = keras.Input((grid * patch, grid * patch, 3))
    x = tower.blocks(tower.patches(layers.Rescaling(1 / 127.5, offset=-1)(pixels), grid, patch))
    x = tower.pooled(tower.norm(x, "post_layernorm"), "head.attention.")
    update = tower.mlp(tower.norm(x, "head.layernorm"), "head.mlp.")
    return keras.Model(pixels, layers.Add(name="embedding")([x, update]), name="siglip")


def text_tower(tensors: Tensors) -> keras.Model:
    """Token numbers in, padded to the input's length; the embedding out, not of unit length."""
    words, positions = (f"embeddings.{kind}_embedding.weight" for kind in ("token", "position"))
    known, width = tensors.shape(f"text_model.{words}")
    length = tensors.shape(f"text_model.{positions}")[0]
    tower = _Tower(tensors, "text_model.", width)
    tokens = keras.Input((length,), dtype="int32")
    lookup = layers.Embedding(known, width, embeddings_initializer="zeros")
    x = _applied(lookup, tokens, tower.read(words, known, width))
    x = tower.blocks(x + tower.read(positions, length, width))
    last = tower.norm(x[:, -1], "final_layer_norm")
    return keras.Model(tokens, tower.dense(last, "head", width), name="siglip_text")


class _Tower:
    """Adds layers that already hold their weights."""

    def __init__(self, tensors: Tensors, scope: str, width: int) -> None:
        self.tensors, self.scope, self.width = tensors, scope, width
        self.heads = width // _HEAD_WIDTH

    def read(self, name: str, *shape: int) -> np.ndarray:
        return self.tensors.read(self.scope + name, *shape)

    def blocks(self, x: KerasTensor) -> KerasTensor:
        for number in count():
            scope = f"encoder.layers.{number}."
            if number and f"{self.scope}{scope}layer_norm1.weight" not in self.tensors.names:
                break
            update = self.attention(self.norm(x, scope + "layer_norm1"), scope + "self_attn.")
            x = layers.Add()([x, update])
            update = self.mlp(self.norm(x, scope + "layer_norm2"), scope + "mlp.")
            x = layers.Add(name=f"block{number + 1}")([x, update])
        return x

    def patches(self, x: KerasTensor, grid: int, patch: int) -> KerasTensor:
        """One layer whose bias, which differs by place, holds the position embeddings."""
        name = "embeddings.patch_embedding"
        kernel = self.read(f"{name}.weight", self.width, 3, patch, patch)
        bias = self.read(f"{name}.bias", self.width) + self._positions(grid)
        x = ops.transpose(ops.reshape(x, (-1, grid, patch, grid, patch * 3)), (0, 1, 3, 2, 4))
        x = ops.reshape(x, (-1, grid, grid, patch * patch * 3))
        layer = layers.EinsumDense(
            "bhwp,pc->bhwc", bias.shape, bias_axes="hwc", kernel_initializer="zeros", name=name
        )
        return _applied(layer, x, kernel.transpose(2, 3, 1, 0).reshape(-1, self.width), bias)

    def _positions(self, grid: int) -> np.ndarray:
        name = "embeddings.position_embedding.weight"
        side = math.isqrt(self.tensors.shape(self.scope + name)[0])
        planes = self.read(name, side * side, self.width).T.reshape(-1, side, side)
        # OpenCV's bicubic kernel is PyTorch's. Keras's is another.
        resized = [cv2.resize(each, (grid, grid), interpolation=cv2.INTER_CUBIC) for each in planes]
        return np.stack(resized, axis=-1)

    def attention(self, x: KerasTensor, scope: str) -> KerasTensor:
        queries, keys, values = (
            self._by_head(self.dense(x, f"{scope}{part}_proj", self.width)) for part in "qkv"
        )
        scores = ops.matmul(queries, ops.transpose(keys, (0, 1, 3, 2))) * _HEAD_WIDTH**-0.5
        mixed = ops.transpose(ops.matmul(ops.softmax(scores), values), (0, 2, 1, 3))
        return self.dense(ops.reshape(mixed, (-1, *x.shape[1:])), scope + "out_proj", self.width)

    def pooled(self, x: KerasTensor, scope: str) -> KerasTensor:
        """Attention from one learned query. That is constant, so it folds into the keys' kernel."""
        width = self.width
        kernels = np.split(self.read(scope + "in_proj_weight", 3 * width, width), 3)
        biases = np.split(self.read(scope + "in_proj_bias", 3 * width), 3)
        query = kernels[0] @ self.read("head.probe", 1, 1, width).ravel() + biases[0]
        scoring = (query[:, None] * kernels[1]).reshape(self.heads, _HEAD_WIDTH, width).sum(axis=1)
        # The keys' bias adds the same to every score, which the softmax ignores.
        scores = _dense(x, scope + "scores", scoring * _HEAD_WIDTH**-0.5)
        scores = ops.transpose(ops.reshape(scores, (-1, x.shape[1] ** 2, self.heads)), (0, 2, 1))
        values = self._by_head(_dense(x, scope + "v_proj", kernels[2], biases[2]))
        mixed = ops.matmul(ops.expand_dims(ops.softmax(scores), 2), values)
        return self.dense(ops.reshape(mixed, (-1, width)), scope + "out_proj", width)

    def mlp(self, x: KerasTensor, scope: str) -> KerasTensor:
        hidden = self.dense(x, scope + "fc1", 4 * self.width)
        return self.dense(ops.gelu(hidden, approximate=True), scope + "fc2", self.width)

    def norm(self, x: KerasTensor, name: str) -> KerasTensor:
        weights = [self.read(f"{name}.{part}", self.width) for part in ("weight", "bias")]
        return _applied(layers.LayerNormalization(epsilon=_EPSILON, name=name), x, *weights)

    def dense(self, x: KerasTensor, name: str, units: int) -> KerasTensor:
        kernel = self.read(f"{name}.weight", units, x.shape[-1])
        return _dense(x, name, kernel, self.read(f"{name}.bias", units))

    def _by_head(self, x: KerasTensor) -> KerasTensor:
        """(faces, ..., width) to (faces, heads, tokens, a head's width)."""
        split = ops.reshape(x, (-1, math.prod(x.shape[1:-1]), self.heads, _HEAD_WIDTH))
        return ops.transpose(split, (0, 2, 1, 3))


def _dense(x: KerasTensor, name: str, kernel: np.ndarray, *bias: np.ndarray) -> KerasTensor:
    """`kernel` is (outputs, inputs), as PyTorch keeps it."""
    layer = layers.Dense(len(kernel), use_bias=bool(bias), kernel_initializer="zeros", name=name)
    return _applied(layer, x, kernel.T, *bias)


def _applied(layer: keras.Layer, x: KerasTensor, *weights: np.ndarray) -> KerasTensor:
    x = layer(x)
    layer.set_weights(weights)
    return x
