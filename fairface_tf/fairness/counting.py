"""Counts faces by group, and measures how much repeated identities weaken the counts."""

from functools import cached_property

import numpy as np

from fairface_tf.fairness.groupings import Grouping
from fairface_tf.fairness.intervals import Rate, divide, t_quantile


class Tally:
    """Sums over the groups of one grouping. Every result has one entry per group.

    A unit is the faces of one person, copies included, within one group.
    """

    def __init__(self, grouping: Grouping, identities: np.ndarray | None) -> None:
        self.codes = grouping.codes
        self.groups = len(grouping.values)
        self.identities = identities
        if identities is not None:
            people = identities.max() + 1
            # Units are numbered group by group, so that a group's sum is over one slice.
            distinct, self._units = np.unique(self.codes * people + identities, return_inverse=True)
            self._unit_groups = (distinct // people).astype(np.int32)
            self._unit_people = (distinct % people).astype(np.int32)
            self._starts = self._unit_groups.searchsorted(np.arange(self.groups))

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.codes, values, self.groups)

    def rate(self, hits: np.ndarray, among: np.ndarray | None = None) -> Rate:
        """The share of `hits` in each group, among all faces or those marked; both are masks."""
        codes = self.codes if self.identities is None else self._units
        cells = self.groups if self.identities is None else len(self._unit_groups)
        counts = np.bincount(codes, hits if among is None else hits & among, cells)
        sizes = np.bincount(codes, among, cells)
        if self.identities is None:
            return Rate(counts.astype(int), sizes.astype(int), np.ones(self.groups))
        count, total = (self._over_units(each).astype(int) for each in (counts, sizes))
        value = np.nan_to_num(divide(count, total))
        residuals = counts - sizes * value[self._unit_groups]
        return Rate(count, total, self._effect(residuals, sizes, count * (1 - value)))

    def squares(self, residuals: np.ndarray) -> np.ndarray:
        """The sum of squared residuals, after adding up those of each person."""
        if self.identities is None:
            return self.total(residuals**2)
        return self._over_units(np.bincount(self._units, residuals) ** 2)

    @cached_property
    def faces_per_person(self) -> np.ndarray:
        """How many faces the person in a typical face has: the largest design effect possible."""
        ones = np.ones(len(self.codes))
        return self.squares(ones) / self.total(ones)

    def pool(self, rate: Rate, members: np.ndarray) -> Rate:
        """One rate over the groups marked in `members`, from theirs. Its shape is (1,)."""
        count, total = rate.count[members].sum(), rate.total[members].sum()
        effect = (rate.total * rate.design_effect)[members].sum() / total
        if self.identities is not None:
            # Someone who is in several of the groups is still one person.
            appearances = np.bincount(self._unit_people[members[self._unit_groups]])
            effect *= (appearances**2).sum() / appearances.sum()
        return Rate(np.array([count]), np.array([total]), np.array([min(effect, total)]))

    def design_effect(self, residuals: np.ndarray) -> np.ndarray:
        """Variance by person over variance by face. One wrong face has a residual of about 1."""
        by_unit = np.bincount(self._units, residuals)
        return self._effect(by_unit, np.bincount(self._units), self.total(residuals**2))

    def _effect(self, residuals: np.ndarray, sizes: np.ndarray, by_face: np.ndarray) -> np.ndarray:
        faces, people = self._over_units(sizes), self._over_units(sizes > 0)
        size = np.fmax(divide(self._over_units(sizes**2), faces), 1)
        by_person = self._over_units(residuals**2) * people / np.maximum(people - 1, 1)
        # A few errors cannot show whether errors go together, so add one imagined person whose
        # faces are all wrong. With no errors at all, each person then counts once.
        ratio = (by_person + size**2) / (by_face + size)
        few_people = (t_quantile(people - 1) / t_quantile(faces - 1)) ** 2
        return np.clip(ratio * few_people, 1, size)

    def _over_units(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self._starts, dtype=float)  # No group is empty.
