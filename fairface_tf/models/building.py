"""Builds untrained AttributeClassifiers. Recipes and the Python API both come here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import keras
import numpy as np

from fairface_tf.data.samplers import spread
from fairface_tf.models.backbones import Backbone, FeatureLayer
from fairface_tf.models.backbones.loaded import LoadedBackbone, by_name
from fairface_tf.models.classifier import AttributeClassifier
from fairface_tf.models.diversity import FrozenDiversity
from fairface_tf.models.features import frozen_features, predict
from fairface_tf.models.heads import FACE, attribute_head, diversity_heads
from fairface_tf.models.layer_choice import best_features

# How many faces standardise the features: more where those are cached for training anyway.
_SAMPLED_IF_FROZEN, _SAMPLED_IF_TRAINED = 2000, 512


@dataclass(frozen=True)
class AttributeDesign:
    """What an attribute model is made of. docs/recipes.md explains the keys of the same names."""

    backbone: Backbone
    fine_tune: int | Literal["all"] = 0
    mirror: bool = True
    feature_layers: Sequence[FeatureLayer] = ()  # to choose among; by default the backbone's
    transferred: Sequence[str] = ()  # the diversity classifier's heads whose features it takes
    widths: Sequence[int] = ()
    conv: int | None = None
    dropout: float = 0.0
    for_sgd: bool = True  # see `quick_bias` in `attribute_head`
    name: str = "smile"

    @property
    def frozen(self) -> bool:
        return self.backbone.pretrained and not self.fine_tune

    @property
    def candidates(self) -> Sequence[FeatureLayer]:
        return self.feature_layers or self.backbone.feature_layers

    def shared_layers(
        self, backbone: LoadedBackbone, diversity: FrozenDiversity | None
    ) -> Sequence[FeatureLayer]:
        """The diversity classifier's layers, if it stands on this very backbone."""
        shares = diversity and self.frozen and diversity.stands_on(backbone, self.mirror)
        return diversity.layers if diversity and shares else ()


@dataclass(frozen=True)
class DiversityDesign:
    """What a diversity classifier is made of. A pretrained backbone stays frozen."""

    backbone: Backbone
    mirror: bool = True
    feature_layers: Sequence[FeatureLayer] = ()  # all are used; by default the pooled ones
    shared_width: int = 128
    head_width: int = 128
    dropout: float = 0.2

    @property
    def layers(self) -> Sequence[FeatureLayer]:
        return self.feature_layers or self.backbone.pooled_layers


def build_attribute_model(
    design: AttributeDesign,
    backbone: LoadedBackbone,
    classes: int | Mapping[str, int],
    crops: Any,
    rows: np.ndarray,
    *,
    targets: np.ndarray | None = None,
    diversity: FrozenDiversity | None = None,
    keys: np.ndarray | None = None,
    seed: int | None = None,
) -> tuple[AttributeClassifier, FeatureLayer]:
    """The model, and the layer that its head takes.

    The training faces `crops[rows]` standardise the features. On a frozen backbone their `targets`
    (class shares, a row per crop) choose the layer. `keys` are as `frozen_features` has them.
    """
    shape, layer = crops.shape[1:], design.candidates[0]
    shared = design.shared_layers(backbone, diversity) if design.transferred else ()
    if design.frozen:
        rows = spread(rows, _SAMPLED_IF_FROZEN)
        candidates = design.candidates if targets is not None else [layer]
        wanted = [*candidates, *shared]
        found = frozen_features(backbone, wanted, crops, rows, keys=keys, mirror=design.mirror)
        if targets is not None:
            layer = best_features({each: found[str(each)] for each in candidates}, targets[rows])
        extractor = backbone.extractor({FACE: layer} | by_name(shared), shape)
        extractor.trainable = False  # Keras ignores setting it to True if it reads True already.
        samples = {FACE: np.asarray(found[str(layer)])}
    else:
        rows = spread(rows, _SAMPLED_IF_TRAINED)
        extractor = backbone.extractor({FACE: layer}, shape)
        samples = dict(predict(extractor, crops, rows))
        if design.backbone.pretrained:
            backbone.train_top(None if design.fine_tune == "all" else design.fine_tune, layer)
    lender = None
    if diversity and design.transferred:
        samples |= diversity.hidden(crops, rows, design.transferred, keys)
        lender = diversity.lender(shape, design.transferred, bool(shared))
    _reseed(seed)
    head = attribute_head(
        samples,
        classes,
        design.widths,
        conv=design.conv,
        dropout=design.dropout,
        standardise=design.backbone.pretrained,
        quick_bias=design.frozen and design.for_sgd and not (design.widths or design.conv),
    )
    return AttributeClassifier(extractor, head, lender, design.mirror, name=design.name), layer


def build_diversity_model(
    design: DiversityDesign,
    backbone: LoadedBackbone,
    classes: Mapping[str, int],
    crops: Any,
    rows: np.ndarray,
    *,
    keys: np.ndarray | None = None,
    seed: int | None = None,
) -> AttributeClassifier:
    """`classes` counts the values of `race` and `gender`. `crops[rows]` are training faces."""
    extractor = backbone.extractor(by_name(design.layers), crops[rows[:1]].shape[1:])
    if design.backbone.pretrained:
        extractor.trainable = False
        rows = spread(rows, _SAMPLED_IF_FROZEN)
        found = frozen_features(backbone, design.layers, crops, rows, keys=keys, to_train_on=True)
        samples = {name: np.asarray(each) for name, each in found.items()}
    else:
        samples = predict(extractor, crops, rows[:2])  # Only their shapes count.
    _reseed(seed)
    heads = diversity_heads(
        samples,
        classes,
        design.shared_width,
        design.head_width,
        dropout=design.dropout,
        standardise=design.backbone.pretrained,
    )
    return AttributeClassifier(extractor, heads, mirror=design.mirror, name="diversity")


def _reseed(seed: int | None) -> None:
    """So that a head does not depend on what had to be loaded or computed before it."""
    if seed is not None:
        keras.utils.set_random_seed(seed)
