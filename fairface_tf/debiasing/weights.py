"""From hints or groups to a weight for each face. Every result has a mean of one."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from fairface_tf.data.samplers import effective_size
from fairface_tf.debiasing import hints as hinting
from fairface_tf.debiasing.probe import fit_probe, logits_of

# Density cannot tell a minority from noise or a wrong label, so the effective sample size has a
# floor. It can be lower where a model's errors are known, since doubtful faces then weigh little.
LEAST_SHARE, LEAST_SHARE_WITH_ERRORS = 0.3, 0.05
MOST_CLASS_BOOST = 2.0
# A network has more room than a probe to learn heavy faces by heart, so it needs more correction.
_PROBE_EMPHASIS = 1.5
_DRO_ROUNDS, _DRO_STEP = 8, 1.0
# A cell counts as if it had this many more faces, so that a tiny one cannot take over.
_SMALL_CELL = 3


@dataclass(frozen=True)
class Correction:
    """Weights under which the hints say nothing about the label."""

    hints: np.ndarray
    targets: np.ndarray
    floored: bool = False

    @classmethod
    def by_density(
        cls, clusters: np.ndarray, targets: np.ndarray, raise_rare_classes: bool
    ) -> "Correction":
        """More weight where a face's own class is thin and others are not."""
        boost = MOST_CLASS_BOOST if raise_rare_classes else 1
        hints = hinting.from_clusters(clusters, targets)
        return cls(hinting.with_class_boost(hints, targets, boost), targets, floored=True)

    def for_logits(self, logits: np.ndarray, emphasis: float = 1.0) -> np.ndarray:
        """The error that a model would have left with the hints added, over its error without.

        Training on these makes it learn only what the hints leave out. Clear faces that defy
        their hint count most; doubtful or mislabelled ones count about once.
        """
        helped = _log_error(logits + np.log(self.hints), self.targets)
        ratio = np.exp(helped - _log_error(logits, self.targets))
        # This is the ratio for a model that knows nothing. To stress it would reverse the skew.
        even = 1 - self._own_hints()
        return self._finished(even * (ratio / even) ** emphasis, LEAST_SHARE_WITH_ERRORS)

    def for_features(self, features: np.ndarray | None) -> np.ndarray:
        """With a probe standing in for the model. Without features, the inverse of each hint."""
        if features is None:
            return self._finished(1 / self._own_hints(), LEAST_SHARE)
        coefficients = fit_probe(features, self.targets, offsets=np.log(self.hints))
        return self.for_logits(logits_of(coefficients, features), _PROBE_EMPHASIS)

    def _own_hints(self) -> np.ndarray:
        return np.einsum("ij,ij->i", self.hints, self.targets)

    def _finished(self, weights: np.ndarray, least_share: float) -> np.ndarray:
        return capped(weights, least_share) if self.floored else weights / weights.mean()


def capped(weights: np.ndarray, least_share: float) -> np.ndarray:
    """Clips the largest weights until the effective sample size is `least_share` of the faces."""

    def excess(log_cap: float) -> float:
        return effective_size(np.minimum(weights, np.exp(log_cap))) / len(weights) - least_share

    low, high = np.log(weights.min()), np.log(weights.max())
    if excess(high) < 0:
        weights = np.minimum(weights, np.exp(optimize.brentq(excess, low, high, xtol=1e-4) - 1e-4))
    return weights / weights.mean()


def worst_case(codes: np.ndarray, targets: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Group DRO on the probe: weight moves, round by round, to the cells with the highest loss."""
    cells = label_cells(codes, targets)
    sizes = np.bincount(cells.ravel())
    scores, history = np.zeros(len(sizes)), []
    for _ in range(_DRO_ROUNDS):
        weights = (special.softmax(scores) / (sizes + _SMALL_CELL))[cells].sum(axis=1)
        history.append(weights / weights.mean())
        logits = logits_of(fit_probe(features, targets, weights), features)
        losses = -(special.log_softmax(logits, axis=1) * targets).sum(axis=1)
        means = np.bincount(cells.ravel(), losses.repeat(cells.shape[1])) / sizes
        # A small cell's training loss flatters it, so it gets a margin (Sagawa et al. 2020).
        scores += _DRO_STEP * (means + 1 / np.sqrt(sizes + _SMALL_CELL)) / max(1, means.mean())
    return np.mean(history[_DRO_ROUNDS // 2 :], axis=0)


def label_cells(codes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Label x group for each column, numbered throughout. Without a column, the classes."""
    codes = codes if codes.shape[1] else np.zeros((len(codes), 1), int)
    cells = (codes * targets.shape[1] + targets.argmax(axis=1)[:, None]) * codes.shape[1]
    return np.unique(cells + np.arange(codes.shape[1]), return_inverse=True)[1].reshape(codes.shape)


def cell_shares(cells: np.ndarray) -> np.ndarray:
    """What each face counts for in a mean over cells; each column sums to one."""
    shares = 1 / (np.bincount(cells.ravel())[cells] + _SMALL_CELL)
    return shares / shares.sum(axis=0)


def _log_error(logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The log of the probability that goes to wrong classes."""
    return special.logsumexp(special.log_softmax(logits, axis=1), axis=1, b=1 - targets)
