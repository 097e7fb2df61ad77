"""Trains the attribute model: settles the debiasing, fits, then adjusts the last layer."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from fairface_tf.data.faces import Faces
from fairface_tf.data.feed import Computed
from fairface_tf.data.samplers import balancing_weights, spread
from fairface_tf.data.splits import Split
from fairface_tf.debiasing import methods
from fairface_tf.debiasing.choosing import choose
from fairface_tf.debiasing.hints import class_prior
from fairface_tf.debiasing.histograms import histogram_weights
from fairface_tf.debiasing.probe import components
from fairface_tf.debiasing.weights import Correction
from fairface_tf.models.heads import FACE, LOGITS
from fairface_tf.recipes import Recipe, make_recipe
from fairface_tf.runtime.progress import log
from fairface_tf.training import clues, debias, prior
from fairface_tf.training.classifier import Classifier, cached_features, untrained
from fairface_tf.training.diversity import DiversityClassifier
from fairface_tf.training.features import frozen_features, predict
from fairface_tf.training.fitting import Job, fit
from fairface_tf.training.resampling import latents_of

# A network without pretraining has no features to weigh faces by, until a scout has trained.
_SCOUTING_SHARE = 1 / 3
# `auto` compares on fewer faces where it must run a large backbone for that purpose alone.
_MOST_COMPARED, _MOST_COMPARED_BEFORE_TUNING = 8000, 4000


def train_classifier(
    recipe: Recipe, faces: Faces, split: Split, diversity: DiversityClassifier | None, job: Job
) -> Classifier:
    """Every choice is made on the split's training and validation faces."""
    targets = faces.shares
    if targets is None:
        targets = np.eye(len(faces.classes), dtype="float32")[faces.labels]
    classifier = untrained(recipe, faces, split.train, targets, diversity)
    survey, method = _Survey(classifier, faces, split, job), str(recipe.debias.method)
    classifier.debiasing = {"method": method}
    if method == "auto":
        tuned = recipe.backbone.pretrained and not recipe.backbone.frozen
        most = _MOST_COMPARED_BEFORE_TUNING if tuned else _MOST_COMPARED
        compared = survey.clues(spread(split.train, most))
        classifier.debiasing = choose(compared, recipe.backbone.frozen)
        method = classifier.debiasing["method"]
        log.info("%s", classifier.debiasing["reason"])
    weights, factors = survey.weights(method), np.ones(len(faces.classes))
    if power := recipe.debias.rare_class_draws:
        factors = class_prior(targets[split.train]) ** -power
        targets, draws = prior.tilted(targets, factors)
        assert isinstance(weights, np.ndarray)  # Only a frozen backbone gets a correction.
        weights = weights * draws[split.train] / draws[split.train].mean()

    model = classifier.dbvae or classifier.on_inputs(mirror=False)
    inputs = faces.store.crops if recipe.vae else classifier.inputs
    feed = debias.make_feed(recipe, method, faces, split.train, inputs, targets, weights)
    classifier.history = fit(model, feed, split.validation, recipe.train, job, recipe.hardware)
    if recipe.vae:
        classifier.head.get_layer(LOGITS).set_weights(model.logits.get_weights())
    prior.correct(classifier.head, -np.log(factors))
    if method == "last_layer":
        _refit_last_layer(classifier, faces, split.train)

    classifier.choices = {
        **classifier.tap.model_dump(),
        "head_weights": sum(int(np.prod(w.shape)) for w in classifier.head.trainable_weights),
        "debias_method": method,
    }
    if recipe.head.prior_correction:
        # Planned afresh from the final model, so that a resumed run arrives at the same prior.
        feed.set_model(model)
        feed.on_epoch_begin(recipe.train.epochs)
        shares = debias.learned_prior(feed) / factors
        _correct_prior(classifier, faces, split.validation, shares / shares.sum())
    return classifier


@dataclass
class _Survey:
    """Looks at the training faces before the classifier has trained, no further than it must."""

    classifier: Classifier
    faces: Faces
    split: Split
    job: Job

    def weights(self, method: str) -> np.ndarray | Correction:
        rows = self.split.train
        if method in ("none", "last_layer") or debias.resamples_latents(self.recipe, method):
            return np.ones(len(rows))
        if method in ("class_weights", "balanced_batches"):
            return balancing_weights(self.faces.labels[rows])
        if method == "augment_rare":
            return histogram_weights(latents_of(self.scout.dbvae, self.faces.store.crops, rows))
        known = self.clues(rows)
        # A head changes little in an epoch, so its own errors can guide the next. A whole network
        # would swing to and fro, and gets fixed weights from a probe.
        correction = self.recipe.backbone.frozen and methods.correction_for(method, known)
        return correction or methods.weights_for(method, known)

    def clues(self, rows: np.ndarray) -> methods.Clues:
        face, looks = self._features(rows)
        arrays = list((self.classifier.inputs | {FACE: face}).values())
        looks = looks if self.recipe.debias.needs_clusters else None
        features, _ = components(arrays, rows)
        diversity = self.classifier.diversity
        return clues.collect(self.recipe, self.faces, rows, features, looks, diversity)

    @property
    def recipe(self) -> Recipe:
        return self.classifier.recipe

    @cached_property
    def scout(self) -> Classifier:
        changes = {
            "debias.method": "none",
            "head.prior_correction": 0,
            "train.epochs": max(1, round(self.recipe.train.epochs * _SCOUTING_SHARE)),
        }
        recipe, diversity = (
            make_recipe(self.recipe.model_dump(), changes),
            self.classifier.diversity,
        )
        return train_classifier(recipe, self.faces, self.split, diversity, self.job.part("scout"))

    def _features(self, rows: np.ndarray) -> tuple[Any, Any]:
        """What a head would see, and what tells one kind of face from another."""
        own, store = self.classifier, self.faces.store
        taps = [own.tap, own.backbone.pooled[0]]
        if self.recipe.backbone.frozen:
            cached = cached_features(self.recipe, self.faces, own.backbone, own.diversity)
            return cached[taps[0]], cached.get(taps[1])
        if self.recipe.backbone.pretrained:
            found = frozen_features(
                own.backbone, taps, store.crops, store.key, rows, mirror=False, to_train_on=True
            )
            place = np.zeros(len(store.crops), int)
            place[rows] = np.arange(len(rows))
            face, looks = (found[str(tap)] for tap in taps)
            return Computed(lambda r: face[place[r]]), Computed(lambda r: looks[place[r]])
        hidden = self.scout.on_inputs(mirror=False, until_hidden=True)
        return Computed(partial(predict, hidden, own.inputs)), clues.thumbnails(store.crops)


def _refit_last_layer(classifier: Classifier, faces: Faces, rows: np.ndarray) -> None:
    recipe = classifier.recipe
    hidden = classifier.on_inputs(recipe.backbone.mirror, until_hidden=True)
    features, projection = components([Computed(partial(predict, hidden, classifier.inputs))], rows)
    found = methods.refit(clues.collect(recipe, faces, rows, features, None, classifier.diversity))
    kernel, bias = projection.basis @ found[:-1], projection.shift @ found[:-1] + found[-1]
    classifier.head.get_layer(LOGITS).set_weights([kernel, bias])


def _correct_prior(
    classifier: Classifier, faces: Faces, validation: np.ndarray, shares: np.ndarray
) -> None:
    settings = classifier.recipe.head
    strength = classifier.choices["prior_correction"] = settings.prior_correction
    if strength == "auto":
        held = classifier.probabilities(validation), faces.labels[validation]
        bonus = prior.choose_bonus(*held, shares, settings.accuracy_to_spend)
        classifier.choices["rare_class_bonus"] = bonus
        prior.correct(classifier.head, prior.bonus_offsets(shares, bonus))
    else:
        prior.correct(classifier.head, -strength * np.log(shares))
