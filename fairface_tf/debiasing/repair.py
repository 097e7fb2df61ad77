"""The repair of one label: offsets that make its shortcuts useless, and a teacher without them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from fairface_tf.data.label import Label
from fairface_tf.debiasing import shortcuts
from fairface_tf.debiasing.bias_prior import bounded
from fairface_tf.debiasing.class_prior import class_shares
from fairface_tf.debiasing.correction import LEAST_SHARE, capped
from fairface_tf.debiasing.probe import fit_probe, logits_of
from fairface_tf.fairness.traits import Trait
from fairface_tf.models.projection import components

_MOST_STRENGTH, _EPOCHS_TO_MEMORISE = 1.3, 6
_TEACHER_SHARE = 0.3  # of a labelled face's loss
_OWN_WEIGHT = 0.3  # of each of the label's own traits, beside an embedding of variance 1
_SUREST = 8.0  # the largest gap between two of the teacher's logits


@dataclass(frozen=True)
class Repair:
    """Each array has a row per face and a column per class."""

    targets: np.ndarray  # one-hot; zeros for a face without the label
    prior: np.ndarray  # the class shares that its shortcuts lead one to expect
    teacher: np.ndarray | None  # the repaired describer's logits, were the classes equally common

    def packed(self, epochs: int, tilt: np.ndarray | float = 1.0) -> np.ndarray:
        """The targets of `repair_loss`. `tilt` is how many times as common each class is drawn."""
        shares = class_shares(self.targets)
        offsets = strength(epochs) * np.log(self.prior / shares)
        taught = np.zeros((len(offsets), 1))
        teacher = np.zeros_like(offsets)
        if self.teacher is not None:
            taught = np.where(self.targets.any(axis=1, keepdims=True), _TEACHER_SHARE, 1)
            teacher = self.teacher + np.log(shares * tilt)
        return np.hstack([self.targets, offsets, teacher, taught], dtype=np.float32)

    def weights(self) -> np.ndarray:
        """In place of offsets, for any loss: one for each labelled face, with a mean of one."""
        own = (self.targets * self.prior).sum(axis=1)
        return capped(1 / own[self.targets.any(axis=1)], LEAST_SHARE)


def strength(epochs: int) -> float:
    """The offsets' multiple, for a pretrained network that is tuned for this many epochs.

    One is exactly right for a model that sees a face once. A model that learns its few
    counter-examples by heart needs more, but in a weaker one more would reverse the shortcut.
    """
    return float(np.interp(epochs, (1, _EPOCHS_TO_MEMORISE), (1, _MOST_STRENGTH)))


def repair_of(
    label: Label, tied: Sequence[Trait], own: Sequence[Trait], embedding: np.ndarray | None
) -> Repair:
    """`tied` are its shortcuts and `own` its evidence. Unlabelled faces get a teacher too."""
    targets, known = label.one_hot(), label.codes >= 0
    present = shortcuts.presence(tied, len(targets))
    logits = logits_of(fit_probe(present[known], targets[known]), present)
    prior = bounded(special.softmax(logits, axis=1), class_shares(targets))
    if embedding is None:
        return Repair(targets, prior, None)
    main = components([embedding], np.arange(len(targets)), standardise=False)[0]
    features = np.hstack([main, _OWN_WEIGHT * evidence_of(own, len(targets))])
    head = fit_probe(features[known], targets[known], offsets=np.log(prior[known]))
    teacher = logits_of(head, features)
    return Repair(targets, prior, (teacher - teacher.max(axis=1, keepdims=True)).clip(-_SUREST))


def evidence_of(own: Sequence[Trait], faces: int) -> np.ndarray:
    """(faces, traits)."""
    return np.reshape([shortcuts.standardised(each.scores) for each in own], (-1, faces)).T
