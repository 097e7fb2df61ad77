"""A backbone's network in memory, and the models that take features from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import keras
import numpy as np
from keras import KerasTensor, layers, ops

from fairface_tf.errors import InputError, suggestion
from fairface_tf.models.backbones.base import Backbone, FeatureLayer
from fairface_tf.models.backbones.key import weights_key
from fairface_tf.models.precision import leaves

# Layers of a saved model, by which a later step finds its parts.
EXTRACTOR, NETWORK = "features", "backbone"
# How the names begin of the layers that are meant to give features.
_OFFERED = ("block", "stage", "mi", "avgpool", "embedding")


@dataclass
class LoadedBackbone:
    network: keras.Model  # takes pixels from 0 to 255
    key: str  # names the weights as loaded, for caching what they compute
    trains_batch_norm: bool = False

    def extractor(self, outputs: Mapping[str, FeatureLayer], shape: Sequence[int]) -> keras.Model:
        """From crops of `shape` to a dict of features with the keys of `outputs`.

        It shares this backbone's weights, and drops the layers above the last that it needs.
        """
        pooled = {layer: self._output_of(layer) for layer in dict.fromkeys(outputs.values())}
        inner = keras.Model(
            self.network.inputs[0], {str(k): each for k, each in pooled.items()}, name=NETWORK
        )
        crops = keras.Input(tuple(shape))
        features = inner(_fitted(crops, self.network.inputs[0].shape[1:]))
        named = {name: features[str(layer)] for name, layer in outputs.items()}
        return keras.Model(crops, named, name=EXTRACTOR)

    def train_top(self, count: int | None, highest: FeatureLayer) -> None:
        """Let only the last `count` weighted layers up to `highest` train (None for all).

        Batch norm is not counted. It trains above the lowest of those layers if the backbone says
        so; in others, small batches of new faces would wreck its statistics.
        """
        used = keras.Model(self.network.inputs[0], self._output_of(highest))
        self.network.trainable = True
        weighted = [layer for layer in leaves(used) if layer.weights]
        tunable = [each for each in weighted if not isinstance(each, layers.BatchNormalization)]
        top = tunable if count is None else tunable[::-1][:count]
        if self.trains_batch_norm and top:
            top = weighted[min(map(weighted.index, top)) :]
        for layer in weighted:
            layer.trainable = layer in top

    def _output_of(self, wanted: FeatureLayer) -> KerasTensor:
        names = [layer.name for layer in self.network.layers]
        if wanted.layer not in names:
            offered = [name for name in names if name.startswith(_OFFERED) and "." not in name]
            advice = suggestion(wanted.layer, offered or names)
            raise InputError(f"The backbone has no layer '{wanted.layer}'. {advice}")
        features = self.network.get_layer(wanted.layer).output
        if len(features.shape) != 4:
            return features
        sides = features.shape[1:3]
        strides = [max(1, side // wanted.grid) for side in sides]
        window = [
            side - (min(wanted.grid, side) - 1) * step
            for side, step in zip(sides, strides, strict=True)
        ]
        pooling = layers.MaxPooling2D if wanted.pool == "max" else layers.AveragePooling2D
        if window == [1, 1]:
            return features
        # Named, since an automatic name may be one that a loaded network already has.
        return pooling(window, strides, name=f"pooled_{wanted}")(features)


def load_backbone(backbone: Backbone, channels: int = 3, frozen: bool = False) -> LoadedBackbone:
    """A new network for crops with this many channels. Pretrained layers start out untrainable."""
    side = backbone.size or backbone.input_size
    key = weights_key(backbone)
    network = backbone.build((side, side, channels), frozen)
    network.trainable = not backbone.pretrained
    return LoadedBackbone(network, key, backbone.trains_batch_norm)


def shared_backbone(backbone: Backbone, channels: int) -> LoadedBackbone:
    """A frozen network that folds and variants share. Nothing may change it."""
    return _load_once(backbone, channels, weights_key(backbone))


@lru_cache(maxsize=1)
def _load_once(backbone: Backbone, channels: int, key: str) -> LoadedBackbone:
    return load_backbone(backbone, channels, frozen=True)


def by_name(wanted: Sequence[FeatureLayer]) -> dict[str, FeatureLayer]:
    return {str(layer): layer for layer in wanted}


def with_mirror(extractor: keras.Model, crops: Any) -> dict[str, Any]:
    """Each feature as its mean over the crop and the crop's mirror image."""
    features, mirrored = extractor(crops), extractor(ops.flip(crops, axis=2))
    return {name: (features[name] + mirrored[name]) / 2 for name in features}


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
