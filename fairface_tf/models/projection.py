"""The main directions of a model's features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairface_tf.data.samplers import spread
from fairface_tf.models.standardising import deviations

_MOST_SAMPLED, _CHUNK = 2000, 4096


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
