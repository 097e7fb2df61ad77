"""Counts faces by group, and measures how much repeated identities weaken the counts."""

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
        count, total = self.total(hits & among).astype(int), self.total(among).astype(int)
        if self.identities is None:
            return Rate(count, total, np.ones(self.groups))
        residuals = among * (hits - np.nan_to_num(divide(count, total))[self.codes])
        return Rate(count, total, self.design_effect(residuals, among))

    def squares(self, residuals: np.ndarray) -> np.ndarray:
        """The sum of squared residuals, after adding up those of each person."""
        if self.identities is None:
            return self.total(residuals**2)
        return self._over_clusters(np.bincount(self._clusters, residuals) ** 2)

    def faces_per_person(self, among: np.ndarray) -> np.ndarray:
        """How many faces the person in a typical face has: the largest design effect possible."""
        return np.fmax(divide(self.squares(among), self.total(among)), 1)

    def design_effect(self, residuals: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Variance by person over variance by face. One wrong face has a residual of about 1."""
        if self.identities is None:
            return np.ones(self.groups)
        size = self.faces_per_person(among)
        people = self._over_clusters(np.bincount(self._clusters, among) > 0)
        # A few errors cannot show whether errors cluster, so add one imagined person whose faces
        # are all wrong. With no errors at all, each person then counts once.
        by_person = self.squares(residuals) * people / np.maximum(people - 1, 1) + size**2
        by_face = self.total(residuals**2) + size
        few_people = (t_quantile(people - 1) / t_quantile(self.total(among) - 1)) ** 2
        return np.clip(by_person / by_face * few_people, 1, size)

    def _over_clusters(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._cluster_groups, values, self.groups)
