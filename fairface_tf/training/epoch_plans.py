"""Turns debiasing methods' weights into the epoch plan and sample weights of a `Feed`."""

from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np

from fairface_tf.data import samplers
from fairface_tf.data.augment import Hiding
from fairface_tf.data.feed import Feed
from fairface_tf.data.label import Label, joined
from fairface_tf.debiasing.choice import Choice
from fairface_tf.debiasing.class_prior import tilted
from fairface_tf.debiasing.method import EpochWeights, Method
from fairface_tf.debiasing.methods import find_method
from fairface_tf.debiasing.repair import Repair
from fairface_tf.models.classifier import CROPS
from fairface_tf.models.features import predict
from fairface_tf.training.collecting import Collector
from fairface_tf.training.resampling import Resampler, by_latents


@dataclass(frozen=True)
class LabelPlan:
    """How one label is to be learned."""

    label: Label
    method: Method
    rows: np.ndarray  # the training faces that have it
    targets: np.ndarray  # class shares, a row for every face
    tilt: np.ndarray  # how many times as common each class is made
    emphasis: np.ndarray  # what the tilt multiplies the weight of each of `rows` by
    repair: Repair | None = None  # with a row for each of the collector's `repairer.rows`

    def weights(self, collector: Collector) -> EpochWeights:
        weights = self.method.weights(collector.evidence(self.label, self.rows, self.method.needs))
        if self.repair and collector.learner.dbvae:  # It has a loss of its own, so gets no offsets.
            weights = EpochWeights(self.repair.weights())
        return replace(weights, draws=weights.draws * self.emphasis)

    def loss_weights(self, own: np.ndarray) -> np.ndarray:
        """For every face: `own` for `rows`, 0 without the label, and otherwise 1."""
        weights = (self.label.codes >= 0).astype("float32")
        weights[self.rows] = own
        return weights


def plan_label(label: Label, choice: Choice, collector: Collector) -> LabelPlan:
    method, repair = find_method(choice.method), None
    if method.repairs:
        own = label.take(collector.train_rows)
        repair = collector.repairer.repair(own, choice.shortcuts, choice.left_alone)
    rare_classes, rows = collector.training.rare_classes, label.known(collector.train_rows)
    targets, emphasis = collector.faces.targets(label), np.ones(len(label.codes))
    tilt = rare_classes.tilt(targets[rows])
    if rare_classes.draws:
        targets, emphasis = tilted(targets, tilt)
    return LabelPlan(label, method, rows, targets, tilt, emphasis[rows], repair)


def make_feed(plans: list[LabelPlan], collector: Collector) -> Feed:
    training, learner = collector.training, collector.learner
    inputs = collector.faces.store.crops if learner.dbvae else learner.inputs
    options = {
        "batch_size": training.optimisation.batch_size,
        "seed": training.seed,
        "mirror": training.mirror_augments,
        "augmentation": training.optimisation.augment,
        "hiding": Hiding(training.optimisation.erase, training.optimisation.greyscale),
    }
    if any(plan.repair for plan in plans) and not learner.dbvae:
        return _repairing(plans, collector, inputs, options)
    if len(plans) == 1:
        return _by_draws(plans[0], collector, inputs, options)
    return _by_loss_weights(plans, collector, inputs, options)


def _by_draws(plan: LabelPlan, collector: Collector, inputs: Any, options: dict[str, Any]) -> Feed:
    method, rows, arrays = plan.method, plan.rows, [inputs, plan.targets]
    if collector.training.design.frozen and "logits" in method.follows:
        known = collector.evidence(plan.label, rows, method.needs - {"features"})

        def by_own_errors(model: keras.Model) -> np.ndarray:
            logits = np.log(predict(model, inputs, rows) + 1e-12)
            return method.weights(replace(known, logits=logits)).draws

        return Resampler(arrays, rows, by_own_errors, **options)
    if collector.learner.dbvae and "latents" in method.follows:
        weigh = by_latents(method, collector.evidence(plan.label, rows, ()), inputs, rows)
        return Resampler(arrays, rows, weigh, class_names=plan.label.classes, **options)

    weights = plan.weights(collector)
    if weights.loss is not None:
        arrays.append(plan.loss_weights(weights.loss))
    if weights.augmented is not None:
        strength = np.full(len(plan.targets), options["augmentation"])
        strength[rows[weights.augmented]] = max(options["augmentation"], 1.0)
        options = options | {"augmentation": strength}
    return Feed(arrays, lambda rng: rows[samplers.weighted(weights.draws, rng)], **options)


def _by_loss_weights(
    plans: list[LabelPlan], collector: Collector, inputs: Any, options: dict[str, Any]
) -> Feed:
    """Labels would each draw other faces. So all are drawn once, and each label weighs its loss."""
    labels, losses = [plan.label for plan in plans], []
    for plan in plans:
        total = plan.weights(collector).total
        losses.append(plan.loss_weights(total / total.mean()))
    arrays = [inputs, joined(labels, [plan.targets for plan in plans]), joined(labels, losses)]
    return Feed(arrays, lambda rng: rng.permutation(collector.train_rows), **options)


def _repairing(
    plans: list[LabelPlan], collector: Collector, inputs: Any, options: dict[str, Any]
) -> Feed:
    """As `_by_loss_weights`. A repaired label has packed targets, for unlabelled faces too."""
    repairer, train, training = collector.repairer, collector.train_rows, collector.training
    tuned = training.design.backbone.pretrained and not training.design.frozen
    epochs = training.optimisation.epochs if tuned else 1
    unlabelled = repairer.rows[len(train) :]
    more = len(repairer.store.crops) - len(collector.faces.rows)  # rows that the arrays gain
    labels, targets, losses = [plan.label for plan in plans], [], []
    for plan in plans:
        total = plan.weights(collector).total
        loss = np.pad(plan.loss_weights(total / total.mean()), (0, more))
        own = np.pad(plan.targets, ((0, more), (0, 0)))
        if plan.repair:
            # Validation faces get no offset and no teacher. Vote shares stay the targets.
            packed, classes = plan.repair.packed(epochs, plan.tilt), own.shape[1]
            own = np.pad(own, ((0, 0), (0, packed.shape[1] - classes)))
            own[repairer.rows, classes:], loss[unlabelled] = packed[:, classes:], 1
        targets.append(own)
        losses.append(loss)

    def draw(rng: np.random.Generator) -> np.ndarray:
        return rng.permutation(np.concatenate([train, rng.permutation(unlabelled)[: len(train)]]))

    inputs = {CROPS: repairer.store.crops} if more else inputs
    return Feed([inputs, joined(labels, targets), joined(labels, losses)], draw, **options)
