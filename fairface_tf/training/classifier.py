"""Trains the attribute model: a backbone's features, any transferred ones, and a head."""

from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np

from fairface_tf.data.density import histogram_weights
from fairface_tf.data.faces import Faces
from fairface_tf.data.feed import gather
from fairface_tf.data.splits import Split
from fairface_tf.models.backbones import Backbone, load_backbone
from fairface_tf.models.dbvae import DBVAE
from fairface_tf.models.heads import FACE, HIDDEN, LOGITS, attribute_head, transferred
from fairface_tf.recipes import Recipe
from fairface_tf.recipes.schema import Tap
from fairface_tf.training import debias, prior
from fairface_tf.training.diversity import DiversityClassifier
from fairface_tf.training.features import frozen_features, predict
from fairface_tf.training.fitting import History, Job, fit, spread
from fairface_tf.training.probe import best_features
from fairface_tf.training.resampling import latents_of

# How long `augment_rare` trains its first model, whose only job is to say which faces are rare.
_SCOUTING_SHARE = 1 / 3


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

    def on_inputs(self, mirror: bool) -> keras.Model:
        """The model that takes `inputs`."""
        if self.recipe.backbone.frozen:
            return self.head
        extractor = self.backbone.extractor([self.tap], self.shape, mirror)
        inputs = {
            name: keras.Input(each.shape[1:], name=name) for name, each in self.inputs.items()
        }
        features = inputs | {FACE: extractor(inputs[FACE])[str(self.tap)]}
        return keras.Model(inputs, self.head(features))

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


def cached_candidates(
    recipe: Recipe, faces: Faces, backbone: Backbone, diversity: DiversityClassifier | None
) -> dict[Tap, np.ndarray]:
    """A frozen backbone's features for the head. The same pass serves the diversity classifier."""
    taps, store = list(recipe.head.taps or backbone.mid), faces.store
    wanted = [*taps, *_shared_taps(recipe, backbone, diversity)]
    rows = np.arange(len(faces.rows))
    found = frozen_features(backbone, wanted, store.crops, store.key, rows, recipe.backbone.mirror)
    return {tap: found[str(tap)] for tap in taps}


def train_classifier(
    recipe: Recipe, faces: Faces, split: Split, diversity: DiversityClassifier | None, job: Job
) -> Classifier:
    """Every choice is made on the split's training and validation faces."""
    targets = faces.shares
    if targets is None:
        targets = np.eye(len(faces.classes), dtype="float32")[faces.labels]
    rarity = None
    if recipe.debias.method == "augment_rare":
        rarity = _rarity(recipe, faces, split, job.part("scouting"))
    classifier = _untrained(recipe, faces, split.train, targets, diversity)
    model = classifier.on_inputs(mirror=False)
    inputs: Any = classifier.inputs
    if recipe.vae:
        extractor = classifier.backbone.extractor([classifier.tap], classifier.shape)
        trunk = keras.Model(classifier.head.input, classifier.head.get_layer(HIDDEN).output)
        encoder = keras.Model(extractor.input, trunk({FACE: extractor.output[str(classifier.tap)]}))
        model = DBVAE(len(faces.classes), classifier.shape, encoder, **recipe.vae.model_dump())
        classifier.dbvae, inputs = model, faces.store.crops

    feed = debias.make_feed(recipe, faces, split.train, inputs, targets, rarity)
    classifier.history = fit(model, feed, split.validation, recipe.train, job)
    if recipe.vae:
        classifier.head.get_layer(LOGITS).set_weights(model.logits.get_weights())

    classifier.choices = {
        **classifier.tap.model_dump(),
        "head_weights": sum(int(np.prod(w.shape)) for w in classifier.head.trainable_weights),
    }
    if strength := recipe.head.prior_correction:
        # Planned afresh from the final model, so that a resumed run arrives at the same prior.
        feed.set_model(model)
        feed.on_epoch_begin(recipe.train.epochs)
        shares = debias.learned_prior(feed)
        if strength == "auto":
            held = classifier.probabilities(split.validation), faces.labels[split.validation]
            strength = prior.choose_strength(*held, shares, recipe.head.accuracy_to_spend)
        prior.correct(classifier.head, shares, strength)
        classifier.choices["prior_correction"] = strength
    return classifier


def _untrained(
    recipe: Recipe,
    faces: Faces,
    rows: np.ndarray,
    targets: np.ndarray,
    diversity: DiversityClassifier | None,
) -> Classifier:
    settings, crops = recipe.backbone, faces.store.crops
    keras.utils.set_random_seed(recipe.seed)
    backbone = load_backbone(settings, crops.shape[-1])
    if settings.frozen:
        candidates = cached_candidates(recipe, faces, backbone, diversity)
        tap = best_features(candidates, targets, rows)
        inputs = {FACE: candidates[tap]}
    else:
        tap, inputs = (recipe.head.taps or backbone.mid)[0], {FACE: crops}
    if diversity and recipe.transferred:
        inputs |= diversity.hidden(faces, recipe.transferred)
    sampled = spread(rows, 2000 if settings.frozen else 512)
    samples = gather(inputs, sampled)
    if not settings.frozen:
        samples[FACE] = predict(backbone.extractor([tap], crops.shape[1:]), crops, sampled)[
            str(tap)
        ]
        if settings.pretrained:
            backbone.train_top(None if settings.fine_tune == "all" else settings.fine_tune, [tap])
    # Seeded again, so that the head does not depend on what had to be loaded or computed above.
    keras.utils.set_random_seed(recipe.seed)
    head = attribute_head(
        samples,
        len(faces.classes),
        recipe.head.widths,
        conv=recipe.head.conv,
        dropout=recipe.head.dropout,
        standardise=settings.pretrained,
    )
    return Classifier(recipe, backbone, tap, head, diversity, crops.shape[1:], inputs)


def _shared_taps(
    recipe: Recipe, backbone: Backbone, diversity: DiversityClassifier | None
) -> list[Tap]:
    """The diversity classifier's taps, if it stands on this very backbone."""
    same = diversity and recipe.backbone.frozen and diversity.backbone.key == backbone.key
    return (
        diversity.taps if diversity and same and diversity.mirror == recipe.backbone.mirror else []
    )


def _rarity(recipe: Recipe, faces: Faces, split: Split, job: Job) -> np.ndarray:
    epochs = max(1, round(recipe.train.epochs * _SCOUTING_SHARE))
    scouting = recipe.model_copy(
        update={
            "debias": recipe.debias.model_copy(update={"method": "none"}),
            "train": recipe.train.model_copy(update={"epochs": epochs}),
        }
    )
    scout = train_classifier(scouting, faces, split, None, job).dbvae
    return histogram_weights(latents_of(scout, faces.store.crops, split.train))
