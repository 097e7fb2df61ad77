"""What needs scores rather than decisions: AUC, ROC curves and calibration."""

from typing import Literal

import numpy as np

from fairface_tf.fairness.counting import Tally
from fairface_tf.fairness.intervals import Estimate, clopper_pearson, divide
from fairface_tf.fairness.outcomes import Outcomes

CALIBRATION_BINS = 10
ROC_GRID = np.linspace(0, 1, 201) ** 2  # Dense at low false-positive rates, where curves bend.


class Scores:
    """Sorts each class's scores once, for all groupings. Several classes are each set against the
    rest and averaged where defined."""

    def __init__(self, outcomes: Outcomes, scores: np.ndarray) -> None:
        self._outcomes, self._scores = outcomes, scores
        columns = [(outcomes.positive, scores)] if scores.ndim == 1 else enumerate(scores.T)
        self._ranked = []
        for k, column in columns:
            # A face without a score is ranked as wrongly as it can be.
            worst = np.where(outcomes.labels == k, -np.inf, np.inf)
            column = np.where(np.isnan(column), worst, column)
            order = np.argsort(column).astype(np.int32)
            self._ranked.append((order, column[order], outcomes.labels[order] == k))

    def auc_and_roc(self, tally: Tally) -> tuple[Estimate, np.ndarray]:
        """AUC per group, and each group's true-positive rates along ROC_GRID."""
        per_class = [_one_against_rest(tally, *ranked) for ranked in self._ranked]
        aucs = np.stack([auc for auc, _ in per_class], axis=-1)
        classes = (~np.isnan(aucs[0])).sum(axis=1)
        # The classes are judged on the same faces, so the ends are averaged, not the variances.
        ends = divide(np.nansum(aucs, axis=-1), classes)
        curves = divide(np.sum([curve for _, curve in per_class], axis=0), classes[:, None])
        return Estimate(*ends), curves

    def calibration_error(self, tally: Tally) -> np.ndarray:
        """Expected calibration error of each group's scored faces; only for probabilities."""
        scores, labels = self._scores, self._outcomes.labels
        if ((scores < 0) | (scores > 1)).any():
            return np.full(tally.groups, np.nan)
        if scores.ndim == 1:
            claimed, happened = scores, labels == self._outcomes.positive
        else:
            claimed, happened = scores.max(axis=1), labels == scores.argmax(axis=1)
        scored = ~np.isnan(claimed)
        bins = np.searchsorted(np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1], claimed)
        excess = np.bincount(
            tally.codes * CALIBRATION_BINS + bins,
            np.where(scored, claimed - happened, 0),
            tally.groups * CALIBRATION_BINS,
        )
        return divide(np.abs(excess).reshape(tally.groups, -1).sum(axis=1), tally.total(scored))


def _one_against_rest(
    tally: Tally, order: np.ndarray, scores: np.ndarray, is_positive: np.ndarray
) -> tuple[Estimate, np.ndarray]:
    auc, rarer = np.full(tally.groups, np.nan), np.full(tally.groups, np.nan)
    curves = np.zeros((tally.groups, len(ROC_GRID)))
    pulls = np.zeros(len(order))
    by_group = np.argsort(tally.codes.astype(np.int16)[order], kind="stable")
    for group, rows in enumerate(np.split(by_group, np.cumsum(np.bincount(tally.codes))[:-1])):
        chosen = is_positive[rows]
        positives, negatives = rows[chosen], rows[~chosen]
        if len(positives) == 0 or len(negatives) == 0:
            continue
        high, low = scores[positives], scores[negatives]
        wins = _share_below(low, high)
        auc[group], rarer[group] = wins.mean(), min(len(high), len(low))
        pulls[order[positives]] = (wins - auc[group]) / len(high)
        pulls[order[negatives]] = (1 - _share_below(high, low) - auc[group]) / len(low)
        curves[group] = _roc(high, low)
    # DeLong's variance becomes an effective number of faces. One imagined, wholly misranked person
    # keeps the interval from collapsing where a small group happens to be ranked perfectly.
    imagined = np.minimum(tally.faces_per_person / rarer, 1)
    size = (auc * (1 - auc) + imagined) / (tally.squares(pulls) + imagined**2)
    return clopper_pearson(auc, size), curves


def _share_below(ranked: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each value, the share of `ranked` under it. A tie counts as half."""
    below = np.searchsorted(ranked, values, "left") + np.searchsorted(ranked, values, "right")
    return below / (2 * len(ranked))


def _roc(positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    """The curve's height along ROC_GRID. It runs straight through tied scores."""
    passed = ROC_GRID * len(negatives)
    cuts = negatives[::-1][np.minimum(passed.astype(int), len(negatives) - 1)]

    def above(ranked: np.ndarray, side: Literal["left", "right"]) -> np.ndarray:
        return len(ranked) - ranked.searchsorted(cuts, side)

    before, after = above(negatives, "right"), above(negatives, "left")
    through = (passed - before) / (after - before)
    found = (1 - through) * above(positives, "right") + through * above(positives, "left")
    return found / len(positives)
