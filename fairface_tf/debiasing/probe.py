"""A quick linear classifier on the main directions of a model's features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, special

from fairface_tf.data.samplers import spread
from fairface_tf.models.standardising import deviations

_MOST_SAMPLED, _CHUNK = 2000, 4096
# The penalty falls as faces are added, then levels off, as that of a head with weight decay does.
_PENALTY, _FACES_AT_LEAST_PENALTY = 0.5, 4000


@dataclass
class Projection:
    """Onto principal components, scaled to a total variance of one: `features @ basis + shift`."""

    basis: np.ndarray
    shift: np.ndarray

    @classmethod
    def fit(cls, sample: np.ndarray, size: int, scale: Any = 1.0) -> "Projection":
        """Each column is divided by its `scale` first."""
        from sklearn.decomposition import PCA

        count = min(size, *sample.shape)
        pca = PCA(count, copy=False, svd_solver="randomized", iterated_power=1, random_state=0)
        with np.errstate(invalid="ignore", divide="ignore"):  # It divides by a variance of 0.
            pca.fit(sample / scale)
        total = np.linalg.norm(pca.singular_values_) / np.sqrt(len(sample))
        basis = (pca.components_ / scale).T / (total or 1)
        return cls(basis, -(pca.mean_ * scale) @ basis)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return features @ self.basis + self.shift


def components(
    arrays: Sequence[Any], rows: np.ndarray, size: int = 128, standardise: bool = True
) -> tuple[np.ndarray, Projection]:
    """The rows of `arrays`, side by side, projected. Mapped files are read a part at a time."""

    def joined(part: np.ndarray) -> np.ndarray:
        return np.hstack([each[part].reshape(len(part), -1) for each in arrays], dtype=np.float32)

    sample = joined(spread(rows, _MOST_SAMPLED))
    project = Projection.fit(sample, size, deviations(sample) if standardise else 1.0)
    parts = [project(joined(rows[n : n + _CHUNK])) for n in range(0, len(rows), _CHUNK)]
    return np.concatenate(parts), project


def fit_probe(
    features: Any,
    targets: np.ndarray,
    weights: np.ndarray | None = None,
    offsets: np.ndarray | float = 0.0,
    penalty: float = 1.0,
) -> np.ndarray:
    """Softmax regression: a column of coefficients per class, with the bias last.

    `targets` are one-hot rows. `offsets` are added to the logits during the fit only.
    """
    weights = np.ones(len(features)) if weights is None else weights
    # Classes come first, because NumPy reduces a short last axis slowly.
    shares, wanted = (weights / weights.sum()).astype(np.float32), targets.T.astype(np.float32)
    inputs = np.hstack([features, np.ones((len(features), 1))], dtype=np.float32)
    shifts = np.ascontiguousarray(np.transpose(offsets), np.float32)
    penalties = np.full(
        inputs.shape[1], penalty * _PENALTY / min(len(inputs), _FACES_AT_LEAST_PENALTY)
    )
    penalties[-1] = 1e-6
    # Steps in these units are about as good along every component.
    units = 1 / np.sqrt(shares @ np.square(inputs) / 4 + penalties)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = flat.reshape(len(wanted), -1) * units
        logs = special.log_softmax(coefficients.astype(np.float32) @ inputs.T + shifts, axis=0)
        value = (penalties * coefficients**2).sum() / 2 - (wanted * logs).sum(axis=0) @ shares
        gradient = ((np.exp(logs) - wanted) * shares) @ inputs + penalties * coefficients
        return float(value), (gradient * units).ravel()

    start = np.zeros(len(wanted) * len(units))
    found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-4)
    return (found.x.reshape(len(wanted), -1) * units).T


def logits_of(coefficients: np.ndarray, features: Any) -> np.ndarray:
    return features @ coefficients[:-1] + coefficients[-1]
