"""`debias.method=auto`: tries the methods as probes, and keeps `none` unless one is better."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fairface_tf.debiasing.hints import class_prior
from fairface_tf.debiasing.methods import Clues, correction_for, refit, weights_for
from fairface_tf.debiasing.probe import fit_probe, logits_of
from fairface_tf.debiasing.weights import cell_shares, label_cells
from fairface_tf.fairness.groupings import MIN_ESTIMATED_CELL

# With this penalty a probe behaves like the default linear head.
_HEAD_PENALTY = 1.5
_STANDARD_ERRORS = 1.5
# Smaller gains are not worth what they cost in plain accuracy.
_LEAST_GAIN, _LEAST_LIFT = 0.02, 0.1


@dataclass(frozen=True)
class _Yardstick:
    """A mean of recall over cells. `shares` is what each face counts for."""

    cell: np.ndarray
    shares: np.ndarray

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


def choose(clues: Clues, frozen: bool = False) -> dict[str, Any]:
    """The method, the reason in words, and each candidate's out-of-fold scores.

    `frozen` says that the features are the very ones that the final head will get.
    """
    known = {"given group": clues.given, "estimated group": clues.estimated}
    basis, codes = next(
        ((name, codes) for name, codes in known.items() if codes.shape[1]),
        ("cluster", clues.clusters[:, :1]),
    )
    cells, fold = label_cells(codes, clues.targets), clues.folds(codes)
    if len(np.unique(fold)) < 2:
        return {"method": "none", "reason": "Kept none: too few people to compare methods on."}
    right = {method: _out_of_fold(method, clues, fold) for method in _candidates(clues, frozen)}
    plain = right["none"]
    # The group column that plain training serves least evenly.
    balanced = min(map(_Yardstick, cells.T, cell_shares(cells).T), key=lambda each: each(plain))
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
    return {
        "method": chosen if better else "none",
        "reason": f"{verdict}. Out of fold, it takes accuracy balanced over label x {basis} from "
        f"{balanced(plain):.1%} to {balanced(right[chosen]):.1%}, and that of the weakest quarter "
        f"of those cells from {weakest(plain):.1%} to {weakest(right[chosen]):.1%}.",
        "candidates": [_summary(method, each, balanced) for method, each in right.items()],
    }


def _candidates(clues: Clues, frozen: bool) -> list[str]:
    given, estimated = clues.given.shape[1], clues.estimated.shape[1]
    allowed = {
        "none": True,
        "groups": given,
        "estimated_groups": estimated,
        "last_layer": given or estimated or clues.balance_classes,
        "group_dro": given and clues.balance_classes,
        "latent": True,
        # Without groups, `last_layer` balances classes, and repeats no face to do it.
        "balanced_batches": (given or estimated) and clues.balance_classes,
    }
    methods = [method for method, possible in allowed.items() if possible]
    # On frozen features a refit is exactly what was measured; on trained ones it is less sure.
    return sorted(methods, key=lambda m: (m != "none", not (frozen and m == "last_layer")))


def _out_of_fold(method: str, clues: Clues, fold: np.ndarray) -> np.ndarray:
    predictions = np.zeros(len(fold), int)
    for number in np.unique(fold):
        known = clues.take(fold != number)
        logits = logits_of(_fitted(method, known), clues.features[fold == number])
        if not clues.balance_classes:
            logits -= np.log(class_prior(known.targets))  # as the prior correction will
        predictions[fold == number] = logits.argmax(axis=1)
    return (predictions == clues.targets.argmax(axis=1)).astype(float)


def _fitted(method: str, clues: Clues) -> np.ndarray:
    if method == "last_layer":
        return refit(clues)
    if correction := correction_for(method, clues):
        # The solution that training on the correction's weights leads to.
        offsets = np.log(correction.hints)
        return fit_probe(clues.features, clues.targets, offsets=offsets, penalty=_HEAD_PENALTY)
    weights = weights_for(method, clues)
    return fit_probe(clues.features, clues.targets, weights, penalty=_HEAD_PENALTY)


def _summary(method: str, right: np.ndarray, balanced: _Yardstick) -> dict[str, Any]:
    large = np.bincount(balanced.cell)[balanced.cell] >= MIN_ESTIMATED_CELL
    return {
        "method": method,
        "balanced_over_cells": balanced(right),
        "worst_cell": min(balanced.by_cell(right)[large].tolist(), default=None),
        "accuracy": float(right.mean()),
    }
