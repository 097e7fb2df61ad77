"""The error rates of every group in one grouping, with their intervals."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fairface_tf.fairness.counting import Tally
from fairface_tf.fairness.inputs import Outcomes
from fairface_tf.fairness.intervals import Estimate, Rate, divide, weighted_mean


class GroupRates:
    """Arrays with a row per group. `recall`, `false_alarms` and `selected` have a column per class,
    taken against the rest. `counted` holds plain fractions and `averaged` means of fractions."""

    def __init__(self, outcomes: Outcomes, tally: Tally, afr_weights: tuple[float, float]) -> None:
        self._outcomes, self._tally = outcomes, tally
        labels, predictions, correct = outcomes.labels, outcomes.predictions, outcomes.correct
        classes = range(len(outcomes.classes))
        self._all = np.ones(len(labels), dtype=bool)
        self.accuracy = tally.rate(correct, self._all)
        self.recall = _stack(tally.rate(correct, labels == k) for k in classes)
        self.false_alarms = _stack(tally.rate(predictions == k, labels != k) for k in classes)
        self.selected = _stack(tally.rate(predictions == k, self._all) for k in classes)
        self.counted = {"accuracy": self.accuracy}
        self.averaged: dict[str, Estimate] = {}
        if outcomes.positive is None:
            self._add_multi_class(afr_weights)
        else:
            self._add_binary(outcomes.positive, afr_weights)

    def mafr(self) -> Estimate:
        """The mean AFR of the groups that have one."""
        afr = self.averaged["afr"]
        defined = ~np.isnan(afr.value)
        stretch = 1.0
        if (identities := self._tally.identities) is not None:
            # A person with faces in several groups ties those groups' errors together.
            residuals = self._residuals(self._afr_weights * defined[:, None])
            if (apart := self._tally.squares(residuals).sum()) > 0:
                stretch = max(1, np.sqrt((np.bincount(identities, residuals) ** 2).sum() / apart))
        return weighted_mean(afr, defined.astype(float), stretch)

    def _add_binary(self, positive: int, afr_weights: tuple[float, float]) -> None:
        self.counted["fpr"] = self.false_alarms[:, positive]
        self.counted["fnr"] = self.recall[:, positive].complement()
        self.counted["selection_rate"] = self.selected[:, positive]
        even = np.ones(self.recall.total.shape)
        self._afr_weights = even * (afr_weights if positive == 0 else afr_weights[::-1])
        self.averaged["balanced_accuracy"] = self._mean_recall(even)
        self.averaged["afr"] = self._mean_recall(self._afr_weights).complement()

    def _add_multi_class(self, afr_weights: tuple[float, float]) -> None:
        self._afr_weights = (self.recall.total > 0).astype(float)
        balanced = self._mean_recall(self._afr_weights)
        # Every error is one class's false alarm, so together they cluster as errors do.
        effect = np.maximum(self.false_alarms.design_effect, self.accuracy.design_effect[:, None])
        alarms = replace(self.false_alarms, design_effect=effect)
        fpr = weighted_mean(alarms.estimate(), (alarms.total > 0).astype(float))
        fnr = balanced.complement()
        # For the same reason FNR and FPR move together: average their ends, not their variances.
        shares = np.array(afr_weights) / sum(afr_weights)
        afr = sum(w * np.array(part) for w, part in zip(shares, (fnr, fpr), strict=True) if w)
        self.averaged |= {"balanced_accuracy": balanced, "fpr": fpr, "fnr": fnr}
        self.averaged["afr"] = Estimate(*np.asarray(afr))

    def _mean_recall(self, weights: np.ndarray) -> Estimate:
        recall = self.recall
        if self._tally.identities is not None:
            # One person's faces may fall in different classes, which no single recall can see.
            per_face = np.nan_to_num(divide(weights, recall.total))
            typical = divide((per_face**2 * recall.total).sum(1), (per_face * recall.total).sum(1))
            residuals = self._residuals(np.nan_to_num(divide(weights, typical[:, None])))
            effect = self._tally.design_effect(residuals, self._all)
            recall = replace(recall, design_effect=effect[:, None])
        return weighted_mean(recall.estimate(), weights)

    def _residuals(self, weights: np.ndarray) -> np.ndarray:
        """Each face's pull on its group's weighted sum of recalls."""
        cells = self._tally.codes, self._outcomes.labels
        pull = divide(weights, self.recall.total)[cells]
        return pull * (self._outcomes.correct - self.recall.value[cells])


def _stack(rates: Iterable[Rate]) -> Rate:
    parts = [(rate.count, rate.total, rate.design_effect) for rate in rates]
    return Rate(*(np.stack(part, axis=1) for part in zip(*parts, strict=True)))
