"""One interface to every backbone: pixels in, mid-level and pooled features out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import keras
import numpy as np
from keras import KerasTensor, layers, ops

from fairface_tf.errors import InputError, suggestion
from fairface_tf.models import foreign, small
from fairface_tf.models.facenet import facenet
from fairface_tf.models.precision import leaves
from fairface_tf.models.weights import HUB_PREFIX, weights_file, weights_key
from fairface_tf.recipes import schema
from fairface_tf.recipes.schema import Tap

POOLED = Tap(layer="avgpool")
_FACENET_MID = [
    Tap(layer="block17_5", grid=2),
    Tap(layer="block17_5", grid=4),
    Tap(layer="block17_10", grid=2),
]
_FACENET_POOLED = [POOLED, Tap(layer="block8_3"), Tap(layer="block17_5")]


@dataclass
class Backbone:
    """`network` takes pixels from 0 to 255; a `Tap` names any of its layers."""

    network: keras.Model
    key: str  # names the weights as loaded, for caching what they compute
    mid: Sequence[Tap] = (Tap(layer="mid", grid=4), Tap(layer="mid", grid=2))  # for attributes
    pooled: Sequence[Tap] = (POOLED,)  # for the diversity classifier

    def extractor(
        self, taps: Sequence[Tap], shape: Sequence[int], mirror: bool = False
    ) -> keras.Model:
        """From crops of `shape` to a dict of features, named `str(tap)`. Later layers are dropped.

        With `mirror`, each is the mean over the crop and its mirror image.
        """
        outputs = {str(tap): self._tapped(tap) for tap in taps}
        inner = keras.Model(self.network.inputs[0], outputs, name="backbone")
        crops = keras.Input(tuple(shape))
        pixels = _fitted(crops, self.network.inputs[0].shape[1:])
        features = inner(pixels)
        if mirror:
            mirrored = inner(ops.flip(pixels, axis=2))
            features = {
                name: layers.Average()([features[name], mirrored[name]]) for name in outputs
            }
        return keras.Model(crops, features)

    def train_top(self, count: int | None, taps: Sequence[Tap]) -> None:
        """Let only the last `count` weighted layers below the taps train (None for all).

        Batch norm stays frozen: small batches of new faces would wreck its statistics.
        """
        used = keras.Model(self.network.inputs[0], [self._tapped(tap) for tap in taps])
        self.network.trainable = True
        weighted = [layer for layer in leaves(used) if layer.weights]
        tunable = [each for each in weighted if not isinstance(each, layers.BatchNormalization)]
        top = tunable if count is None else tunable[::-1][:count]
        for layer in weighted:
            layer.trainable = layer in top

    def _tapped(self, tap: Tap) -> KerasTensor:
        names = [layer.name for layer in self.network.layers]
        if tap.layer not in names:
            offered = [name for name in names if name.startswith(("block", "mi", "avgpool"))]
            hint = suggestion(tap.layer, offered)
            raise InputError(f"The backbone has no layer '{tap.layer}'. {hint}")
        features = self.network.get_layer(tap.layer).output
        if len(features.shape) != 4:
            return features
        sides = features.shape[1:3]
        strides = [max(1, side // tap.grid) for side in sides]
        window = [
            side - (min(tap.grid, side) - 1) * step
            for side, step in zip(sides, strides, strict=True)
        ]
        pooling = layers.MaxPooling2D if tap.pool == "max" else layers.AveragePooling2D
        # Named, since an automatic name may be one that a loaded network already has.
        return (
            features if window == [1, 1] else pooling(window, strides, name=f"tap_{tap}")(features)
        )


def load_backbone(settings: schema.Backbone, channels: int = 3) -> Backbone:
    """Pretrained weights, or an error; only `compact` and `paper_cnn` start from random ones."""
    # Nothing changes a frozen backbone, so folds and variants can share one.
    load = _load_once if settings.frozen else _load
    return load(settings, channels, weights_key(settings))


def _load(settings: schema.Backbone, channels: int, key: str) -> Backbone:
    file, size = weights_file(settings), settings.size
    if settings.name == "compact":
        network = small.compact((size or 48, size or 48, channels), settings.width)
        return Backbone(network, key, mid=[Tap(layer="mid", grid=3)])
    if settings.name == "paper_cnn":
        network = small.paper_cnn((size or 64, size or 64, channels))
        return Backbone(network, key, mid=[Tap(layer="mid", grid=4)])
    if file is None:
        backbone = Backbone(
            foreign.from_hub(settings.name.removeprefix(HUB_PREFIX), size or 160), key
        )
    elif settings.name == "facenet":
        network = facenet(file, size or 160, settings.frozen)
        backbone = Backbone(network, key, _FACENET_MID, _FACENET_POOLED)
    else:
        backbone = Backbone(foreign.from_file(file, size or 160), key)
    backbone.network.trainable = False
    return backbone


_load_once = lru_cache(maxsize=1)(_load)


def _fitted(crops: KerasTensor, shape: Sequence[int]) -> KerasTensor:
    """Crops at the size and with the channels that a network takes."""
    if crops.shape[1] > shape[0]:
        # As matrix products, because neither XLA nor LiteRT has an antialiased resize.
        crops = ops.einsum("bhwc,hy->bywc", crops, _shrinking(crops.shape[1], shape[0]))
        crops = ops.einsum("bywc,wx->byxc", crops, _shrinking(crops.shape[2], shape[1]))
    elif crops.shape[1:3] != tuple(shape[:2]):
        crops = layers.Resizing(shape[0], shape[1])(crops)
    if crops.shape[3] < shape[2]:
        return layers.Concatenate()([crops] * 3)
    return ops.image.rgb_to_grayscale(crops) if crops.shape[3] > shape[2] else crops


def _shrinking(old: int, new: int) -> np.ndarray:
    """The weight of each old pixel in each new one, under an antialiased bilinear resize."""
    distances = np.subtract.outer((np.arange(old) + 0.5) * new / old, np.arange(new) + 0.5)
    weights = np.maximum(0, 1 - np.abs(distances))
    return (weights / weights.sum(axis=0)).astype("float32")
