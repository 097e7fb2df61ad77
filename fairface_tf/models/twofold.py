"""The smile paper's two models, from crops to probabilities, for a user's own `model.fit`."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np

from fairface_tf.models.backbones import load_backbone
from fairface_tf.models.heads import FACE, attribute_head, diversity_heads, transferred
from fairface_tf.recipes import schema

_SAMPLE = 256


def diversity_model(
    images: np.ndarray, races: int, genders: int, backbone: str = "facenet", **keys: Any
) -> keras.Model:
    """Crops in; a dict of `race` and `gender` probabilities out.

    Args:
        images: training crops. A few of them give the shape, and the scale of the features.
        backbone: as a recipe's `backbone.name`; `keys` are its `weights`, `size` and `width`.
            A pretrained one is frozen.
    """
    settings = schema.Backbone(name=backbone, **keys)
    network = load_backbone(settings, images.shape[-1])
    extractor = network.extractor(network.pooled, images.shape[1:])
    extractor.name = "features"
    heads = diversity_heads(
        _sampled(extractor, images),
        {"race": races, "gender": genders},
        shared_width=128,
        head_width=128,
        dropout=0.2,
        standardise=settings.pretrained,
    )
    crops = keras.Input(images.shape[1:], name="crops")
    return keras.Model(crops, heads(extractor(crops)), name="diversity")


def smile_model(
    images: np.ndarray,
    diversity: keras.Model,
    backbone: str = "facenet",
    classes: int = 2,
    widths: Sequence[int] = (),
    **keys: Any,
) -> keras.Model:
    """Crops in, class probabilities out, from face features and `diversity`'s hidden layers.

    It freezes `diversity`, and holds none of its output layers. `widths` is as `head.widths`.
    """
    settings = schema.Backbone(name=backbone, **keys)
    network = load_backbone(settings, images.shape[-1])
    diversity.trainable = False
    crops, tap = keras.Input(images.shape[1:], name="crops"), network.mid[0]
    hidden = transferred(diversity.get_layer("diversity_heads"), ["race", "gender"])
    features = hidden(diversity.get_layer("features")(crops))
    features[FACE] = network.extractor([tap], images.shape[1:])(crops)[str(tap)]
    samples = _sampled(keras.Model(crops, features), images)
    head = attribute_head(samples, classes, widths, standardise=settings.pretrained)
    return keras.Model(crops, head(features), name="smile")


def _sampled(model: keras.Model, images: np.ndarray) -> Mapping[str, np.ndarray]:
    return model.predict(images[:: max(1, len(images) // _SAMPLE)], verbose=0)
