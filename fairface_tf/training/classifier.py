"""The attribute model: a backbone's features, any transferred ones, and a head."""

from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np

from fairface_tf.data.faces import Faces
from fairface_tf.data.feed import gather
from fairface_tf.data.samplers import spread
from fairface_tf.models.backbones import Backbone, load_backbone
from fairface_tf.models.dbvae import DBVAE
from fairface_tf.models.heads import FACE, HIDDEN, attribute_head, transferred
from fairface_tf.recipes import Recipe
from fairface_tf.recipes.schema import Tap
from fairface_tf.training.diversity import DiversityClassifier
from fairface_tf.training.features import frozen_features, predict
from fairface_tf.training.fitting import History
from fairface_tf.training.taps import best_features


@dataclass
class Classifier:
    recipe: Recipe
    backbone: Backbone
    tap: Tap
    head: keras.Model
    diversity: DiversityClassifier | None
    shape: tuple[int, ...]
    # A row per face. `face` holds cached features if the backbone is frozen, else the crops.
    inputs: dict[str, Any]
    dbvae: DBVAE | None = None
    history: History = field(default_factory=dict)
    choices: dict[str, Any] = field(default_factory=dict)
    debiasing: dict[str, Any] = field(default_factory=dict)  # the method, and how `auto` chose it

    def on_inputs(self, mirror: bool, until_hidden: bool = False) -> keras.Model:
        """The model that takes `inputs`; with `until_hidden`, less its last layer."""
        head = self.head
        if until_hidden:
            head = keras.Model(head.input, head.get_layer(HIDDEN).output)
        if self.recipe.backbone.frozen:
            return head
        extractor = self.backbone.extractor([self.tap], self.shape, mirror)
        inputs = {
            name: keras.Input(each.shape[1:], name=name) for name, each in self.inputs.items()
        }
        features = inputs | {FACE: extractor(inputs[FACE])[str(self.tap)]}
        return keras.Model(inputs, head(features))

    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        return predict(self.on_inputs(self.recipe.backbone.mirror), self.inputs, rows)

    def as_model(self) -> keras.Model:
        """Crops (0 to 255) in, class probabilities out. It has no race or gender output layer."""
        crops, mirror = keras.Input(self.shape, name="crops"), self.recipe.backbone.mirror
        diversity = self.diversity if self.recipe.transferred else None
        shared = _shared_taps(self.recipe, self.backbone, diversity)
        maps = self.backbone.extractor([self.tap, *shared], self.shape, mirror)(crops)
        features = {FACE: maps[str(self.tap)]}
        if diversity:
            if not shared:
                extractor = diversity.backbone.extractor(
                    diversity.taps, self.shape, diversity.mirror
                )
                maps = extractor(crops)
            pooled = {str(tap): maps[str(tap)] for tap in diversity.taps}
            features |= transferred(diversity.heads, self.recipe.transferred)(pooled)
        return keras.Model(crops, self.head(features), name=self.recipe.task)


def cached_features(
    recipe: Recipe, faces: Faces, backbone: Backbone, diversity: DiversityClassifier | None
) -> dict[Tap, np.ndarray]:
    """All that a recipe needs from a frozen backbone, the diversity classifier included."""
    taps = [*(recipe.head.taps or backbone.mid), *_shared_taps(recipe, backbone, diversity)]
    taps += backbone.pooled[:1] if recipe.debias.needs_clusters else []
    store, rows = faces.store, np.arange(len(faces.rows))
    found = frozen_features(backbone, taps, store.crops, store.key, rows, recipe.backbone.mirror)
    return {tap: found[str(tap)] for tap in taps}


def untrained(
    recipe: Recipe,
    faces: Faces,
    rows: np.ndarray,
    targets: np.ndarray,
    diversity: DiversityClassifier | None,
) -> Classifier:
    """`rows` are the training faces, which choose the tap and standardise the features."""
    settings, crops = recipe.backbone, faces.store.crops
    keras.utils.set_random_seed(recipe.seed)
    backbone = load_backbone(settings, crops.shape[-1])
    taps = recipe.head.taps or backbone.mid
    if settings.frozen:
        cached = cached_features(recipe, faces, backbone, diversity)
        tap = best_features({tap: cached[tap] for tap in taps}, targets, rows)
        inputs = {FACE: cached[tap]}
    else:
        tap, inputs = taps[0], {FACE: crops}
    if diversity and recipe.transferred:
        inputs |= diversity.hidden(faces, recipe.transferred)
    sampled = spread(rows, 2000 if settings.frozen else 512)
    samples = gather(inputs, sampled)
    if not settings.frozen:
        extractor = backbone.extractor([tap], crops.shape[1:])
        samples[FACE] = predict(extractor, crops, sampled)[str(tap)]
        if settings.pretrained:
            backbone.train_top(None if settings.fine_tune == "all" else settings.fine_tune, [tap])
    # Seeded again, so that the head does not depend on what had to be loaded or computed above.
    keras.utils.set_random_seed(recipe.seed)
    linear = not (recipe.head.widths or recipe.head.conv)
    head = attribute_head(
        samples,
        len(faces.classes),
        recipe.head.widths,
        conv=recipe.head.conv,
        dropout=recipe.head.dropout,
        standardise=settings.pretrained,
        quick_bias=settings.frozen and linear and recipe.train.optimizer == "sgd",
    )
    classifier = Classifier(recipe, backbone, tap, head, diversity, crops.shape[1:], inputs)
    if recipe.vae:
        trunk = keras.Model(head.input, head.get_layer(HIDDEN).output)
        encoder = keras.Model(extractor.input, trunk({FACE: extractor.output[str(tap)]}))
        classifier.dbvae = DBVAE(
            len(faces.classes), classifier.shape, encoder, **recipe.vae.model_dump()
        )
    return classifier


def _shared_taps(
    recipe: Recipe, backbone: Backbone, diversity: DiversityClassifier | None
) -> list[Tap]:
    """The diversity classifier's taps, if it stands on this very backbone."""
    same = diversity and recipe.backbone.frozen and diversity.backbone.key == backbone.key
    return (
        diversity.taps if diversity and same and diversity.mirror == recipe.backbone.mirror else []
    )
