"""One trained model's test predictions, and the metrics by which such models are compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairface_tf.errors import InputError
from fairface_tf.fairness.groupings import MIN_RANKED, Grouping, everyone, make_groupings
from fairface_tf.fairness.inputs import Outcomes, encode_identities, encode_outcomes
from fairface_tf.fairness.intervals import divide


@dataclass(frozen=True)
class Trial:
    """A variant trained with one seed. `rows` are ids of the test faces, the same in all trials."""

    variant: str
    seed: int
    rows: np.ndarray
    labels: Any
    predictions: Any
    n_train: int
    groups: Mapping[str, np.ndarray] = field(default_factory=dict)
    identities: Any = None


class Measure(NamedTuple):
    """A metric's value, and how far each test face pulls it: the source of its sampling noise."""

    value: float
    pulls: np.ndarray


class Stack:
    """All trials end to end, so that classes, groups and people have one numbering throughout."""

    def __init__(self, trials: Sequence[Trial], estimated: Sequence[str]) -> None:
        for trial in trials:
            _check(trial, trials[0])
        sizes = [len(trial.rows) for trial in trials]
        self.batches = np.repeat(np.arange(len(trials)), sizes)
        self.outcomes = encode_outcomes(
            _join([trial.labels for trial in trials]), _join([t.predictions for t in trials])
        )
        self.faces, ids = pd.factorize(_join([trial.rows for trial in trials]))
        self.columns = {c: _join([trial.groups[c] for trial in trials]) for c in trials[0].groups}
        self.groupings = make_groupings(self.columns, sum(sizes), estimated, self.batches)
        names = np.full(len(ids), "", dtype=object)
        self.positions = []  # Of each trial's faces in the stack, sorted by face to pair them up.
        for trial, start in zip(trials, np.cumsum([0, *sizes]), strict=False):
            faces = self.faces[start : start + len(trial.rows)]
            self.positions.append(start + np.argsort(faces))
            if trial.identities is not None:
                names[faces] = np.asarray(trial.identities, dtype=object)
        people = encode_identities(names, len(ids))
        self.people = self.faces if people is None else people[self.faces]

    def scorer(self, positions: np.ndarray, afr_weights: tuple[float, float]) -> "Scorer":
        labels, predictions = self.outcomes.labels, self.outcomes.predictions
        return Scorer(
            replace(self.outcomes, labels=labels[positions], predictions=predictions[positions]),
            [replace(each, codes=each.codes[positions]) for each in self.groupings],
            afr_weights,
        )


class Scorer:
    """The metrics of one trial, defined as in FairnessReport. An undefined one is NaN."""

    def __init__(
        self, outcomes: Outcomes, groupings: list[Grouping], afr_weights: tuple[float, float]
    ) -> None:
        self.outcomes, self._groupings, self._afr_weights = outcomes, groupings, afr_weights
        self._whole = everyone(len(outcomes.labels))
        self._undefined = Measure(np.nan, np.zeros(len(outcomes.labels)))

    def accuracy(self) -> Measure:
        return self._accuracy_among(np.ones(len(self.outcomes.labels), dtype=bool))

    def balanced_accuracy(self) -> Measure:
        rates, pulls = self.false_rates(self._whole, None)
        return Measure(1 - rates[0], -pulls)

    def mafr(self) -> Measure:
        if not self._groupings:
            return self._undefined
        rates, pulls = self.false_rates(self._groupings[0], self._afr_weights)
        defined = rates[~np.isnan(rates)]
        return Measure(defined.mean(), pulls / len(defined)) if len(defined) else self._undefined

    def worst_group(self) -> Measure:
        return self._lowest([grouping.codes for grouping in self._groupings])

    def worst_cell(self) -> Measure:
        classes, labels = len(self.outcomes.classes), self.outcomes.labels
        return self._lowest([each.codes * classes + labels for each in self._groupings] or [labels])

    def false_rates(
        self, grouping: Grouping, afr_weights: tuple[float, float] | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each group's AFR, or with None its mean miss rate, and each face's pull on its group."""
        outcomes, groups, classes = self.outcomes, len(grouping.values), len(self.outcomes.classes)
        cells = grouping.codes * classes + outcomes.labels
        sizes = np.bincount(cells, minlength=groups * classes).reshape(groups, classes)
        fnr, fpr = np.array(afr_weights or (1, 0)) / sum(afr_weights or (1, 0))
        # Either rate is a sum over wrong faces of a cost that depends on group and class.
        if outcomes.positive is None:
            others = sizes.sum(axis=1, keepdims=True) - sizes
            miss = divide(fnr, sizes * (sizes > 0).sum(axis=1, keepdims=True))
            alarm = divide(fpr, others * (others > 0).sum(axis=1, keepdims=True))
            costs = miss.flat[cells] + np.nan_to_num(alarm[grouping.codes, outcomes.predictions])
            defined = ((sizes > 0).sum(axis=1) > 0) & ((others > 0).any(axis=1) | (fpr == 0))
        else:
            shares = np.where(np.arange(2) == outcomes.positive, fnr, fpr)
            shares = np.full(2, 0.5) if afr_weights is None else shares
            costs = divide(shares, sizes).flat[cells]
            defined = (sizes[:, shares > 0] > 0).all(axis=1)
        costs = costs * ~outcomes.correct * defined[grouping.codes]
        expected = np.bincount(cells, costs)[cells] / sizes.flat[cells]
        rates = np.where(defined, np.bincount(grouping.codes, costs, groups), np.nan)
        return rates, costs - expected

    def _accuracy_among(self, among: np.ndarray) -> Measure:
        correct = self.outcomes.correct
        value = correct[among].mean()
        return Measure(value, among * (correct - value) / among.sum())

    def _lowest(self, divisions: list[np.ndarray]) -> Measure:
        found = []
        for codes in divisions:
            sizes = np.bincount(codes)
            rates = divide(np.bincount(codes, self.outcomes.correct), sizes * (sizes >= MIN_RANKED))
            if not np.isnan(rates).all():
                found.append(self._accuracy_among(codes == np.nanargmin(rates)))
        return min(found, key=lambda each: each.value, default=self._undefined)


def _join(columns: list[Any]) -> np.ndarray:
    arrays = [np.asarray(c, dtype=object if isinstance(c, list) else None) for c in columns]
    return np.concatenate(arrays)


def _check(trial: Trial, first: Trial) -> None:
    name = f"Variant '{trial.variant}', seed {trial.seed},"
    columns = [trial.labels, trial.predictions, *trial.groups.values()]
    columns += [] if trial.identities is None else [trial.identities]
    if len(trial.rows) == 0 or any(len(column) != len(trial.rows) for column in columns):
        raise InputError(f"{name} needs a label, prediction and group for each of its test rows.")
    if len(pd.unique(np.asarray(trial.rows))) < len(trial.rows):
        raise InputError(f"{name} tests a row more than once.")
    if trial.groups.keys() != first.groups.keys():
        raise InputError(f"{name} has other group columns than variant '{first.variant}'.")
    if trial.n_train < 1:
        raise InputError(f"{name} has no training faces.")
