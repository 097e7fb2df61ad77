"""Trains the attribute model: settles the debiasing, fits, then adjusts the last layer."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fairface_tf.data.faces import Faces
from fairface_tf.data.feed import Feed
from fairface_tf.data.samplers import spread
from fairface_tf.data.splits import Split
from fairface_tf.debiasing import auto
from fairface_tf.debiasing.choice import Choice
from fairface_tf.debiasing.class_prior import adjustment, class_shares, tilted
from fairface_tf.debiasing.method import Method
from fairface_tf.debiasing.methods import AUTO, NONE, find_method
from fairface_tf.debiasing.probe import components
from fairface_tf.models.diversity import FrozenDiversity
from fairface_tf.runtime.progress import log
from fairface_tf.training.collecting import Collector
from fairface_tf.training.epoch_plans import make_feed
from fairface_tf.training.fitting import History, fit
from fairface_tf.training.learner import Learner, untrained
from fairface_tf.training.options import AttributeTraining, Job

# A network without pretraining has no features to weigh faces by, until it has warmed up.
_WARM_UP_SHARE = 1 / 3
# `auto` compares on fewer faces where it must run a large backbone for that purpose alone.
_MOST_COMPARED, _MOST_COMPARED_BEFORE_TUNING = 8000, 4000


@dataclass
class TrainedClassifier:
    learner: Learner
    history: History
    debiasing: Choice
    rare_class_bonus: float | None  # what `prior_correction=auto` chose

    @property
    def head_weights(self) -> int:
        return sum(int(np.prod(each.shape)) for each in self.learner.model.head.trainable_weights)


def train_classifier(
    training: AttributeTraining,
    faces: Faces,
    split: Split,
    diversity: FrozenDiversity | None,
    job: Job,
) -> TrainedClassifier:
    """Every choice is made on the split's training and validation faces."""
    targets = faces.shares
    if targets is None:
        targets = np.eye(len(faces.classes), dtype="float32")[faces.labels]
    learner = untrained(training, faces, split.train, targets, diversity)

    def warm_up(rows: np.ndarray, name: str) -> Learner:
        alone = Split(rows, rows[:0], rows[:0])
        brief = _briefly(training, halved=len(rows) < len(split.train))
        return train_classifier(brief, faces, alone, diversity, job.part(name)).learner

    collector = Collector(training, faces, learner, diversity, split.train, warm_up)
    choice = _choose(collector) if training.method == AUTO else Choice(training.method)
    method = find_method(choice.method)

    tilt, emphasis = training.rare_classes.tilt(targets[split.train]), np.ones(len(targets))
    if training.rare_classes.draws:
        targets, emphasis = tilted(targets, tilt)
    feed = make_feed(method, collector, targets, emphasis[split.train])
    fitted = learner.dbvae or learner.model.with_parts(mirror=False)
    history = fit(fitted, feed, split.validation, training.optimisation, job)

    if method.refits:
        _refit_last_layer(method, collector)
    else:
        learner.shift_logits(adjustment(tilt))
    bonus = None
    if training.rare_classes.correction:
        # Planned afresh from the final model, so that a resumed run arrives at the same shares.
        feed.set_model(fitted)
        feed.on_epoch_begin(training.optimisation.epochs)
        shares = learned_shares(feed) / tilt
        held = split.validation
        probabilities = learner.probabilities(held) if len(held) else targets[held]
        offsets, bonus = training.rare_classes.offsets(
            shares / shares.sum(), probabilities, faces.labels[held]
        )
        learner.shift_logits(offsets)
    return TrainedClassifier(learner, history, choice, bonus)


def learned_shares(feed: Feed) -> np.ndarray:
    """The class shares that the model saw in the last epoch, counting sample weights."""
    rows = feed.rows.ravel()
    weights = feed.arrays[2][rows] if len(feed.arrays) > 2 else np.ones(len(rows))
    return class_shares(feed.arrays[1][rows], weights)


def _briefly(training: AttributeTraining, halved: bool) -> AttributeTraining:
    share = training.optimisation.epochs * _WARM_UP_SHARE
    epochs = math.ceil(share) if halved else max(1, round(share))
    return replace(
        training,
        optimisation=replace(training.optimisation, epochs=epochs),
        method=NONE,
        rare_classes=replace(training.rare_classes, correction=0),
    )


def _choose(collector: Collector) -> Choice:
    design = collector.training.design
    tuned = design.backbone.pretrained and not design.frozen
    rows = spread(collector.train_rows, _MOST_COMPARED_BEFORE_TUNING if tuned else _MOST_COMPARED)
    faces = collector.evidence(rows, find_method(AUTO).needs - {"features"})
    choice = auto.choose(replace(faces, features=collector.unseen_features(rows)), design.frozen)
    log.info("%s", choice.reason)
    return choice


def _refit_last_layer(method: Method, collector: Collector) -> None:
    learner, rows = collector.learner, collector.train_rows
    features, projection = components([learner.hidden(learner.model.mirror)], rows)
    found = method.last_layer(replace(collector.evidence(rows, ()), features=features))
    learner.set_last_layer(projection.basis @ found[:-1], projection.shift @ found[:-1] + found[-1])
