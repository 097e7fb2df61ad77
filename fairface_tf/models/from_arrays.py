"""The Python API's ways to an AttributeClassifier, from arrays and keywords."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import keras
import numpy as np

from fairface_tf.errors import InputError, suggestion
from fairface_tf.models.backbones import Backbone, find_backbone
from fairface_tf.models.backbones.loaded import EXTRACTOR, LoadedBackbone, load_backbone
from fairface_tf.models.building import (
    AttributeDesign,
    DiversityDesign,
    build_attribute_model,
    build_diversity_model,
)
from fairface_tf.models.classifier import AttributeClassifier
from fairface_tf.models.diversity import HEADS, FrozenDiversity
from fairface_tf.models.heads import DIVERSITY_HEADS
from fairface_tf.models.precision import leaves
from fairface_tf.storage.cache import digest


def diversity_model(
    images: np.ndarray, races: int, genders: int, backbone: str = "facenet", **keys: Any
) -> AttributeClassifier:
    """The smile paper's diversity classifier, untrained, as `train_diversity` builds it.

    It takes crops, and gives a dict of `race` (faces, races) and `gender` (faces, genders).

    Args:
        images: training crops, uint8 (faces, height, width, 1 or 3).
        backbone: as a recipe's `backbone.name`. A pretrained one is frozen.
        keys: its `weights`, `size`, `width` and `mirror`, and the `diversity` keys
            `shared_width`, `head_width` and `dropout`.
    """
    images = _checked(images)
    design = _design(DiversityDesign, backbone, keys)
    loaded = load_backbone(design.backbone, images.shape[-1], frozen=design.backbone.pretrained)
    classes = {"race": races, "gender": genders}
    return build_diversity_model(design, loaded, classes, images, np.arange(len(images)))


def smile_model(
    images: np.ndarray,
    diversity: keras.Model,
    backbone: str = "facenet",
    classes: int = 2,
    widths: Sequence[int] = (),
    labels: Any = None,
    **keys: Any,
) -> AttributeClassifier:
    """The paper's smile detector: `AttributeClassifier.from_images` with a `diversity` model.

    It takes crops, gives probabilities (faces, classes), and has no race or gender output.
    """
    return attribute_model(images, classes, labels, diversity, backbone, keys | {"widths": widths})


def attribute_model(
    images: np.ndarray,
    classes: int | Mapping[str, int],
    labels: Any,
    diversity: keras.Model | None,
    backbone: str,
    keys: Mapping[str, Any],
) -> AttributeClassifier:
    """See `AttributeClassifier.from_images`."""
    images = _checked(images)
    transferred = [] if diversity is None else list(HEADS)
    design = _design(AttributeDesign, backbone, {"transferred": transferred, **keys})
    targets = None if labels is None else _one_hot(labels, classes, len(images))
    loaded = load_backbone(design.backbone, images.shape[-1], design.frozen)
    frozen = None if diversity is None else _frozen(diversity, loaded, design.mirror)
    rows = np.arange(len(images))
    return build_attribute_model(
        design, loaded, classes, images, rows, targets=targets, diversity=frozen
    )[0]


def _design(kind: type, name: str, keys: Mapping[str, Any]) -> Any:
    """Deals the keywords out between the backbone and the design."""
    of_backbone = {each.name for each in fields(Backbone)} - {"name"}
    known = of_backbone | {each.name for each in fields(kind)} - {"backbone"}
    for key in keys.keys() - known:
        raise InputError(f"There is no keyword '{key}'. {suggestion(key, sorted(known))}")
    backbone = find_backbone(name)(name, **{key: keys[key] for key in keys.keys() & of_backbone})
    return kind(backbone, **{key: keys[key] for key in keys.keys() - of_backbone})


def _checked(images: Any) -> np.ndarray:
    images = np.asarray(images)
    if images.ndim != 4 or images.shape[-1] not in (1, 3) or not len(images):
        raise InputError(
            f"images should be crops shaped (faces, height, width, 1 or 3); got {images.shape}."
        )
    return images


def _one_hot(labels: Any, classes: int | Mapping[str, int], faces: int) -> np.ndarray:
    """Several labels stand side by side."""
    if isinstance(classes, Mapping):
        for name in classes.keys() - set(labels):
            raise InputError(f"labels has no '{name}', which classes names.")
        return np.hstack([_one_hot(labels[name], count, faces) for name, count in classes.items()])
    numbers = np.asarray(labels)
    if numbers.shape != (faces,) or not np.isin(numbers, np.arange(classes)).all():
        raise InputError(f"labels should be {faces} class numbers from 0 to {classes - 1}.")
    return np.eye(classes, dtype="float32")[numbers.astype(int)]


def _frozen(model: keras.Model, backbone: LoadedBackbone, mirror: bool) -> FrozenDiversity:
    if not {EXTRACTOR, DIVERSITY_HEADS} <= {layer.name for layer in model.layers}:
        raise InputError("diversity should come from diversity_model, or from a diversity run.")
    frozen = FrozenDiversity.from_model(model, "", mirror)
    own, other = _weights(frozen.backbone.network), _weights(backbone.network)
    # Its network may stop below the backbone's top. Where it is the same, one pass serves both.
    sizes = frozen.backbone.network.inputs[0].shape, backbone.network.inputs[0].shape
    same = sizes[0] == sizes[1] and set(own) <= set(other)
    frozen.backbone.key = backbone.key if same else digest(own, sizes[0])
    return frozen


def _weights(network: keras.Model) -> list[str]:
    return [digest(*layer.get_weights()) for layer in leaves(network) if layer.weights]
