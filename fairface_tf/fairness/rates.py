"""The error rates of every group in one grouping, with their intervals."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fairface_tf.fairness.counting import Tally
from fairface_tf.fairness.inputs import Outcomes
from fairface_tf.fairness.intervals import Estimate, Rate, divide, weighted_mean


class Term(NamedTuple):
    """A weighted mean of rates, and its share of an AFR."""

    share: float
    rate: Rate
    weights: np.ndarray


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
        self.averaged["afr"] = _blend(self._afr_terms)

    def mafr(self) -> Estimate:
        """The mean AFR of the groups that have one."""
        defined = ~np.isnan(self.averaged["afr"].value)[:, None]
        effect = 1.0
        if (identities := self._tally.identities) is not None:
            # A person with faces in several groups ties those groups' errors together.
            residuals = self._residuals(self._afr_terms[0].weights * defined)
            if (apart := self._tally.squares(residuals).sum()) > 0:
                effect = max(1, (np.bincount(identities, residuals) ** 2).sum() / apart)
        terms = []
        for share, rate, weights in self._afr_terms:
            effects = np.broadcast_to(effect * rate.design_effect, weights.shape)
            cells = Rate(rate.count.ravel(), rate.total.ravel(), effects.ravel())
            weights = np.where(defined, divide(weights, weights.sum(axis=1, keepdims=True)), 0)
            terms.append(Term(share, cells, weights.ravel()))
        return _blend(terms)

    def _add_binary(self, positive: int, afr_weights: tuple[float, float]) -> None:
        self.counted["fpr"] = self.false_alarms[:, positive]
        self.counted["fnr"] = self.recall[:, positive].complement()
        self.counted["selection_rate"] = self.selected[:, positive]
        even = np.ones(self.recall.total.shape)
        self.averaged["balanced_accuracy"] = weighted_mean(self._misses(even), even).complement()
        weights = even * (afr_weights if positive == 0 else afr_weights[::-1])
        self._afr_terms = [Term(1, self._misses(weights), weights)]

    def _add_multi_class(self, afr_weights: tuple[float, float]) -> None:
        present = (self.recall.total > 0).astype(float)
        # Every error is one class's false alarm, so together they cluster as errors do.
        effect = np.maximum(self.false_alarms.design_effect, self.accuracy.design_effect[:, None])
        alarms = replace(self.false_alarms, design_effect=effect)
        fnr_share, fpr_share = np.array(afr_weights) / sum(afr_weights)
        self._afr_terms = [
            Term(fnr_share, self._misses(present), present),
            Term(fpr_share, alarms, (alarms.total > 0).astype(float)),
        ]
        for name, term in zip(("fnr", "fpr"), self._afr_terms, strict=True):
            self.averaged[name] = weighted_mean(term.rate, term.weights)
        self.averaged["balanced_accuracy"] = self.averaged["fnr"].complement()

    def _misses(self, weights: np.ndarray) -> Rate:
        """Each class's miss rate, with the design effect of their weighted mean."""
        misses = self.recall.complement()
        if self._tally.identities is None:
            return misses
        # One person's faces may fall in different classes, which no single recall can see.
        per_face = np.nan_to_num(divide(weights, misses.total))
        typical = divide((per_face**2 * misses.total).sum(1), (per_face * misses.total).sum(1))
        residuals = self._residuals(np.nan_to_num(divide(weights, typical[:, None])))
        effect = self._tally.design_effect(residuals)
        return replace(misses, design_effect=effect[:, None])

    def _residuals(self, weights: np.ndarray) -> np.ndarray:
        """Each face's pull on its group's weighted sum of recalls."""
        cells = self._tally.codes, self._outcomes.labels
        pull = divide(weights, self.recall.total)[cells]
        return pull * (self._outcomes.correct - self.recall.value[cells])


def _blend(terms: list[Term]) -> Estimate:
    """The terms count the same errors and so move together: their ends add, not their variances."""
    parts = [t.share * np.array(weighted_mean(t.rate, t.weights)) for t in terms if t.share]
    return Estimate(*np.sum(parts, axis=0))


def _stack(rates: Iterable[Rate]) -> Rate:
    parts = [(rate.count, rate.total, rate.design_effect) for rate in rates]
    return Rate(*(np.stack(part, axis=1) for part in zip(*parts, strict=True)))
