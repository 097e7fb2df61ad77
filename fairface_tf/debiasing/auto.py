"""`debias.method=auto`: tries the methods as probes, and keeps `none` unless one is better."""

from dataclasses import dataclass

import numpy as np

from fairface_tf.debiasing.choice import Candidate, Choice
from fairface_tf.debiasing.class_prior import adjustment, class_shares
from fairface_tf.debiasing.evidence import SMALL_CELL, Evidence
from fairface_tf.debiasing.method import Method
from fairface_tf.debiasing.methods import METHODS, NONE, find_method
from fairface_tf.debiasing.probe import logits_of
from fairface_tf.fairness import worst_cell_recall

_STANDARD_ERRORS = 1.5
# Smaller gains are not worth what they cost in plain accuracy.
_LEAST_GAIN, _LEAST_LIFT = 0.02, 0.1


@dataclass(frozen=True)
class _Yardstick:
    """A mean of recall over cells. `shares` is what each face counts for."""

    cell: np.ndarray
    shares: np.ndarray

    @classmethod
    def over(cls, cell: np.ndarray) -> "_Yardstick":
        shares = 1 / (np.bincount(cell)[cell] + SMALL_CELL)
        return cls(cell, shares / shares.sum())

    def __call__(self, right: np.ndarray) -> float:
        return float(right @ self.shares)

    def by_cell(self, values: np.ndarray) -> np.ndarray:
        """For each face, the mean over its cell."""
        return np.bincount(self.cell, values)[self.cell] / np.bincount(self.cell)[self.cell]

    def error(self, changes: np.ndarray) -> float:
        """The standard error of a paired difference."""
        pulls = np.square((changes - self.by_cell(changes)) * self.shares)
        # One more face like the most influential: a few changed answers are not a finding.
        return float(np.sqrt(pulls.sum() + pulls.max()))

    def shows_gain(self, changes: np.ndarray, least: float) -> bool:
        return self(changes) > max(least, _STANDARD_ERRORS * self.error(changes))

    def weakest_quarter(self, right: np.ndarray) -> "_Yardstick":
        recall = self.by_cell(right)
        limit = np.quantile(recall, 1 / 4, weights=self.shares, method="inverted_cdf")
        shares = self.shares * (recall <= limit)
        return _Yardstick(self.cell, shares / shares.sum())


def choose(faces: Evidence, frozen: bool = False) -> Choice:
    """The method, the reason in words, and each candidate's out-of-fold scores.

    `frozen` says that the features are the very ones that the final head will get.
    """
    assert faces.clusters is not None
    if faces.has_given:
        basis, codes = "given group", faces.given
    elif faces.has_estimates:
        basis, codes = "estimated group", faces.estimated
    else:
        basis, codes = "cluster", faces.clusters[:, :1]
    fold = faces.folds(codes)
    if len(np.unique(fold)) < 2:
        return Choice(NONE, "Kept none: too few people to compare methods on.")
    candidates = _candidates(faces, frozen)
    right = {name: _out_of_fold(method, faces, fold) for name, method in candidates.items()}
    plain = right[NONE]
    # The group column that plain training serves least evenly.
    balanced = min(map(_Yardstick.over, faces.cells(codes).T), key=lambda each: each(plain))
    weakest = balanced.weakest_quarter(plain)

    def is_better(method: str) -> bool:
        changes = right[method] - plain
        # Clusters may follow the label itself, and then their weakest cells are merely hard faces.
        lifts = basis != "cluster" and weakest.shows_gain(changes, _LEAST_LIFT)
        return balanced.shows_gain(changes, _LEAST_GAIN) or (
            lifts and not balanced.shows_gain(-changes, 0)
        )

    better = list(filter(is_better, right))
    best = max(better or list(right)[1:], key=lambda method: balanced(right[method]))
    # Of methods that the data cannot tell apart, the earlier one is the more dependable. Without
    # groups the two candidates mend different faults, so there the score decides.
    alike = [m for m in better if not balanced.shows_gain(right[best] - right[m], 0)]
    chosen = alike[0] if alike and basis != "cluster" else best
    verdict = f"Chose {chosen}" if better else f"Kept none, as {chosen} is not clearly better"
    return Choice(
        chosen if better else NONE,
        f"{verdict}. Out of fold, it takes accuracy balanced over label x {basis} from "
        f"{balanced(plain):.1%} to {balanced(right[chosen]):.1%}, and that of the weakest quarter "
        f"of those cells from {weakest(plain):.1%} to {weakest(right[chosen]):.1%}.",
        [_summary(name, each, balanced, faces) for name, each in right.items()],
    )


def _candidates(faces: Evidence, frozen: bool) -> dict[str, Method]:
    """`none` first, then the others from the most dependable."""
    methods = {name: find_method(name) for name in METHODS}
    # On frozen features a refit is exactly what was measured; on trained ones it is less sure.
    order = sorted(methods, key=lambda name: (name != NONE, not (frozen and methods[name].refits)))
    return {name: methods[name] for name in order if methods[name].is_candidate(faces)}


def _out_of_fold(method: Method, faces: Evidence, fold: np.ndarray) -> np.ndarray:
    """1 for each face that the method's probe gets right without having seen its fold."""
    predictions = np.zeros(len(fold), int)
    for number in np.unique(fold):
        known, held = faces.take(fold != number), faces.take(fold == number)
        logits = logits_of(method.last_layer(known), held.features)
        if not faces.balance_classes:
            logits += adjustment(class_shares(known.targets))  # as the prior correction will
        predictions[fold == number] = logits.argmax(axis=1)
    return (predictions == faces.labels).astype(float)


def _summary(method: str, right: np.ndarray, balanced: _Yardstick, faces: Evidence) -> Candidate:
    worst = worst_cell_recall(faces.labels, right > 0, balanced.cell, faces.units)
    return Candidate(method, balanced(right), worst, float(right.mean()))
