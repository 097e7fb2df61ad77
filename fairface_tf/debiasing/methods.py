"""Each `debias.method`, as a function of what is known about the training faces."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from fairface_tf.data.samplers import balancing_weights
from fairface_tf.data.splits import partition
from fairface_tf.debiasing import hints, weights
from fairface_tf.debiasing.probe import fit_probe, logits_of
from fairface_tf.errors import InputError

FOLDS = 4
_PENALTIES = (1.0, 0.25, 4.0)


@dataclass(frozen=True)
class Clues:
    """A row per training face. Estimates and clusters are never written down."""

    targets: np.ndarray  # one-hot labels
    people: np.ndarray  # rows that share a number stay in one fold
    features: np.ndarray  # principal components of what a head would see
    given: np.ndarray  # group numbers, faces x columns; likewise the next two
    estimated: np.ndarray
    clusters: np.ndarray
    soft_estimates: np.ndarray | None = None
    # False where a prior correction follows, since rare classes are then its job.
    balance_classes: bool = True

    def take(self, rows: np.ndarray) -> "Clues":
        arrays = {name: each[rows] for name, each in vars(self).items() if np.ndim(each)}
        return replace(self, **arrays)

    def folds(self, codes: np.ndarray) -> np.ndarray:
        """A fold for each face, with the cells of the first column of `codes` spread evenly."""
        strata = weights.label_cells(codes, self.targets)[:, 0]
        return partition(strata, self.people, [1 / FOLDS] * FOLDS, seed=0)


def correction_for(method: str, clues: Clues) -> weights.Correction | None:
    """None for a method that does not work from hints."""
    if method == "latent":
        return weights.Correction.by_density(clues.clusters, clues.targets, clues.balance_classes)
    if method == "groups" and not clues.given.shape[1]:
        raise InputError(
            "debias.method=groups needs a column of data.groups that has two or more values "
            "among the training faces. Without one, use auto."
        )
    if method in ("groups", "estimated_groups"):
        return weights.Correction(_hints(clues, method == "groups"), clues.targets)
    return None


def weights_for(method: str, clues: Clues) -> np.ndarray:
    if correction := correction_for(method, clues):
        return correction.for_features(clues.features)
    if method == "balanced_batches":
        return balancing_weights(clues.targets.argmax(axis=1))
    if method == "group_dro":
        return weights.worst_case(clues.given, clues.targets, clues.features)
    return np.ones(len(clues.targets))


def refit(clues: Clues) -> np.ndarray:
    """A last layer balanced over label x group (given, else estimated), as probe coefficients.

    It is the mean of fits that each leave out a fold, at the penalty that did best on those folds.
    """
    given = bool(clues.given.shape[1])
    offsets = np.log(_hints(clues, given))
    fold = clues.folds(clues.given if given else clues.estimated)
    parts = [fold != n for n in np.unique(fold) if (fold != n).any()] or [fold >= 0]

    def cross_fitted(penalty: float) -> tuple[float, np.ndarray]:
        fits, loss = [], 0.0
        for part in parts:
            fits.append(
                fit_probe(clues.features[part], clues.targets[part], None, offsets[part], penalty)
            )
            logits = logits_of(fits[-1], clues.features[~part]) + offsets[~part]
            loss -= (special.log_softmax(logits, axis=1) * clues.targets[~part]).sum()
        return loss, np.mean(fits, axis=0)

    return min(map(cross_fitted, _PENALTIES), key=lambda found: found[0])[1]


def _hints(clues: Clues, given: bool) -> np.ndarray:
    if given or clues.soft_estimates is None:
        found = hints.from_groups(clues.given if given else clues.estimated, clues.targets)
    else:
        found = hints.from_estimates(clues.soft_estimates, clues.targets)
    return found if clues.balance_classes else hints.with_class_boost(found, clues.targets, 1)
