"""A trained diversity classifier, frozen, and what other models take from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import pandas as pd

from fairface_tf.data.store import Store
from fairface_tf.models.backbones import FeatureLayer
from fairface_tf.models.backbones.loaded import EXTRACTOR, NETWORK, LoadedBackbone, by_name
from fairface_tf.models.classifier import CROPS, AttributeClassifier
from fairface_tf.models.features import frozen_features, predict
from fairface_tf.models.heads import DIVERSITY_HEADS, transferred

HEADS = {"race": "Subgroup", "gender": "Gender"}
# The columns that estimates get in tables, and the confidence below which a face is `Other`.
ESTIMATED = {"race": "estimated subgroup", "gender": "estimated gender"}
OTHER, LEAST_CONFIDENCE = "Other", 0.5


@dataclass
class FrozenDiversity:
    backbone: LoadedBackbone
    layers: Sequence[FeatureLayer]
    heads: keras.Model
    mirror: bool

    @classmethod
    def from_model(cls, model: keras.Model, key: str, mirror: bool) -> "FrozenDiversity":
        """From a diversity model, as built or as loaded. `key` names its backbone's weights."""
        model.trainable = False
        heads = model.get_layer(DIVERSITY_HEADS)
        network = model.get_layer(EXTRACTOR).get_layer(NETWORK)
        layers = [FeatureLayer.named(name) for name in heads.input]
        return cls(LoadedBackbone(network, key), layers, heads, mirror)

    def model(self, shape: Sequence[int], hidden: Sequence[str] = ()) -> AttributeClassifier:
        """Crops of `shape` in; both heads' probabilities out, or the `hidden` layers of some."""
        top = transferred(self.heads, hidden) if hidden else self.heads
        extractor = self.backbone.extractor(by_name(self.layers), shape)
        return AttributeClassifier(extractor, top, mirror=self.mirror, name="diversity")

    def lender(self, shape: Sequence[int], hidden: Sequence[str], shared: bool) -> keras.Model:
        """An AttributeClassifier's `diversity` part: on its backbone's features if `shared`."""
        if shared:
            return transferred(self.heads, hidden)
        crops = keras.Input(tuple(shape), name=CROPS)
        return keras.Model({CROPS: crops}, self.model(shape, hidden).call(crops), name="diversity")

    def stands_on(self, backbone: LoadedBackbone, mirror: bool) -> bool:
        """Whether one pass of that backbone gives this classifier's features too."""
        return (self.backbone.key, self.mirror) == (backbone.key, mirror)

    def hidden(
        self, crops: Any, rows: np.ndarray, names: Sequence[str], keys: np.ndarray | None
    ) -> dict[str, np.ndarray]:
        """The named heads' hidden layers, R and G, for `crops[rows]`."""
        return self._run(transferred(self.heads, names), crops, rows, keys)

    def probabilities(self, store: Store) -> dict[str, np.ndarray]:
        """Each head's output for every crop. These stay in memory: see docs/responsible-use.md."""
        return self._run(self.heads, store.crops, np.arange(len(store.crops)), store.keys)

    def estimated_groups(self, store: Store) -> pd.DataFrame:
        """`Subgroup k` or `Other`, and `Gender k`, for every crop. In memory only, likewise."""
        estimates = pd.DataFrame()
        for head, shares in self.probabilities(store).items():
            names = np.array(class_names(head, shares.shape[1]))[shares.argmax(axis=1)]
            sure = shares.max(axis=1) >= LEAST_CONFIDENCE
            estimates[ESTIMATED[head]] = np.where(sure, names, OTHER)
        return estimates[list(ESTIMATED.values())]

    def _run(
        self, top: keras.Model, crops: Any, rows: np.ndarray, keys: np.ndarray | None
    ) -> dict[str, np.ndarray]:
        features = frozen_features(
            self.backbone, self.layers, crops, rows, keys=keys, mirror=self.mirror
        )
        return predict(top, features, np.arange(len(rows)))


def class_names(head: str, count: int) -> list[str]:
    return [f"{HEADS[head]} {number}" for number in range(1, count + 1)]
