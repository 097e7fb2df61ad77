"""The error rates of every group in one grouping, with their intervals."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fairface_tf.fairness.counting import Tally
from fairface_tf.fairness.groupings import Grouping
from fairface_tf.fairness.intervals import ALPHA, Estimate, Rate, divide, join_rates, weighted_mean
from fairface_tf.fairness.outcomes import Outcomes


class Term(NamedTuple):
    """A weighted mean of rates, and its share of an AFR."""

    share: float
    rate: Rate
    weights: np.ndarray


class GroupRates:
    """Arrays with a row per group, each worked out when first needed.

    `recall` and `false_alarms` have a column per class, taken against the rest. A face without an
    answer is a miss of its class and a false alarm of every other: no answer could be worse.
    `private` marks the cells of `recall` that may not be named. `alpha` is the chance of a false
    alarm that verdicts on these rates may take.
    """

    def __init__(
        self,
        outcomes: Outcomes,
        grouping: Grouping,
        identities: np.ndarray | None = None,
        afr_weights: tuple[float, float] = (1.0, 1.0),
        private: np.ndarray | None = None,
        alpha: float = ALPHA,
    ) -> None:
        self.outcomes, self.grouping, self.afr_weights = outcomes, grouping, afr_weights
        self.tally, self.alpha = Tally(grouping, identities), alpha
        self._classes = range(len(outcomes.classes))
        shape = self.tally.groups, len(self._classes)
        self.private = np.zeros(shape, dtype=bool) if private is None else private
        self._selected: dict[int, Rate] = {}

    @cached_property
    def accuracy(self) -> Rate:
        return self.tally.rate(self.outcomes.correct)

    @cached_property
    def recall(self) -> Rate:
        correct, labels = self.outcomes.correct, self.outcomes.labels
        return self._by_class((correct, labels == k) for k in self._classes)

    @cached_property
    def false_alarms(self) -> Rate:
        labels, said = self.outcomes.labels, self.outcomes.predictions
        if len(self._classes) == 2:
            return self.recall[:, ::-1].complement()
        unanswered = self.outcomes.unanswered
        return self._by_class(((said == k) | unanswered, labels != k) for k in self._classes)

    def selected(self, k: int) -> Rate:
        """How often the answer is class k."""
        if k not in self._selected:
            self._selected[k] = self.tally.rate(self.outcomes.predictions == k)
        return self._selected[k]

    @cached_property
    def counted(self) -> dict[str, Rate]:
        """The figures that are plain fractions."""
        if (positive := self.outcomes.positive) is None:
            return {"accuracy": self.accuracy}
        return {
            "accuracy": self.accuracy,
            "fpr": self.false_alarms[:, positive],
            "fnr": self.recall[:, positive].complement(),
            "precision": self.precision(positive),
            "selection_rate": self.selected(positive),
        }

    def precision(self, k: int) -> Rate:
        """How often the answer is right when it is class k."""
        return self.tally.rate(self.outcomes.correct, self.outcomes.predictions == k)

    @cached_property
    def balanced_accuracy(self) -> Estimate:
        return _blend([self._mean_miss]).complement()

    @cached_property
    def afr(self) -> Estimate:
        return _blend(self._afr_terms)

    @property
    def averaged(self) -> dict[str, Estimate]:
        """The figures that are means of fractions."""
        figures = {"balanced_accuracy": self.balanced_accuracy, "afr": self.afr}
        if self.outcomes.positive is None:
            figures["fnr"] = self.balanced_accuracy.complement()
            figures["fpr"] = _blend([self._afr_terms[1]._replace(share=1)])
        return figures

    def mafr(self, among: np.ndarray | None = None) -> Estimate:
        """The mean AFR of the groups that have one: of all, or of those marked in `among`."""
        defined = ~np.isnan(self.afr.value)
        return self._mean_over_groups(defined if among is None else defined & among)

    def least_mafr(self) -> Estimate:
        """The mean AFR of every group, were the classes that a group lacks always right."""
        return self._mean_over_groups(np.ones(self.tally.groups, dtype=bool))

    def balanced_costs(self) -> tuple[np.ndarray, np.ndarray]:
        """Per face: what it takes from its group's balanced accuracy, and what a miss would."""
        return self._costs([self._mean_miss], self.balanced_accuracy)

    def afr_costs(self) -> tuple[np.ndarray, np.ndarray]:
        """Per face: what it adds to its group's AFR, and what a miss would."""
        return self._costs(self._afr_terms, self.afr)

    @cached_property
    def _mean_miss(self) -> Term:
        # Of two classes both are needed; of more, those that the group has.
        weights = ((self.recall.total > 0) | (self.outcomes.positive is not None)).astype(float)
        return Term(1, self._misses(weights), weights)

    @cached_property
    def _afr_terms(self) -> list[Term]:
        fnr, fpr = np.array(self.afr_weights) / sum(self.afr_weights)
        if (positive := self.outcomes.positive) is not None:
            if fnr == fpr:
                return [self._mean_miss]
            weights = self._mean_miss.weights * ((fnr, fpr) if positive == 0 else (fpr, fnr))
            return [Term(1, self._misses(weights), weights)]
        # Every error is one class's false alarm, so a person's go together as their errors do.
        effect = np.maximum(self.false_alarms.design_effect, self.accuracy.design_effect[:, None])
        alarms = replace(self.false_alarms, design_effect=effect)
        return [self._mean_miss._replace(share=fnr), Term(fpr, alarms, 1.0 * (alarms.total > 0))]

    def _mean_over_groups(self, groups: np.ndarray) -> Estimate:
        effect, counted = 1.0, groups[:, None]
        if (identities := self.tally.identities) is not None:
            # A person with faces in several groups ties those groups' errors together.
            residuals = self._residuals(self._afr_terms[0].weights * counted)
            if (apart := self.tally.squares(residuals).sum()) > 0:
                effect = max(1, (np.bincount(identities, residuals) ** 2).sum() / apart)
        terms = []
        for share, rate, weights in self._afr_terms:
            effects = np.broadcast_to(effect * rate.design_effect, weights.shape)
            cells = Rate(rate.count.ravel(), rate.total.ravel(), effects.ravel())
            weights = np.nan_to_num(_fractions(weights)) * (counted & (rate.total > 0))
            measured = weights.sum() / max(groups.sum(), 1)
            terms.append(Term(share * measured, cells, weights.ravel()))
        return _blend(terms)

    def _costs(self, terms: list[Term], mean: Estimate) -> tuple[np.ndarray, np.ndarray]:
        outcomes, codes = self.outcomes, self.tally.codes
        miss, *alarms = (
            np.nan_to_num(divide(share * _fractions(weights), rate.total))
            * ~np.isnan(mean.value)[:, None]
            for share, rate, weights in terms
        )
        costs = stakes = miss[codes, outcomes.labels]
        for alarm in alarms:
            every_other = alarm.sum(axis=1)[codes] - alarm[codes, outcomes.labels]
            costs = costs + np.where(
                outcomes.unanswered, every_other, alarm[codes, outcomes.predictions]
            )
        return costs * ~outcomes.correct, stakes

    def _by_class(self, masks: Iterable[tuple[np.ndarray, np.ndarray]]) -> Rate:
        return join_rates((self.tally.rate(*each)[:, None] for each in masks), axis=1)

    def _misses(self, weights: np.ndarray) -> Rate:
        """Each class's miss rate, with the design effect of their weighted mean."""
        misses = self.recall.complement()
        if self.tally.identities is None:
            return misses
        # One person's faces may fall in different classes, which no single recall can see.
        per_face = np.nan_to_num(divide(weights, misses.total))
        typical = divide((per_face**2 * misses.total).sum(1), (per_face * misses.total).sum(1))
        residuals = self._residuals(np.nan_to_num(divide(weights, typical[:, None])))
        effect = self.tally.design_effect(residuals)
        return replace(misses, design_effect=effect[:, None])

    def _residuals(self, weights: np.ndarray) -> np.ndarray:
        """Each face's pull on its group's weighted sum of recalls."""
        cells = self.tally.codes * len(self._classes) + self.outcomes.labels
        pull = divide(weights, self.recall.total).take(cells)
        return pull * (self.outcomes.correct - self.recall.value.take(cells))


def _fractions(weights: np.ndarray) -> np.ndarray:
    return divide(weights, weights.sum(axis=1, keepdims=True))


def _blend(terms: list[Term]) -> Estimate:
    """The terms count the same errors and so move together: their ends add, not their variances."""
    parts = [t.share * np.array(weighted_mean(t.rate, t.weights)) for t in terms if t.share]
    return Estimate(*np.sum(parts or [np.full(3, np.nan)], axis=0))
