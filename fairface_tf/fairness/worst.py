"""The worst group and the worst cell, chosen by evidence. A cell is one class in one group."""

from collections.abc import Sequence

import numpy as np

from fairface_tf.fairness.groupings import Grouping, everyone
from fairface_tf.fairness.inputs import encode_identities
from fairface_tf.fairness.intervals import Rate, join_rates
from fairface_tf.fairness.outcomes import Outcomes
from fairface_tf.fairness.rates import GroupRates


class Ranking:
    """The accuracy of every group, or with `by_class` the recall of every cell.

    Arrays have a row for all faces, then one per group of each grouping in turn, and one column or
    a column per class. `measured` holds the rates of all faces, then of each grouping.
    """

    def __init__(self, measured: Sequence[GroupRates], by_class: bool) -> None:
        self.measured, self.by_class = measured, by_class
        self.rate = rate = join_rates(map(self.rate_of, measured))
        self.private = np.concatenate([each.private for each in measured])
        self.private = self.private if by_class else np.zeros(rate.total.shape, dtype=bool)
        self.counted = rate.total > 0
        # All faces stand in where no group can be judged, so a class cannot hide in small cells.
        self.counted[0] &= ~rate.judged[1:].any(axis=0)
        self.judged, self.small = self.counted & rate.judged, self.counted & ~rate.judged
        # The chance that any small one's true rate is above its ceiling is at most alpha / 2.
        self.ceiling = rate.estimate(measured[0].alpha / max(self.small.sum(), 1)).high
        self._below_the_rest = self.ceiling < measured[0].accuracy.value[0]
        self.clear = self.small & self._below_the_rest

    def rate_of(self, rates: GroupRates) -> Rate:
        return rates.recall if self.by_class else rates.accuracy[:, None]

    def worst(self) -> tuple[int, int] | None:
        """The row and column of the lowest judged rate, unless a small one is clearly worse."""
        allowed = ~self.private
        allowed[0] &= self.by_class  # All faces together are not a group.
        value = self.rate.value
        lowest = _least(value, self.judged & allowed)
        challengers = self.clear & allowed
        if lowest is not None:
            challengers &= value < value[lowest]
            if self._below_the_rest[lowest]:  # A few wrong faces do not hide a large failure.
                challengers &= self.ceiling < value[lowest]
        return _least(self.ceiling, challengers) or lowest

    def faces(self, row: int, column: int) -> np.ndarray:
        """A mask of the faces in one group or cell."""
        for rates in self.measured:
            if row < rates.tally.groups:
                break
            row -= rates.tally.groups
        among = rates.grouping.codes == row
        return among & (rates.outcomes.labels == column) if self.by_class else among


def worst_cell_recall(
    labels: np.ndarray,
    correct: np.ndarray,
    groups: np.ndarray,
    identities: np.ndarray | None = None,
) -> float | None:
    """The worst cell's recall, as a report chooses it; None if there are too few faces to say.

    Args:
        labels: class numbers, shape (faces,).
        correct: whether each answer was right, shape (faces,).
        groups: group numbers, shape (faces,), or (faces, columns) for several ways to divide them.
        identities: a number per person, shape (faces,), if people or photos repeat.
    """
    labels = np.asarray(labels, dtype=int)
    classes = [str(k) for k in range(labels.max() + 1)]
    outcomes = Outcomes(classes, labels, np.where(correct, labels, -1), positive=None)
    groupings = [everyone(len(labels))]
    for column in np.column_stack([groups]).T:
        values, codes = np.unique(column, return_inverse=True)
        groupings.append(Grouping(("group",), [(str(value),) for value in values], codes))
    people = encode_identities(identities, len(labels))
    ranking = Ranking([GroupRates(outcomes, each, people) for each in groupings], by_class=True)
    return None if (place := ranking.worst()) is None else float(ranking.rate.value[place])


def _least(values: np.ndarray, among: np.ndarray) -> tuple[int, int] | None:
    if not among.any():
        return None
    return divmod(int(np.where(among, values, np.inf).argmin()), values.shape[1])
