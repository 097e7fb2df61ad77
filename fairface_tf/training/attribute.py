"""Trains the attribute model: settles the debiasing, fits, then adjusts the last layer."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fairface_tf.data.faces import Faces
from fairface_tf.data.feed import Feed
from fairface_tf.data.label import Label
from fairface_tf.data.samplers import spread
from fairface_tf.data.splits import Split
from fairface_tf.debiasing import auto
from fairface_tf.debiasing.choice import Choice
from fairface_tf.debiasing.class_prior import adjustment, class_shares
from fairface_tf.debiasing.methods import AUTO, NONE, TRAITS, find_method
from fairface_tf.models.diversity import FrozenDiversity
from fairface_tf.models.projection import components
from fairface_tf.runtime.progress import log
from fairface_tf.training.collecting import Collector
from fairface_tf.training.epoch_plans import LabelPlan, make_feed, plan_label
from fairface_tf.training.fitting import History, fit
from fairface_tf.training.handedness import handed_labels
from fairface_tf.training.learner import Learner, untrained
from fairface_tf.training.options import AttributeTraining, Job

# A network without pretraining has no features to weigh faces by, until it has warmed up.
_WARM_UP_SHARE = 1 / 3
# `auto` compares on fewer faces where it must run a large backbone for that purpose alone.
_MOST_COMPARED, _MOST_COMPARED_BEFORE_TUNING = 8000, 4000


@dataclass
class TrainedClassifier:
    """The lists have an entry for each of `Faces.each_label`."""

    learner: Learner
    history: History
    debiasing: list[Choice]
    rare_class_bonuses: list[float | None]  # what `prior_correction=auto` chose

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
    training = replace(training, optimisation=training.optimisation.for_faces(len(split.train)))
    training, mirrored_outputs = _unmirrored_if_needed(training, faces, split.train)
    learner = untrained(training, faces, split.train, diversity)

    def warm_up(rows: np.ndarray, name: str) -> Learner:
        alone = Split(rows, rows[:0], rows[:0])
        brief = _briefly(training, halved=len(rows) < len(split.train))
        return train_classifier(brief, faces, alone, diversity, job.part(name)).learner

    collector = Collector(training, faces, learner, diversity, split.train, warm_up)
    choices = [_choose(collector, label) for label in faces.each_label]
    plans = [
        plan_label(label, choice, collector)
        for label, choice in zip(faces.each_label, choices, strict=True)
    ]
    feed = make_feed(plans, collector)
    fitted = learner.dbvae or learner.model.with_parts(mirror=False)
    history = fit(fitted, feed, split.validation, training.optimisation, job)

    _undo_tilts(plans, collector)
    bonuses: list[float | None] = [None] * len(plans)
    if training.rare_classes.correction:
        # Planned afresh from the final model, so that a resumed run arrives at the same shares.
        feed.set_model(fitted)
        feed.on_epoch_begin(training.optimisation.epochs)
        bonuses = _correct_priors(plans, collector, feed, split.validation)
    if mirrored_outputs:
        learner.model = learner.model.with_parts(mirrored_outputs=mirrored_outputs)
    return TrainedClassifier(learner, history, choices, bonuses)


def learned_shares(feed: Feed, label: Label) -> np.ndarray:
    """The class shares that the model saw in the last epoch, counting sample weights."""
    rows, (_, targets, *weighted) = feed.rows.ravel(), feed.arrays
    weights = label.part_of(weighted[0])[rows] if weighted else np.ones(len(rows))
    return class_shares(label.part_of(targets)[rows, : len(label.classes)], weights)


def _unmirrored_if_needed(
    training: AttributeTraining, faces: Faces, rows: np.ndarray
) -> tuple[AttributeTraining, list[str]]:
    """Also the outputs of any other labels, whose answers can still gain from a mirror image."""
    design = training.design
    mirrors = design.mirror or (training.mirror_augments and training.optimisation.augment)
    if not mirrors or not (handed := handed_labels(faces, rows)):
        return training, []
    log.info("No face is mirrored in training, since that would change: %s.", ", ".join(handed))
    others = [label.output for label in faces.several if label.name not in handed]
    # Frozen features and lent ones were computed beforehand, one way round.
    from_crops = design.mirror and not design.frozen and not design.transferred
    plain = replace(training, design=replace(design, mirror=False), mirror_augments=False)
    return plain, others if from_crops else []


def _briefly(training: AttributeTraining, halved: bool) -> AttributeTraining:
    share = training.optimisation.epochs * _WARM_UP_SHARE
    epochs = math.ceil(share) if halved else max(1, round(share))
    return replace(
        training,
        optimisation=replace(training.optimisation, epochs=epochs),
        method=NONE,
        traits=None,
        rare_classes=replace(training.rare_classes, correction=0),
    )


def _choose(collector: Collector, label: Label) -> Choice:
    design = collector.training.design
    if collector.training.traits and (choice := _by_traits(collector, label)):
        log.info("%s%s", f"{label.name}: " if label.output else "", choice.reason)
        return choice
    if collector.training.method != AUTO:
        return Choice(collector.training.method)
    tuned = design.backbone.pretrained and not design.frozen
    most = _MOST_COMPARED_BEFORE_TUNING if tuned else _MOST_COMPARED
    rows = spread(label.known(collector.train_rows), most)
    faces = collector.evidence(label, rows, find_method(AUTO).needs - {"features"})
    choice = auto.choose(replace(faces, features=collector.unseen_features(rows)), design.frozen)
    log.info("%s%s", f"{label.name}: " if label.output else "", choice.reason)
    return choice


def _by_traits(collector: Collector, label: Label) -> Choice | None:
    """None if `auto` should go on to the other methods."""
    found, own = collector.repairer.find(label.take(collector.train_rows))
    alone = f" Left alone, as the label or its evidence: {', '.join(own)}." if own else ""
    if found or collector.faces.wider:
        names = ", ".join(dict.fromkeys(each.trait for each in found))
        reason = f"Balancing the label over {names}." if found else "No trait is tied to the label."
        return Choice(TRAITS, reason + alone, shortcuts=found, left_alone=own)
    if collector.training.method == TRAITS:
        return Choice(NONE, f"Kept none, as no trait is tied to the label.{alone}", left_alone=own)
    return None


def _undo_tilts(plans: list[LabelPlan], collector: Collector) -> None:
    """A refit does that too, since it is made on the faces as they are."""
    learner, rows, hidden = collector.learner, collector.train_rows, None
    for plan in plans:
        if not plan.method.refits:
            learner.shift_logits(plan.label, adjustment(plan.tilt))
            continue
        hidden = hidden or components([learner.hidden(learner.model.mirror)], rows)
        features, projection = hidden
        faces = collector.evidence(plan.label, plan.rows, ())
        found = plan.method.last_layer(replace(faces, features=features[np.isin(rows, plan.rows)]))
        kernel, bias = projection.basis @ found[:-1], projection.shift @ found[:-1] + found[-1]
        learner.set_last_layer(plan.label, kernel, bias)


def _correct_priors(
    plans: list[LabelPlan], collector: Collector, feed: Feed, held: np.ndarray
) -> list[float | None]:
    learner, rare_classes, bonuses = collector.learner, collector.training.rare_classes, []
    outputs = learner.probabilities(held) if len(held) else None
    for plan in plans:
        label, known = plan.label, plan.label.codes[held] >= 0
        shares = learned_shares(feed, label) / plan.tilt
        probabilities = plan.targets[held] if outputs is None else label.part_of(outputs)
        offsets, bonus = rare_classes.offsets(
            shares / shares.sum(), probabilities[known], label.codes[held][known]
        )
        learner.shift_logits(label, offsets)
        bonuses.append(bonus)
    return bonuses
