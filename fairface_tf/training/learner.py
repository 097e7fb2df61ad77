"""An AttributeClassifier joined to a data set's faces, with all that is frozen computed once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import keras
import numpy as np

from fairface_tf.data.faces import Faces
from fairface_tf.data.feed import Computed
from fairface_tf.data.label import Label, joined
from fairface_tf.debiasing.methods import find_method
from fairface_tf.models.backbones import FeatureLayer
from fairface_tf.models.backbones.loaded import LoadedBackbone, load_backbone, shared_backbone
from fairface_tf.models.building import build_attribute_model
from fairface_tf.models.classifier import CROPS, AttributeClassifier
from fairface_tf.models.dbvae import DBVAE
from fairface_tf.models.diversity import FrozenDiversity
from fairface_tf.models.features import frozen_features, predict
from fairface_tf.models.heads import FACE, HIDDEN, LOGITS
from fairface_tf.training.options import AttributeTraining


@dataclass
class Learner:
    model: AttributeClassifier
    backbone: LoadedBackbone
    layer: FeatureLayer
    # For the model, a row per face: crops or a frozen backbone's features, and diversity features.
    inputs: dict[str, Any]
    dbvae: DBVAE | None = None  # It shares every layer of `model` but the last.

    def probabilities(self, rows: np.ndarray) -> Any:
        """(rows, classes), or a dict of those for several labels."""
        return predict(self.model, self.inputs, rows)

    def hidden(self, mirror: bool) -> Computed:
        """What the last layer sees of each face."""
        below = self.model.with_parts(head=_below_last_layer(self.model.head), mirror=mirror)
        return Computed(partial(predict, below, self.inputs))

    def set_last_layer(self, label: Label, kernel: np.ndarray, bias: np.ndarray) -> None:
        """In the DB-VAE too, so that the two saved models agree."""
        for layer in self._last_layers(label):
            layer.set_weights([kernel, bias])

    def shift_logits(self, label: Label, offsets: np.ndarray) -> None:
        """Builds the offsets into the bias, so that every copy and export has them."""
        kernel, bias = self._last_layers(label)[0].get_weights()
        self.set_last_layer(label, kernel, bias + offsets.astype("float32"))

    def _last_layers(self, label: Label) -> list[keras.Layer]:
        """The one that trains comes first."""
        own = self.model.head.get_layer(f"{LOGITS}_{label.output}" if label.output else LOGITS)
        return [self.dbvae.logits, own] if self.dbvae else [own]


def untrained(
    training: AttributeTraining,
    faces: Faces,
    rows: np.ndarray,
    diversity: FrozenDiversity | None,
) -> Learner:
    """`rows` are the training faces, which choose the layer and standardise the features."""
    design, store, labels = training.design, faces.store, faces.each_label
    keras.utils.set_random_seed(training.seed)
    load = shared_backbone if design.frozen else load_backbone
    backbone = load(design.backbone, store.crops.shape[-1])
    cached = cache_features([training], faces, diversity) if design.frozen else {}
    model, layer = build_attribute_model(
        design,
        backbone,
        joined(labels, [len(label.classes) for label in labels]),
        store.crops,
        rows,
        targets=np.hstack([faces.targets(label) for label in labels]),
        diversity=diversity,
        keys=store.keys,
        seed=training.seed,
    )
    inputs = {FACE: cached[str(layer)]} if design.frozen else {CROPS: store.crops}
    if diversity and design.transferred:
        everyone = np.arange(len(faces.rows))
        inputs |= diversity.hidden(store.crops, everyone, design.transferred, store.keys)
    learner = Learner(model, backbone, layer, inputs)
    if training.vae is not None:
        encoder = model.with_parts(head=_below_last_layer(model.head)).plain()
        learner.dbvae = DBVAE(len(faces.classes), store.crops.shape[1:], encoder, **training.vae)
    return learner


def cache_features(
    trainings: Sequence[AttributeTraining], faces: Faces, diversity: FrozenDiversity | None
) -> dict[str, Any]:
    """In one pass, all that trainings need from the frozen backbone that they share."""
    first, store = trainings[0].design, faces.store
    backbone = shared_backbone(first.backbone, store.crops.shape[-1])
    layers = list(first.shared_layers(backbone, diversity))
    for training in trainings:
        layers += training.design.candidates
        if "clusters" in find_method(training.method).needs:
            layers.append(first.backbone.pooled_layers[0])
    rows = np.arange(len(faces.rows))
    return frozen_features(
        backbone, layers, store.crops, rows, keys=store.keys, mirror=first.mirror
    )


def _below_last_layer(head: keras.Model) -> keras.Model:
    return keras.Model(head.input, head.get_layer(HIDDEN).output)
