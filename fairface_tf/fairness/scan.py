"""Scores every slice of one class against the rest, and says how high chance alone would reach.

A person counts as one face: each of their m faces weighs 1/m.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from scipy import special

from fairface_tf.fairness.privacy import MIN_ESTIMATED_CELL
from fairface_tf.fairness.slices import Slice, slices_of
from fairface_tf.fairness.traits import Trait

LEAST_PEOPLE = MIN_ESTIMATED_CELL
_SHUFFLES, _MOST_PEOPLE_SHUFFLED = 1999, 5000
_PAIRS_SHARE = 0.1  # of the chance of a false alarm
_MOST_PAIRED, _MOST_PAIRS_KEPT = 200, 20
# Two traits make a pair if they say different things, and if neither does nearly as well alone.
_MOST_CORRELATION, _MOST_ALONE = 0.25, 0.75
_CHUNK = 64


def evidence(errors: np.ndarray, size: np.ndarray, all_errors: float, total: float) -> np.ndarray:
    """The log-likelihood ratio of a slice having its own error rate; negative if that is lower."""

    def fit(count: np.ndarray | float, of: np.ndarray | float) -> np.ndarray:
        count, right = np.maximum(count, 0), np.maximum(of - count, 0)
        whole = count + right
        return (
            special.xlogy(count, count) + special.xlogy(right, right) - special.xlogy(whole, whole)
        )

    gain = fit(errors, size) + fit(all_errors - errors, total - size) - fit(all_errors, total)
    return np.where(errors * total > all_errors * size, gain, -gain)


class Scan:
    """The faces `rows`, of which `wrong` is a mask and `people` says who each is.

    `alpha` is the chance of any false alarm that this scan may take.
    """

    def __init__(
        self,
        traits: Sequence[Trait],
        rows: np.ndarray,
        wrong: np.ndarray,
        people: np.ndarray,
        alpha: float,
    ) -> None:
        self.rows, self.wrong, self.alpha = rows, wrong, alpha
        self.people = np.unique(people, return_inverse=True)[1]
        self.weights = 1 / np.bincount(self.people)[self.people]
        self.total, self.errors = self.weights.sum(), self.weights @ wrong
        slices = slices_of(traits, rows)
        sizes, errors = self._sums(slices, np.ones(len(rows), bool))
        enough = np.minimum(sizes, self.total - sizes) > LEAST_PEOPLE - 1e-6
        self.slices = [each for each, kept in zip(slices, enough, strict=True) if kept]
        self.sizes = sizes[enough]
        self.evidence = evidence(errors[enough], self.sizes, self.errors, self.total)

    @cached_property
    def threshold(self) -> float:
        """The evidence that single traits must reach: from shuffled errors, or a bound on that."""
        alpha = self.alpha * (1 - _PAIRS_SHARE)
        bound, allowed = _bound(len(self.slices), alpha), int(alpha * (_SHUFFLES + 1))
        if not allowed or not self.slices or self.total > _MOST_PEOPLE_SHUFFLED:
            return bound
        highest = np.sort(self._highest_when_shuffled())
        # Few errors give few distinct values, and one that ties is too common.
        rare = highest[highest > highest[-allowed] + 1e-6]
        return float(rare[0]) - 1e-6 if len(rare) else max(bound, highest[-1] + 1e-3)

    def pairs(self, may_pair: Callable[[Trait, Trait], bool]) -> list[tuple[Slice, float, float]]:
        """Intersections beyond chance, each with its evidence and the threshold that it met."""
        usable = [n for n in np.argsort(-self.sizes, kind="stable") if self.slices[n].in_pairs]
        places = np.array(usable[:_MOST_PAIRED], int)
        if len(places) < 2:
            return []
        masks = np.array([self.slices[n].faces for n in places], np.float32)
        weighted = masks * self.weights.astype(np.float32)
        sizes, errors = weighted @ masks.T, weighted[:, self.wrong] @ masks[:, self.wrong].T
        shares = self.sizes[places] / self.total
        spreads = np.sqrt(shares * (1 - shares))
        correlation = (sizes / self.total - np.outer(shares, shares)) / np.outer(spreads, spreads)
        tried = np.triu((sizes >= LEAST_PEOPLE) & (correlation < _MOST_CORRELATION), 1)
        threshold = _bound(int(tried.sum()), self.alpha * _PAIRS_SHARE)
        found = evidence(errors.astype(float), sizes.astype(float), self.errors, self.total)
        alone = np.maximum.outer(self.evidence[places], self.evidence[places])
        clear = np.argwhere(tried & (found >= threshold) & (alone < _MOST_ALONE * found))
        pairs: list[tuple[Slice, float, float]] = []
        for a, b in sorted(clear.tolist(), key=lambda pair: -found[*pair]):
            pair = self.slices[places[a]], self.slices[places[b]]
            first, second = sorted(pair, key=lambda each: each.traits[0].ranked)
            if may_pair(first.traits[0], second.traits[0]) and len(pairs) < _MOST_PAIRS_KEPT:
                pairs.append((first & second, float(found[a, b]), threshold))
        return pairs

    def evidence_given(self, slices: Sequence[Slice], known: np.ndarray) -> np.ndarray:
        """What is left of each slice's evidence, within the faces `known` and outside them."""
        left = np.zeros(len(slices))
        for part in (known, ~known):
            sizes, errors = self._sums(slices, part)
            weights = self.weights * part
            left += evidence(errors, sizes, weights @ self.wrong, weights.sum()).clip(0)
        return left

    def _sums(self, slices: Sequence[Slice], among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each slice's people, and its errors."""
        weights = np.stack([self.weights * among, self.weights * among * self.wrong], axis=1)
        sums = np.zeros((len(slices), 2))
        for start in range(0, len(slices), _CHUNK):
            masks = np.array([each.faces for each in slices[start : start + _CHUNK]], float)
            sums[start : start + _CHUNK] = masks @ weights
        return sums[:, 0], sums[:, 1]

    def _highest_when_shuffled(self) -> np.ndarray:
        """With one face of each person. A mean over all their faces varies less, not more."""
        rng = np.random.default_rng(0)
        order = rng.permutation(len(self.people))
        chosen = order[np.unique(self.people[order], return_index=True)[1]]
        masks = np.array([each.faces[chosen] for each in self.slices], np.float32)
        count = min(math.ceil(self.errors - 1e-6), len(chosen) - 1)
        wrong = np.tile(np.arange(len(chosen)) < count, (_SHUFFLES, 1))
        errors = rng.permuted(wrong, axis=1).astype(np.float32) @ masks.T
        # Slices have few distinct sizes, so a table is quicker than a value for every shuffle.
        sizes, places = np.unique(masks.sum(axis=1).astype(float), return_inverse=True)
        table = evidence(np.arange(count + 1.0)[:, None], sizes, count, len(chosen))
        return table[errors.astype(int), places].max(axis=1)


def _bound(tests: int, alpha: float) -> float:
    """Chance reaches evidence e less often than once in exp(e); the tests share `alpha`."""
    return math.log(max(tests, 1) / alpha)
