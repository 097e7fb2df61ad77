"""Methods that weigh faces so that a bias-only prior says nothing about the label."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from scipy import optimize, special

from fairface_tf.data.samplers import effective_size
from fairface_tf.debiasing.evidence import Evidence
from fairface_tf.debiasing.method import HEAD_PENALTY, EpochWeights, Method
from fairface_tf.debiasing.probe import fit_probe, logits_of

# The least effective sample size of capped weights, as a share of the faces. It can be lower where
# a model's errors are known, since doubtful faces then weigh little.
LEAST_SHARE, LEAST_SHARE_WITH_ERRORS = 0.3, 0.05
# A network has more room than a probe to learn heavy faces by heart, so it needs more correction.
_PROBE_EMPHASIS = 1.5


class PriorCorrection(Method, ABC):
    """A face's weight is the error that a model would have left with the prior added to its
    logits, over its error without. Training on these makes it learn only what the prior leaves out.

    Clear faces that defy their prior count most; doubtful or mislabelled ones count about once.
    """

    needs = frozenset({"features"})
    # A head changes little in an epoch, so its own errors can guide the next. A whole network
    # would swing to and fro, and a probe stands in for it.
    follows = frozenset({"logits"})
    capped: ClassVar[bool] = False

    @abstractmethod
    def prior(self, faces: Evidence) -> np.ndarray:
        """The class shares to expect of each face without looking at it: (faces, classes)."""

    def weights(self, faces: Evidence) -> EpochWeights:
        prior, least_share = self.prior(faces), LEAST_SHARE_WITH_ERRORS
        if faces.logits is not None:
            weights = _error_ratios(prior, faces.targets, faces.logits, 1.0)
        elif faces.features is not None:
            probe = fit_probe(faces.features, faces.targets, offsets=np.log(prior))
            logits = logits_of(probe, faces.features)
            weights = _error_ratios(prior, faces.targets, logits, _PROBE_EMPHASIS)
        else:
            weights, least_share = 1 / _of_own_class(prior, faces.targets), LEAST_SHARE
        return EpochWeights(capped(weights, least_share if self.capped else 0))

    def last_layer(self, faces: Evidence) -> np.ndarray:
        offsets = np.log(self.prior(faces))
        return fit_probe(faces.features, faces.targets, offsets=offsets, penalty=HEAD_PENALTY)


def capped(weights: np.ndarray, least_share: float) -> np.ndarray:
    """Clips the largest weights until the effective sample size is `least_share` of the faces.

    The result has a mean of one.
    """

    def excess(log_cap: float) -> float:
        return effective_size(np.minimum(weights, np.exp(log_cap))) / len(weights) - least_share

    low, high = np.log(weights.min()), np.log(weights.max())
    if excess(high) < 0:
        weights = np.minimum(weights, np.exp(optimize.brentq(excess, low, high, xtol=1e-4) - 1e-4))
    return weights / weights.mean()


def _error_ratios(
    prior: np.ndarray, targets: np.ndarray, logits: np.ndarray, emphasis: float
) -> np.ndarray:
    ratio = np.exp(_log_error(logits + np.log(prior), targets) - _log_error(logits, targets))
    # This is the ratio for a model that knows nothing. To stress it would reverse the skew.
    even = 1 - _of_own_class(prior, targets)
    return even * (ratio / even) ** emphasis


def _of_own_class(prior: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", prior, targets)


def _log_error(logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The log of the probability that goes to wrong classes."""
    return special.logsumexp(special.log_softmax(logits, axis=1), axis=1, b=1 - targets)
