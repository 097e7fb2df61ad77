"""Counts faces by group, and measures how much repeated identities weaken the counts."""

from functools import cached_property

import numpy as np
import pandas as pd

from fairface_tf.fairness.groupings import Grouping
from fairface_tf.fairness.intervals import Rate, divide, t_quantile


class Tally:
    """Sums over the groups of one grouping. Every result has one entry per group."""

    def __init__(self, grouping: Grouping, identities: np.ndarray | None) -> None:
        self.codes = grouping.codes
        self.groups = len(grouping.values)
        self.identities = identities
        if identities is not None:
            # A cluster is the faces of one person within one group.
            self._clusters, keys = pd.factorize(identities * self.groups + self.codes)
            self._cluster_groups = keys % self.groups

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.codes, values, self.groups)

    def rate(self, hits: np.ndarray, among: np.ndarray) -> Rate:
        codes = self.codes if self.identities is None else self._clusters
        cells = self.groups if self.identities is None else len(self._cluster_groups)
        counts, sizes = (
            np.bincount(codes[mask], minlength=cells) for mask in (hits & among, among)
        )
        if self.identities is None:
            return Rate(counts, sizes, np.ones(self.groups))
        count, total = (self._over_clusters(each).astype(int) for each in (counts, sizes))
        value = np.nan_to_num(divide(count, total))
        residuals = counts - sizes * value[self._cluster_groups]
        return Rate(count, total, self._effect(residuals, sizes, count * (1 - value)))

    def squares(self, residuals: np.ndarray) -> np.ndarray:
        """The sum of squared residuals, after adding up those of each person."""
        if self.identities is None:
            return self.total(residuals**2)
        return self._over_clusters(np.bincount(self._clusters, residuals) ** 2)

    @cached_property
    def faces_per_person(self) -> np.ndarray:
        """How many faces the person in a typical face has: the largest design effect possible."""
        ones = np.ones(len(self.codes))
        return self.squares(ones) / self.total(ones)

    def design_effect(self, residuals: np.ndarray) -> np.ndarray:
        """Variance by person over variance by face. One wrong face has a residual of about 1."""
        by_cluster = np.bincount(self._clusters, residuals)
        return self._effect(by_cluster, np.bincount(self._clusters), self.total(residuals**2))

    def _effect(self, residuals: np.ndarray, sizes: np.ndarray, by_face: np.ndarray) -> np.ndarray:
        faces, people = self._over_clusters(sizes), self._over_clusters(sizes > 0)
        size = np.fmax(divide(self._over_clusters(sizes**2), faces), 1)
        by_person = self._over_clusters(residuals**2) * people / np.maximum(people - 1, 1)
        # A few errors cannot show whether errors cluster, so add one imagined person whose faces
        # are all wrong. With no errors at all, each person then counts once.
        ratio = (by_person + size**2) / (by_face + size)
        few_people = (t_quantile(people - 1) / t_quantile(faces - 1)) ** 2
        return np.clip(ratio * few_people, 1, size)

    def _over_clusters(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._cluster_groups, values, self.groups)
