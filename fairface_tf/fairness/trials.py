"""One trained model's test predictions, and the metrics by which such models are compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairface_tf.errors import InputError
from fairface_tf.fairness.groupings import Grouper, Grouping, everyone
from fairface_tf.fairness.inputs import check_same_index, encode_identities
from fairface_tf.fairness.outcomes import Outcomes, encode_outcomes
from fairface_tf.fairness.rates import GroupRates
from fairface_tf.fairness.worst import Ranking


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
    """A metric's value; per test face, how far it pulls the value and what its answer is worth."""

    value: float
    pulls: np.ndarray
    stakes: np.ndarray


class Stack:
    """All trials end to end, so that classes, groups and people have one numbering throughout."""

    def __init__(self, trials: Sequence[Trial], estimated: Sequence[str], positive: Any) -> None:
        for trial in trials:
            _check(trial, trials[0])
        sizes = [len(trial.rows) for trial in trials]
        labels, predictions = (
            _join([t.labels for t in trials]),
            _join([t.predictions for t in trials]),
        )
        self.outcomes, labelled = encode_outcomes(labels, predictions, positive=positive)
        if not labelled.all():
            raise InputError("Some test faces have no label. Leave them out of every trial.")
        self.faces, ids = pd.factorize(_join([trial.rows for trial in trials]))
        names = np.full(len(ids), "", dtype=object)
        self.positions = []  # Of each trial's faces in the stack, sorted by face to pair them up.
        for trial, start in zip(trials, np.cumsum([0, *sizes]), strict=False):
            faces = self.faces[start : start + len(trial.rows)]
            self.positions.append(start + np.argsort(faces))
            if trial.identities is not None:
                names[faces] = np.asarray(trial.identities, dtype=object)
        people = encode_identities(names, len(ids))
        self.people = self.faces if people is None else people[self.faces]
        self._repeats = people is not None
        columns = {c: _join([trial.groups[c] for trial in trials]) for c in trials[0].groups}
        batches = np.repeat(np.arange(len(trials)), sizes)
        self.grouper = Grouper(columns, sum(sizes), estimated, self.people, batches)
        self.groupings = self.grouper.groupings()

    def scorer(self, positions: np.ndarray, afr_weights: tuple[float, float]) -> "Scorer":
        groupings = [among(each, positions)[0] for each in self.groupings]
        people = self.people[positions] if self._repeats else None
        return Scorer(self.outcomes.take(positions), groupings, people, afr_weights)


class Scorer:
    """The metrics of one trial, from the same rates as a FairnessReport. Undefined is NaN."""

    def __init__(
        self,
        outcomes: Outcomes,
        groupings: list[Grouping],
        people: np.ndarray | None,
        afr_weights: tuple[float, float],
    ) -> None:
        self.outcomes, faces = outcomes, len(outcomes.labels)
        self._whole = GroupRates(outcomes, everyone(faces))
        # People decide only which groups can be judged, so the other metrics go without them.
        self._first = GroupRates(outcomes, groupings[0], None, afr_weights) if groupings else None
        self._measured = [self._whole, *(GroupRates(outcomes, each, people) for each in groupings)]
        if people is not None:
            self._measured[0] = GroupRates(outcomes, everyone(faces), people)
        self._undefined = Measure(np.nan, np.zeros(faces), np.zeros(faces))

    def accuracy(self) -> Measure:
        return self._accuracy_among(np.ones(len(self.outcomes.labels), dtype=bool))

    def balanced_accuracy(self) -> Measure:
        pulls, stakes = self._pulls(self._whole, *self._whole.balanced_costs())
        return Measure(self._whole.balanced_accuracy.value[0], -pulls, stakes)

    def mafr(self) -> Measure:
        if self._first is None or np.isnan(afr := self._first.afr.value).all():
            return self._undefined
        defined = afr[~np.isnan(afr)]
        pulls, stakes = self._pulls(self._first, *self._first.afr_costs())
        return Measure(defined.mean(), pulls / len(defined), stakes / len(defined))

    def worst_group(self) -> Measure:
        return self._worst(Ranking(self._measured, by_class=False))

    def worst_cell(self) -> Measure:
        return self._worst(Ranking(self._measured, by_class=True))

    def _pulls(
        self, rates: GroupRates, costs: np.ndarray, stakes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        cells = rates.grouping.codes * len(self.outcomes.classes) + self.outcomes.labels
        return costs - np.bincount(cells, costs)[cells] / np.bincount(cells)[cells], stakes

    def _accuracy_among(self, chosen: np.ndarray) -> Measure:
        correct, stakes = self.outcomes.correct, chosen / chosen.sum()
        value = correct[chosen].mean()
        return Measure(value, stakes * (correct - value), stakes)

    def _worst(self, ranking: Ranking) -> Measure:
        place = ranking.worst()
        return self._undefined if place is None else self._accuracy_among(ranking.faces(*place))


def among(grouping: Grouping, positions: np.ndarray) -> tuple[Grouping, np.ndarray]:
    """The grouping of some faces only, and the places that its groups had in the whole."""
    codes = grouping.codes[positions]
    present = np.bincount(codes) > 0
    kept = np.flatnonzero(present)
    values = [grouping.values[cell] for cell in kept]
    return replace(grouping, values=values, codes=(np.cumsum(present) - 1)[codes]), kept


def _join(columns: list[Any]) -> np.ndarray:
    arrays = [np.asarray(c, dtype=object if isinstance(c, list) else None) for c in columns]
    # NumPy would turn the numbers of one trial into text to match another's, NaN included.
    alike = len({each.dtype.kind for each in arrays}) == 1
    return np.concatenate(arrays, dtype=None if alike else object)


def _check(trial: Trial, first: Trial) -> None:
    name = f"Variant '{trial.variant}', seed {trial.seed},"
    columns = [trial.labels, trial.predictions, *(trial.groups[c] for c in trial.groups)]
    columns += [] if trial.identities is None else [trial.identities]
    if len(trial.rows) == 0 or any(len(column) != len(trial.rows) for column in columns):
        raise InputError(f"{name} needs a label, prediction and group for each of its test rows.")
    given = {"rows": trial.rows, "labels": trial.labels, "predictions": trial.predictions}
    check_same_index(given | {"identities": trial.identities} | dict(trial.groups.items()))
    if len(pd.unique(np.asarray(trial.rows))) < len(trial.rows):
        raise InputError(f"{name} tests a row more than once.")
    if set(trial.groups) != set(first.groups):
        raise InputError(f"{name} has other group columns than variant '{first.variant}'.")
    if trial.n_train < 1:
        raise InputError(f"{name} has no training faces.")
